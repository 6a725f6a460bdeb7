"""Precedents: what mended an error and what was said of a file, derived with no model."""

from recalld.core.feature import Feature
from recalld.features.precedents import tables

__all__ = ["FEATURE", "file_notes", "queries", "remedies", "runs"]

FEATURE = Feature(projections=[tables.PROJECTION])
