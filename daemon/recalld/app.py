"""The daemon's features, in order.

A feature may use those before it and none after. Projections, purges and services run in this
order too.
"""

from importlib import import_module

from recalld.core.feature import Feature, catalog_of
from recalld.core.runtime import sections_of

NAMES = (
    "tombstones",
    "leases",
    "projects",
    "sessions",
    "callers",
    "episodes",
    "history",
    "retention",
    "capture",
    "briefs",
    "precedents",
    "drift",
    "memory",
    "merges",
    "notes",
    "ids",
    "jobs",
    "compaction",
    "observations",
    "lessons",
    "corpus",
    "embedding",
    "recall",
    "bank",
    "codebase",
    "reflection",
    "agents",
    "why",
    "recap",
    "adapters",
    "tools",
    "legacy",
    "archive",
    "context",
    "admin",
    "purge",
    "sync",
    "teams",
)

FEATURES: list[Feature] = [import_module(f"recalld.features.{name}").FEATURE for name in NAMES]
CATALOG = catalog_of(FEATURES)
SECTIONS = sections_of(FEATURES)
