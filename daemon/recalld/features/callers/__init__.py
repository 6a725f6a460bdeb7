"""Where a request comes from, and so which project and settings apply to it."""

from recalld.core.feature import Feature

__all__ = ["FEATURE", "callers"]


FEATURE = Feature()
