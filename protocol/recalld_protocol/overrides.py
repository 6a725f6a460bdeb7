"""The variables that set something for one launch of one agent. Hooks import this: keep it bare."""

import os

RETAIN = "RECALLD_RETAIN"
PREFIXES = (
    RETAIN,
    "RECALLD_AGENTS_",
    "RECALLD_AUTO_RECALL",
    "RECALLD_CONTEXT_",
    "RECALLD_PI",
    "RECALLD_RETENTION_",
    "RECALLD_TAGS_",
    "RECALLD_TOOLS",
)


def of_this_process() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(PREFIXES)}
