"""Listing, reading, naming and searching sessions."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.history.methods import History
from recalld.features.sessions.session_holds import Holds

__all__ = ["FEATURE", "evidence"]


def _build(daemon: Daemon) -> Sequence[object]:
    return [History(daemon.store, daemon.config, daemon.built(Holds), daemon.synonyms)]


FEATURE = Feature(build=_build)
