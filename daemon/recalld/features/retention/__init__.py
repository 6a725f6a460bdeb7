"""Whether entries are stored at all, and which of those stored a flush hands to recall."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.retention import exclusions, tables
from recalld.features.retention.settings import RetentionSettings
from recalld.features.retention.unstored import Unstored

__all__ = [
    "FEATURE",
    "decision",
    "events",
    "exclusions",
    "queries",
    "retention_terms",
    "settings",
    "unstored",
]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Unstored()]


FEATURE = Feature(
    projections=[tables.PROJECTION, exclusions.PROJECTION],
    settings=[RetentionSettings],
    purge=exclusions.survey,
    exchange=[tables.EXCHANGE, exclusions.EXCHANGE],
    build=_build,
)
