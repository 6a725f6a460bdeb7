"""Episodes: one request and all that was done about it, derived from entries with no model."""

from recalld.core.feature import Feature
from recalld.features.episodes import delegated, tables

__all__ = [
    "FEATURE",
    "commits",
    "cutting",
    "excerpts",
    "prompts",
    "queries",
    "related",
    "summaries",
    "tables",
    "titles",
    "topics",
    "work",
    "written",
]

FEATURE = Feature(projections=[tables.PROJECTION, delegated.PROJECTION])
