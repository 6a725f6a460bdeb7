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


class Untold(dict[str, str]):
    """Stands for the variables of a launch that may have switched retention off, and does so."""

    def __init__(self, known: dict[str, str] | None = None) -> None:
        super().__init__({**(known or {}), RETAIN: "off"})


def of_this_process() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(PREFIXES)}


def common_to(launches: list[dict[str, str]]) -> dict[str, str]:
    """For a session that is any one of these: what all say, but not retained if one forbids it."""
    first, *others = launches
    common = {
        name: value for name, value in first.items() if all(o.get(name) == value for o in others)
    }
    forbidding = list(map(forbids_retention, launches))
    if all(forbidding):
        return {RETAIN: "off", **common}
    return Untold(common) if any(forbidding) else common


def forbids_retention(launch: dict[str, str] | None) -> bool:
    return (launch or {}).get(RETAIN, "on").lower() not in ("on", "yes", "true", "1")
