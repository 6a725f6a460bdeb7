"""A project's team: what each member shares, through a space of its own.

Only its author changes an item, so nothing is merged. Without a team, no place or cipher is loaded.
"""

from recalld.core.feature import Feature
from recalld.features.teams import erasing, tables
from recalld.features.teams.methods import Teams

__all__ = ["FEATURE"]


FEATURE = Feature(
    projections=[tables.PROJECTION], purge=erasing.survey, build=lambda daemon: [Teams(daemon)]
)
