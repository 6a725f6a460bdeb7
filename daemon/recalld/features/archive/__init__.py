"""Keeping data: backups, exports and imports of them, and the offline work on a whole store."""

from collections.abc import Sequence

from recalld.core.feature import Daemon, Feature
from recalld.features.archive import erasures, tables
from recalld.features.archive.importer import ExportReader
from recalld.features.archive.methods import Archive
from recalld.features.capture.follower import Follower
from recalld.features.capture.importer import Importer
from recalld.features.memory.mirror import Mirror

__all__ = ["FEATURE"]


def _build(daemon: Daemon) -> Sequence[object]:
    daemon.built(Importer).read_exports_with(ExportReader(daemon.store, daemon.privacy))
    mirror, follower = daemon.built(Mirror), daemon.built(Follower)
    return [Archive(daemon.store, daemon.config, daemon.paths, mirror, follower)]


FEATURE = Feature(
    projections=[tables.PROJECTION], purge=tables.survey, exchange=[erasures.EXCHANGE], build=_build
)
