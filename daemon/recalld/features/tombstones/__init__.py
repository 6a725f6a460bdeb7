"""What purges have erased, so that nothing brings it back."""

from recalld.core.feature import Feature
from recalld.features.tombstones import tombstones

__all__ = ["FEATURE", "targets", "tombstones"]


FEATURE = Feature(projections=[tombstones.PROJECTION])
