"""VS Code saves a chat as a snapshot, and then a line for each change to it."""

from typing import Any, BinaryIO

import msgspec
from msgspec import Struct

from recalld_harnesses.shared import lines
from recalld_harnesses.shared.rewritten import Document, UnknownKind

_SNAPSHOT, _SET, _PUSH, _DELETE = range(4)


class _Change(Struct):
    """`k` is the path to `v`. A push first cuts its list at `i`."""

    kind: int
    k: list[str | int] = []
    v: Any = None
    i: int | None = None


_changes = msgspec.json.Decoder(_Change)


def replayed(file: BinaryIO, document: Document) -> Any:
    """The chat as it is now. Changes that cannot be made are noted in `document`."""
    holder: dict[str, Any] = {"chat": None}
    for number, line in enumerate(lines.read(file), 1):
        if line.data != b"":
            with document.record(number):
                try:
                    _apply(holder, lines.decode(_changes, line.data or b""))
                except msgspec.DecodeError:
                    if line.finished:
                        raise
                    document.unfinished = True
    return holder["chat"]


def _apply(target: Any, change: _Change) -> None:
    *path, last = ("chat", *change.k)
    try:
        for step in path:
            target = target[step]
        if change.kind in (_SNAPSHOT, _SET, _DELETE):
            target[last] = change.v
        elif change.kind == _PUSH:
            before = target.get(last) if isinstance(target, dict) else target[last]
            target[last] = (before or [])[: change.i] + (change.v or [])
        else:
            raise UnknownKind
    except (LookupError, TypeError) as error:
        raise ValueError("it changes something that is not there") from error
