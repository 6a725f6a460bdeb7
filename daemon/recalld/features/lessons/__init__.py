"""Lessons: what a user may want kept, proposed from episodes with no model."""

from recalld.core.feature import Feature
from recalld.features.lessons import tables
from recalld.features.lessons.methods import Lessons
from recalld.features.memory.mirror import Mirror

__all__ = ["FEATURE", "events"]

FEATURE = Feature(
    projections=[tables.PROJECTION],
    exchange=[tables.EXCHANGE],
    build=lambda daemon: [Lessons(daemon.store, daemon.config, daemon.built(Mirror))],
)
