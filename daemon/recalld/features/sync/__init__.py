"""One memory on several machines, through a place that holds only encrypted objects.

Only the events, tables and methods load with the daemon. The rest waits until there is a space.
"""

from recalld.core.feature import Feature
from recalld.features.sync import erasing, tables
from recalld.features.sync.methods import Sync
from recalld.features.sync.settings import SyncSettings

__all__ = [
    "FEATURE",
    "keys",
    "queries",
    "receiving",
    "reports",
    "rounds",
    "sealing",
    "settings",
    "shelf",
]


FEATURE = Feature(
    projections=[tables.PROJECTION],
    settings=[SyncSettings],
    purge=erasing.survey,
    build=lambda daemon: [Sync(daemon)],
)
