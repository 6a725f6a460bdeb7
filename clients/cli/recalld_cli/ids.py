"""Ids as people type them: whole, as a unique prefix, or as the handle of a hit."""

from recalld_cli import connection
from recalld_protocol.ids import Resolve, Resolved


def place(typed: str) -> Resolved:
    """A session, and with a handle also an entry of it."""
    return connection.call(Resolve(id=typed, kind="session"))


def session(typed: str, *, changing: bool = False) -> str:
    return connection.call(Resolve(id=typed, kind="session", changing=changing)).id


def session_if_any(typed: str | None, *, changing: bool = False) -> str | None:
    return typed and session(typed, changing=changing)


def memory(typed: str, *, changing: bool = False) -> str:
    return connection.call(Resolve(id=typed, kind="memory", changing=changing)).id
