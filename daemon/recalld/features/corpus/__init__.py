"""The searchable texts of all features, as one set of passages."""

from recalld.core.feature import Feature

__all__ = ["FEATURE", "columns", "corpus", "sources"]


FEATURE = Feature()
