"""Edits of valid TOML that leave every other line as it is. Pure.

Libraries that keep comments tie them to the table above, and so move or drop the comment that
introduces the next one. Here the text is a list of statements, and it ends with a newline.
Tables that are written inline are not edited: the caller checks what came out.
"""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

Key = tuple[str | int, ...]

_LINE = re.compile(r"[^\n]*\n")
_MAY_CLOSE = re.compile(r"""[\]}]|'''|\"\"\"""")


class _Statement(NamedTuple):
    """A table's header, or a value. Comments and blank lines have an empty key."""

    key: Key
    text: str
    is_header: bool


def add_table(text: str, key: Key, values: Mapping[str, Any], newline: str) -> str:
    lines = [f"[{'.'.join(map(str, key))}]", *map(_assignment, values, values.values())]
    return text + (newline if text else "") + "".join(line + newline for line in lines)


def has_header(text: str, key: Key) -> bool:
    return any(each.is_header and each.key == key for each in _statements(text))


def put(text: str, key: Key, value: Any, newline: str) -> str:
    """Set a value at the top level, or in a table that has a header of its own."""
    statements = list(_statements(text))
    line = _assignment(key[-1], value) + newline
    if any(each.key == key for each in statements):
        return "".join(line if each.key == key else each.text for each in statements)
    at = _place_in(statements, key[:-1])
    texts = [each.text for each in statements]
    return text if at is None else "".join((*texts[:at], line, *texts[at:]))


def remove(text: str, key: Key) -> str:
    """Take out everything under `key`, and the blank line that sets off each header."""
    kept: list[str] = []
    for each in _statements(text):
        if each.key[: len(key)] != key:
            kept.append(each.text)
        elif each.is_header and kept and kept[-1].isspace():
            kept.pop()
    return "".join(kept)


def _place_in(statements: list[_Statement], table: Key) -> int | None:
    """Just after the table's header, or after the top level's values and editor directives."""
    if table:
        numbered = enumerate(statements, 1)
        return next((at for at, each in numbered if each.is_header and each.key == table), None)
    top = enumerate(takewhile(lambda each: not each.is_header, statements), 1)
    return max((at for at, each in top if each.key or each.text.startswith("#:")), default=0)


def _assignment(name: str | int, value: Any) -> str:
    return f"{name} = {_literal(value)}"


def _literal(value: Any) -> str:
    """JSON's strings, numbers and booleans are also TOML's."""
    if isinstance(value, dict):
        return "{" + ", ".join(_assignment(_literal(k), each) for k, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value, ensure_ascii=False)


def _statements(text: str) -> Iterator[_Statement]:
    table: Key = ()
    pending = ""
    for line in _LINE.findall(text):
        pending += line
        if pending != line and not _MAY_CLOSE.search(line):
            continue
        try:
            key = _only_key(tomllib.loads(pending))
        except tomllib.TOMLDecodeError:
            continue
        if is_header := pending.lstrip().startswith("["):
            table = key
        yield _Statement(key if is_header or not key else table + key, pending, is_header)
        pending = ""


def _only_key(value: Any) -> Key:
    if not isinstance(value, dict) or len(value) != 1:
        return ()
    ((name, inner),) = value.items()
    return (name, *_only_key(inner))
