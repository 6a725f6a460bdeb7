"""Cooperative leases. A fencing token is the sequence number of the commit that granted it."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.leases import tables
from recalld.features.leases.keeper import Keeper
from recalld.features.leases.methods import Leases

__all__ = ["FEATURE", "events", "grants", "keeper", "queries"]


def _build(daemon: Daemon) -> Sequence[object]:
    keeper = Keeper(daemon.store)
    return [keeper, Leases(daemon.store, keeper)]


FEATURE = Feature(projections=[tables.PROJECTION], purge=tables.survey, build=_build)
