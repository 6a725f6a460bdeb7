"""Sessions: trees of entries, and who holds each."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.leases.keeper import Keeper
from recalld.features.sessions import corrections, purging, session_merging, tables
from recalld.features.sessions.late_indexer import LateIndexer
from recalld.features.sessions.session_holds import Holds

__all__ = [
    "FEATURE",
    "activity",
    "commands",
    "content",
    "corrections",
    "description",
    "erasable",
    "events",
    "filters",
    "handles",
    "late_indexer",
    "placement",
    "purging",
    "queries",
    "session_holds",
    "session_merging",
    "shell",
    "tables",
    "verdicts",
]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Holds(daemon.built(Keeper)), LateIndexer(daemon.store)]


FEATURE = Feature(
    projections=[tables.PROJECTION, corrections.PROJECTION],
    purge=purging.survey,
    exchange=[session_merging.EXCHANGE],
    build=_build,
)
