"""What has become of the files that a recalled text is about."""

from recalld.core.feature import Feature

__all__ = ["FEATURE", "labels"]

FEATURE = Feature()
