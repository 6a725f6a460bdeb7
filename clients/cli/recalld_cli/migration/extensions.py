"""Which of the old extensions pi still loads."""

import re
from collections.abc import Iterator
from pathlib import Path

from recalld_cli.migration.translation import Translation
from recalld_protocol.migration import OldTool

_NAMES: dict[OldTool, str] = {
    "memoria": "pi-memoria",
    "hindsight": "epimetheus|pi-hindsight",
    "ds4": "ds4-context-engine",
}


def enabled(folder: Path) -> Iterator[tuple[OldTool, str]]:
    """Each with a warning. `folder` is pi's own, or a project's .pi."""
    path = folder / "settings.json"
    settings = Translation().read(path)
    packages, paths = (
        value if isinstance(value := settings.get(name), list) else []
        for name in ("packages", "extensions")
    )
    for entry in packages:
        if isinstance(entry, dict):
            entry = None if _all_off(entry.get("extensions")) else entry.get("source")
        if tool := _tool_in(entry):
            yield tool, f"{entry} is still enabled in {path}. Remove it with `pi remove`."
    switched_off = {_tool_in(each) for each in paths if _all_off([each])}
    found = (each.parent for each in folder.glob("extensions/*/package.json"))
    for entry in (*paths, *map(str, found)):
        if (tool := _tool_in(str(entry).removeprefix(str(folder)))) and tool not in switched_off:
            yield tool, f"{entry} is still enabled. Switch it off with `pi config`."


def _all_off(patterns: object) -> bool:
    return isinstance(patterns, list) and all(str(each).startswith(("-", "!")) for each in patterns)


def _tool_in(source: object) -> OldTool | None:
    for tool, names in _NAMES.items():
        if isinstance(source, str) and re.search(rf"(?:^|[/:!+-])(?:{names})(?:$|[/@#.])", source):
            return tool
    return None
