"""Memories: facts, rules and pins, each a chain of revisions."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.memory import merging, tables
from recalld.features.memory.methods import Memories
from recalld.features.memory.mirror import Mirror

__all__ = [
    "FEATURE",
    "constraints",
    "events",
    "merging",
    "mirror",
    "queries",
    "saving",
    "tables",
]


def _build(daemon: Daemon) -> Sequence[object]:
    mirror = Mirror(daemon.store, daemon.privacy, daemon.watcher, daemon.paths)
    return [mirror, Memories(daemon.store, daemon.config, mirror, daemon.synonyms)]


FEATURE = Feature(
    projections=[tables.PROJECTION], purge=tables.survey, exchange=[merging.EXCHANGE], build=_build
)
