"""Edits of valid JSON that leave every other character as it is. Pure.

Removing what `add` put after other members gives the earlier text back exactly.
"""

import json
import re
from typing import Any, NamedTuple

Key = tuple[str | int, ...]

_SPACE = re.compile(r"[ \t\r\n]*")
_INDENT = re.compile(r"^[ \t]+(?=\S)", re.MULTILINE)
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    name: str | int
    start: int
    value_start: int
    end: int


def source(text: str, key: Key) -> str:
    start, end = _span(text, key)
    return text[start:end]


def replace(text: str, key: Key, new_source: str) -> str:
    start, end = _span(text, key)
    return text[:start] + new_source + text[end:]


def add(text: str, parent: Key, name: str | None, value: Any, newline: str) -> str:
    """Put a member last in an object or, without `name`, an array, laid out like its siblings."""
    start, end = _span(text, parent)
    unit = found[0] if (found := _INDENT.search(text)) else "  "

    def laid_out(gap: str) -> str:
        label = "" if name is None else f"{json.dumps(name)}: "
        if "\n" not in gap:
            return f" {label}{json.dumps(value)}"
        line_start = newline + gap.rpartition("\n")[2]
        return f"\n{label}{json.dumps(value, indent=unit)}".replace("\n", line_start)

    if members := _members(text, start):
        at = members[-1].end
        return f"{text[:at]},{laid_out(text[start + 1 : members[0].start])}{text[at:]}"
    line = text[text.rfind("\n", 0, start) + 1 : start]
    margin = line.removesuffix(line.lstrip())
    inside = laid_out(f"\n{margin}{unit}") + newline + margin
    return text[: start + 1] + inside + text[end - 1 :]


def remove(text: str, key: Key) -> str:
    start, end = _span(text, key[:-1])
    members = _members(text, start)
    index = _index(members, key[-1])
    if index:
        return text[: members[index - 1].end] + text[members[index].end :]
    if len(members) > 1:
        return text[: members[0].start] + text[members[1].start :]
    return text[: start + 1] + text[end - 1 :]


def _span(text: str, key: Key) -> tuple[int, int]:
    start, end = _skip(text, 0), len(text.rstrip())
    for name in key:
        members = _members(text, start)
        _, _, start, end = members[_index(members, name)]
    return start, end


def _index(members: list[_Member], name: str | int) -> int:
    """Of repeated names the last counts, as it does for a parser."""
    return max(index for index, member in enumerate(members) if member.name == name)


def _members(text: str, opening: int) -> list[_Member]:
    members: list[_Member] = []
    at = _skip(text, opening + 1)
    while text[at] not in "]}":
        start, name = at, len(members)
        if text[opening] == "{":
            name, at = _decode(text, at)
            at = _skip(text, _skip(text, at) + 1)
        _, end = _decode(text, at)
        members.append(_Member(name, start, at, end))
        at = _skip(text, end)
        if text[at] == ",":
            at = _skip(text, at + 1)
    return members


def _skip(text: str, at: int) -> int:
    return match.end() if (match := _SPACE.match(text, at)) else at
