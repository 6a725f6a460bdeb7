"""Precedents: what mended an error before, derived from entries with no model."""

from recalld.core.feature import Feature
from recalld.features.precedents import tables

__all__ = ["FEATURE", "queries", "remedies", "runs"]

FEATURE = Feature(projections=[tables.PROJECTION])
