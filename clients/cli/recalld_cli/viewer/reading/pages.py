"""A stretch of a session, ready to be shown. It parts no call from its result."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from recalld_cli.viewer.reading import edits, markup
from recalld_client.blocking import Client
from recalld_protocol import privacy, sessions
from recalld_protocol.common import Count, Name, Params
from recalld_protocol.entries import Block, Role, Summary, Text, Thinking, ToolCall, ToolResult
from recalld_protocol.sessions import Session, StoredEntry

# How far an end may move outwards, to take in a result or the rest of an abandoned branch.
_SLACK_ENTRIES = 30


class Page(Struct):
    """`start` counts the entries before these. Their blocks have `markup` or `diffs` added."""

    session: Session
    start: int
    entries: list[dict[str, Any]]


class Read(Params[Page], kw_only=True):
    """At least the entries from the offset `start` up to `end`."""

    method = "viewer.read"
    session: Name
    start: Count
    end: Count


def read(client: Client, params: Read) -> Page:
    first = max(0, params.start - _SLACK_ENTRIES)
    session, entries = _stretch(client, params.session, first, params.end + _SLACK_ENTRIES)
    start, end = params.start - first, min(params.end - first, len(entries))
    cuts = _cuts(entries, opens=not first, closes=first + len(entries) >= session.entries)
    start = max((cut for cut in cuts if cut <= start), default=start)
    end = min((cut for cut in cuts if cut >= end), default=end)
    return Page(session, first + start, [_shown(entry) for entry in entries[start:end]])


def _stretch(client: Client, id: str, start: int, end: int) -> tuple[Session, list[StoredEntry]]:
    """The daemon ends a page early if it holds much text."""
    entries: list[StoredEntry] = []
    while True:
        limit = max(1, end - start)
        page = client.call(
            sessions.Read(session=id, offset=start, limit=limit, provider=privacy.USER)
        )
        entries += page.entries
        if (start := page.next_offset or end) >= end:
            return page.session, entries


def _cuts(entries: Sequence[StoredEntry], *, opens: bool, closes: bool) -> set[int]:
    """Where a page may begin or end. What lies beyond these entries is not known."""
    cuts = set(range(0 if opens else 1, len(entries) + closes))
    calls: dict[str, int] = {}
    for index, entry in enumerate(entries):
        if index and not entry.active and not entries[index - 1].active:
            cuts.discard(index)
        for block in entry.blocks:
            if isinstance(block, ToolCall):
                calls[block.id] = index
            elif isinstance(block, ToolResult):
                cuts -= set(range(calls.pop(block.call_id, index) + 1, index + 1))
    return cuts


def _shown(entry: StoredEntry) -> dict[str, Any]:
    blocks = [msgspec.to_builtins(each) | _added(each, entry.role) for each in entry.blocks]
    return msgspec.structs.asdict(entry) | {"blocks": blocks}


def _added(block: Block, role: Role) -> dict[str, Any]:
    match block:
        case Text() if role != "assistant":
            return {"markup": markup.request(block.text)}
        case Text() | Thinking() | Summary():
            return {"markup": markup.answer(block.text)}
        case ToolCall():
            return {"diffs": edits.of(block)}
    return {}
