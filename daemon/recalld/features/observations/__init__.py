"""What recurs in flushed sessions, and the facts that a model distils from them."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.jobs.board import Board
from recalld.features.observations import tables
from recalld.features.observations.methods import Observations
from recalld.features.observations.observer import Observer
from recalld.features.observations.settings import ObservationSettings

__all__ = ["FEATURE", "events", "queries", "settings", "tables"]


def _build(daemon: Daemon) -> Sequence[object]:
    store, config = daemon.store, daemon.config
    observer = Observer(store, config, daemon.built(Board), daemon.tokens, daemon.derived)
    return [observer, Observations(store, config)]


FEATURE = Feature(
    projections=tables.PROJECTIONS,
    settings=[ObservationSettings],
    purge=tables.survey,
    exchange=[tables.EXCHANGE],
    build=_build,
)
