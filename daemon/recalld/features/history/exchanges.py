"""An entry's exchange: the request that led to it, and the answer in which that ended."""

from collections.abc import Iterator
from typing import Any

import apsw
from msgspec.structs import replace

from recalld.features.sessions import queries
from recalld.features.sessions.queries import Session
from recalld_protocol.entries import Block, Text, ToolCall
from recalld_protocol.sessions import StoredEntry


def around(db: apsw.Connection, session: Session, position: int) -> list[StoredEntry]:
    """In order. The entry itself is whole, and the others have only what was said."""
    places = {*_requests(db, session, position), position, *_conclusion(db, session, position)}
    found = []
    for place in sorted(places):
        (entry,) = queries.entries(db, session, place, 0, active_only=False, limit=1)
        found.append(entry if place == position else replace(entry, blocks=_said(entry.blocks)))
    return found


def _requests(db: apsw.Connection, session: Session, position: int) -> list[int]:
    for each in reversed(queries.climb(db, session, position)):
        if each.role == "user" and _said(queries.blocks(db, each.entry)):
            return [each.position]
    return []


def _conclusion(db: apsw.Connection, session: Session, position: int) -> list[int]:
    """The last text before the next request. One that a tool call follows is only a lead-in."""
    found: list[int] = []
    for place, entry, role in _following(db, session, position):
        blocks = queries.blocks(db, entry) if role != "tool" else []
        if role == "user" and _said(blocks):
            break
        if any(isinstance(block, ToolCall) for block in blocks):
            found = []
        elif _said(blocks):
            found = [place]
    return found


def _following(
    db: apsw.Connection, session: Session, position: int
) -> Iterator[tuple[int, int, str]]:
    """What continues the entry's own branch, even if that was abandoned."""
    rows: list[Any] = db.execute(
        "SELECT position, parent, active, entry, role FROM members JOIN entries ON num = entry"
        " WHERE session = ? AND position >= ? ORDER BY position",
        (session.num, position),
    ).fetchall()
    on_active = rows[0][2]
    for place, parent, active, entry, role in rows[1:]:
        if parent == position and active == on_active:
            position = place
            yield place, entry, role


def _said(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if isinstance(block, Text) and block.text.strip()]
