"""What a session was doing, for whoever goes on with it."""

from recalld.core.feature import Feature

__all__ = ["FEATURE", "brief", "briefs", "clipping", "constraints"]


FEATURE = Feature()
