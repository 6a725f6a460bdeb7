"""Why a file is as it is: the episodes that changed it, by their edits and their commits."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.why.methods import Why

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Why(daemon.store, daemon.config)]


FEATURE = Feature(build=_build)
