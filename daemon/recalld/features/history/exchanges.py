"""An entry's exchange: the request that led to it, and the answer in which that ended."""

from itertools import islice

import apsw
from msgspec.structs import replace

from recalld.features.episodes import prompts
from recalld.features.sessions import queries
from recalld.features.sessions.queries import Session
from recalld_protocol.entries import Block, Text, ToolCall
from recalld_protocol.sessions import StoredEntry

_REQUESTS_TRIED = 6


def around(db: apsw.Connection, session: Session, position: int) -> list[StoredEntry]:
    """In order. The entry itself is whole, and the others have only what was said."""
    places = {*_requests(db, session, position), position, *_conclusion(db, session, position)}
    found = []
    for place in sorted(places):
        (entry,) = queries.entries(db, session, place, 0, active_only=False, limit=1)
        found.append(entry if place == position else replace(entry, blocks=_said(entry.blocks)))
    return found


def _requests(db: apsw.Connection, session: Session, position: int) -> list[int]:
    """The last one and, if that is a reply such as "yes, do it", the task that it is about."""
    asked = (
        (each.position, request)
        for each in reversed(queries.climb(db, session, position))
        if each.role == "user" and (request := _request(queries.blocks(db, each.entry)))
    )
    recent = list(islice(asked, _REQUESTS_TRIED))
    tasks = [place for place, request in recent if prompts.kind(request) is prompts.Kind.TASK]
    return [place for place, _ in recent[:1]] + tasks[:1]


def _conclusion(db: apsw.Connection, session: Session, position: int) -> list[int]:
    """The last text before the next request. One that a tool call follows is only a lead-in."""
    found: list[int] = []
    for place, entry, role in queries.descend(db, session, position):
        blocks = queries.blocks(db, entry) if role != "tool" else []
        if role == "user" and _request(blocks):
            break
        if any(isinstance(block, ToolCall) for block in blocks):
            found = []
        elif role == "assistant" and _said(blocks):
            found = [place]
    return found


def _request(blocks: list[Block]) -> str:
    return prompts.typed("\n".join(block.text for block in blocks if isinstance(block, Text)))


def _said(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if isinstance(block, Text) and block.text.strip()]
