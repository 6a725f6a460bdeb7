"""Edits of valid JSON that leave every other character as it is. Pure.

It may have comments and trailing commas. Removing what `add` put after other members gives the
earlier text back exactly.
"""

import json
import re
from functools import lru_cache
from typing import Any, NamedTuple

Key = tuple[str | int, ...]

_SPACE = re.compile(r"[ \t\r\n]*")
_INDENT = re.compile(r"^[ \t]+(?=\S)", re.MULTILINE)
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*(?s:.*?)\*/)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*[\]}}])")
_REST_OF_LINE = re.compile(r"(?:[ \t]|/\*.*?\*/)*+(?://[^\r\n]*+)?(?=\r?\n)")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    name: str | int
    start: int
    value_start: int
    end: int


def comments(text: str) -> list[str]:
    return [*filter(None, _COMMENT.findall(text))]


@lru_cache(maxsize=2)
def plain(text: str) -> str:
    """Strict JSON in which everything has the same line and column."""
    return _TRAILING_COMMA.sub(_blanked, _without_comments(text))


def source(text: str, key: Key) -> str:
    start, end = _span(text, key)
    return text[start:end]


def replace(text: str, key: Key, new_source: str) -> str:
    start, end = _span(text, key)
    return text[:start] + new_source + text[end:]


def add(text: str, parent: Key, name: str | None, value: Any, newline: str) -> str:
    """Put a member last in an object or, without `name`, an array, laid out like its siblings."""
    start, end = _span(text, parent)
    bare = _without_comments(text)
    unit = found[0] if (found := _INDENT.search(text, _skip(bare, 0))) else "  "
    margin = _margin(text, start)

    def laid_out(indent: str | None) -> str:
        label = "" if name is None else f"{json.dumps(name)}: "
        if indent is None:
            return f" {label}{json.dumps(value)}"
        return f"\n{label}{json.dumps(value, indent=unit)}".replace("\n", newline + indent)

    if not (members := _members(plain(text), start)):
        if text[start + 1 : end - 1].strip():
            at = _before_space(text, end - 1)
            return text[:at] + laid_out(margin + unit) + text[at:]
        return text[: start + 1] + laid_out(margin + unit) + newline + margin + text[end - 1 :]
    first, last = members[0].start, members[-1].end
    indent = _margin(text, first) if "\n" in text[start:first] else None
    comma = _comma_after(bare, last)
    at = last if comma is None else comma + 1
    # A comment at the end of a line stays with that line.
    if (rest := _REST_OF_LINE.match(text, at)) and rest[0].strip():
        at, indent = _before_space(text, rest.end()), margin + unit if indent is None else indent
    if comma is None:
        return f"{text[:last]},{text[last:at]}{laid_out(indent)}{text[at:]}"
    return f"{text[:at]}{laid_out(indent)},{text[at:]}"


def remove(text: str, key: Key) -> str:
    """Comments around the member stay."""
    start, end = _span(text, key[:-1])
    bare, members = _without_comments(text), _members(plain(text), start)
    index = _index(members, key[-1])
    member = members[index]
    cut = _before_space(text, member.start)
    before, after = text[:cut], text[member.end :]
    if (comma := _comma_after(bare, member.end)) is not None:
        after = text[member.end : comma] + text[comma + 1 :]
    elif index and (comma := _comma_after(bare, members[index - 1].end)):
        before = text[:comma] + text[comma + 1 : cut]
    if _ends_in_comment(before) and not _REST_OF_LINE.match(after):
        before += text[cut : member.start]
    elif len(before) == start + 1 and _skip(after, 0) == len(after) - len(text[end - 1 :]):
        after = text[end - 1 :]
    elif len(before) == start + 1 and cut == member.start:
        after = after.lstrip(" ")
    return before + after


@lru_cache(maxsize=2)
def _without_comments(text: str) -> str:
    return _COMMENT.sub(_blanked, text)


def _blanked(found: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0]


def _ends_in_comment(text: str) -> bool:
    return not _without_comments(f"{text}x").endswith("x")


def _comma_after(bare: str, at: int) -> int | None:
    return found if bare[found := _skip(bare, at)] == "," else None


def _before_space(text: str, at: int) -> int:
    return len(text[:at].rstrip(" \t\r\n"))


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line.removesuffix(line.lstrip())


def _span(text: str, key: Key) -> tuple[int, int]:
    text = plain(text)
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
