"""What a tool call changes, as a diff, in any harness. Pure."""

import re
from difflib import unified_diff
from itertools import islice
from typing import Any

from msgspec import Struct

import recalld_harnesses as harnesses
from recalld_protocol.entries import ToolCall

_EDITORS = frozenset(tool for each in harnesses.every() for tool in each.edit_tools)
_PATCHERS = frozenset(tool for each in harnesses.every() for tool in each.patch_tools)
_PATCHED = re.compile(r"\*\*\* (Add|Update|Delete) File: (.*\S)")
_MOVED = "*** Move to: "
# Comparing takes quadratic time, so longer texts are shown as replaced whole.
_COMPARED_LINES_MAX = 1000


class Diff(Struct):
    """Each line starts with `+`, `-`, a space or, for a gap or a remark, `@`."""

    path: str
    lines: list[str]


def of(call: ToolCall) -> list[Diff]:
    """Empty if it is no edit, or has a form that is not known."""
    given = call.arguments if isinstance(call.arguments, dict) else {"patch": call.arguments}
    if call.name.lower() in _PATCHERS:
        return [diff for text in given.values() if isinstance(text, str) for diff in _patch(text)]
    if call.name.lower() not in _EDITORS or not (path := _field(given, ".*path")):
        return []
    several = given.get("edits")
    changes = (
        [each for each in several if isinstance(each, dict)] if isinstance(several, list) else []
    )
    lines = [line for change in changes or [given] for line in ("@", *_compared(change))][1:]
    return [Diff(path, lines)] if lines else []


def _field(given: dict[str, Any], pattern: str) -> str | None:
    """Harnesses spell these differently, as `old_string` and `oldText`."""
    texts = ((name.lower(), text) for name, text in given.items() if isinstance(text, str))
    return next((text for name, text in texts if re.match(pattern, name)), None)


def _compared(change: dict[str, Any]) -> list[str]:
    old, new = _lines(_field(change, "old")), _lines(_field(change, "new|content|file_text"))
    if max(len(old), len(new)) > _COMPARED_LINES_MAX:
        return [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    # Its line numbers count from the excerpt, and not from the top of the file.
    body = islice(unified_diff(old, new, lineterm=""), 3, None)
    return ["@" if line.startswith("@") else line for line in body]


def _lines(text: str | None) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _patch(text: str) -> list[Diff]:
    diffs: list[Diff] = []
    for line in _lines(text):
        if named := _PATCHED.match(line):
            diffs.append(Diff(named[2], ["@Deleted"] * (named[1] == "Delete")))
        elif diffs and line.startswith(_MOVED):
            diffs[-1].lines.append(f"@Moved to {line.removeprefix(_MOVED)}")
        elif diffs and line.startswith("@@"):
            diffs[-1].lines.append(f"@{line[2:].strip()}")
        elif diffs and not line.startswith("***"):
            diffs[-1].lines.append(line if line.startswith(("+", "-", " ")) else f" {line}")
    return diffs
