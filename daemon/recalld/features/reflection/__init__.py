"""Answering a question from what recall finds, with citations."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.jobs.board import Board
from recalld.features.jobs.endpoint import Endpoint
from recalld.features.reflection.methods import Reflections

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    store, config, privacy = daemon.store, daemon.config, daemon.privacy
    board, endpoint = daemon.built(Board), daemon.built(Endpoint)
    return [
        Reflections(store, config, privacy, daemon.server.router, board, endpoint, daemon.tokens)
    ]


FEATURE = Feature(build=_build)
