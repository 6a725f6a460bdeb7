"""One memory on several machines, through a place that holds only encrypted objects.

Only the events, tables and methods load with the daemon. The rest waits until there is a space.
"""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.purge.methods import Purger
from recalld.features.sync import erasing, tables
from recalld.features.sync.methods import Sync
from recalld.features.sync.settings import SyncSettings

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    return [Sync(daemon.store, daemon.config, daemon.privacy, daemon.paths, daemon.built(Purger))]


FEATURE = Feature(
    projections=[tables.PROJECTION], settings=[SyncSettings], purge=erasing.survey, build=_build
)
