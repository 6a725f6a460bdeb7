"""Sharing facts and sessions with other machines through a Hindsight server."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.bank import purging, tables
from recalld.features.bank.methods import Bank
from recalld.features.bank.settings import BankSettings

__all__ = [
    "FEATURE",
    "answers",
    "bank_tags",
    "delivery",
    "hindsight",
    "methods",
    "queries",
    "settings",
    "sharing",
]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Bank(daemon.store, daemon.config, daemon.privacy)]


FEATURE = Feature(
    projections=[tables.PROJECTION, purging.PROJECTION],
    settings=[BankSettings],
    purge=purging.survey,
    build=_build,
)
