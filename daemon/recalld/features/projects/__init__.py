"""Which project a folder belongs to, and whether its own settings are trusted."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.projects import tables
from recalld.features.projects.methods import Projects

__all__ = ["FEATURE", "events", "folders", "identity", "layouts", "local", "methods", "queries"]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Projects(daemon.store, daemon.config)]


FEATURE = Feature(projections=[tables.PROJECTION], exchange=[tables.EXCHANGE], build=_build)
