"""Model jobs: the only way in which recalld uses a language model."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.jobs import tables
from recalld.features.jobs.board import Board
from recalld.features.jobs.endpoint import Endpoint
from recalld.features.jobs.methods import Jobs
from recalld.features.jobs.settings import JobSettings
from recalld.features.leases.keeper import Keeper

__all__ = ["FEATURE", "board", "endpoint", "events", "grounding", "queries", "recipes", "settings"]


def _build(daemon: Daemon) -> Sequence[object]:
    store, config = daemon.store, daemon.config
    board = Board(store, config, daemon.built(Keeper), daemon.tokens)
    return [board, Jobs(store, config, board), Endpoint(config, daemon.privacy, board)]


FEATURE = Feature(projections=[tables.PROJECTION], settings=[JobSettings], build=_build)
