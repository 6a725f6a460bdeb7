"""Summaries of branches: a graph of immutable nodes, by a model or extractive."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.capture.follower import Follower
from recalld.features.compaction import tables
from recalld.features.compaction.methods import Compactor
from recalld.features.compaction.settings import CompactionSettings
from recalld.features.jobs.board import Board
from recalld.features.retention.unstored import Unstored

__all__ = ["FEATURE", "events", "methods", "queries", "sections"]


def _build(daemon: Daemon) -> Sequence[object]:
    board, follower = daemon.built(Board), daemon.built(Follower)
    unstored = daemon.built(Unstored)
    return [Compactor(daemon.store, daemon.config, board, daemon.tokens, follower, unstored)]


FEATURE = Feature(
    projections=[tables.PROJECTION],
    settings=[CompactionSettings],
    exchange=[tables.EXCHANGE],
    build=_build,
)
