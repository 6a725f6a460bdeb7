"""Reading a session's entries for its brief."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

import apsw
from msgspec.structs import replace

from recalld.core.privacy.audience import UNMARKED
from recalld.features.briefs import brief
from recalld.features.history import evidence
from recalld.features.sessions import content, queries, tables
from recalld.features.sessions.filters import EVERYTHING, Policy
from recalld.features.sessions.queries import Session
from recalld_protocol.entries import Block, Hit, Role, ToolCall, ToolResult

# Further back, only what the user typed is read.
_RECENT_ENTRIES = 1500


def material(
    db: apsw.Connection,
    session: Session,
    policy: Policy | None = None,
    through: int | None = None,
    *,
    recent: int = _RECENT_ENTRIES,
) -> brief.Material:
    """Of the active branch up to the position `through`, with its subagents' work until then.

    With a `policy` it is for another session, and has only what flushes have handed on.
    """
    last = through or session.size
    rows = db.execute(
        """
        SELECT e.at, e.role, e.num FROM members m JOIN entries e ON e.num = m.entry
        WHERE m.session = ? AND m.active AND m.position <= ? AND (m.position > ? OR role = 'user')
        ORDER BY m.position
        """,
        (session.num, last, last - recent),
    )
    own = [(at, _said(db, role, entry, policy or EVERYTHING)) for at, role, entry in rows]
    until = own[-1][0] if own and last < session.size else None
    delegated = _delegated(db, session, until, recent, handed_on=policy is not None)
    merged = heapq.merge(own, delegated, key=itemgetter(0))
    return brief.gather([said for _, said in merged], session.about.root)


def of_entries(
    db: apsw.Connection, session: Session, entries: Sequence[tuple[Role, int]]
) -> brief.Material:
    """Of any run of entries, each given by its role and number."""
    typed = [each for each in entries[:-_RECENT_ENTRIES] if each[0] == "user"]
    said = [_said(db, *each, EVERYTHING) for each in (*typed, *entries[-_RECENT_ENTRIES:])]
    return brief.gather(said, session.about.root)


def _said(db: apsw.Connection, role: Role, entry: int, policy: Policy) -> brief.Said:
    return role, plain(content.admitted(queries.blocks(db, entry), role, policy))


def _delegated(
    db: apsw.Connection, session: Session, until: int | None, limit: int, *, handed_on: bool
) -> Iterator[tuple[int, brief.Said]]:
    """The last tool calls and results of its subagents, by time. A fork's copies are left out."""
    found = db.execute(
        """
        SELECT e.at, e.role, e.num, s.num FROM sessions s
        JOIN members m ON m.session = s.num JOIN entries e ON e.num = m.entry
        WHERE s.spawner = :id AND m.active AND e.role != 'user' AND e.at <= coalesce(:until, e.at)
            AND NOT (:handed_on AND (s.excluded OR m.position > s.flushed))
            AND NOT EXISTS (SELECT 1 FROM members WHERE entry = e.num AND session = :num)
        ORDER BY e.at DESC, m.position DESC LIMIT :limit
        """,
        {
            "id": session.about.session,
            "num": session.num,
            "until": until,
            "limit": limit,
            "handed_on": handed_on,
        },
    )
    rows = list(found)
    policies = {num: queries.by_number(db, num).policy for num in {row[-1] for row in rows}}
    for at, role, entry, num in reversed(rows):
        _, blocks = _said(db, role, entry, policies[num] if handed_on else EVERYTHING)
        yield at, ("subagent", list(_tool_use(blocks, f"{num}/")))


def _tool_use(blocks: Iterable[Block], prefix: str) -> Iterator[Block]:
    """A call's id need only be unique within its own session."""
    for block in blocks:
        if isinstance(block, ToolCall):
            yield replace(block, id=prefix + block.id)
        elif isinstance(block, ToolResult):
            yield replace(block, call_id=prefix + block.call_id)


def plain(blocks: list[Block]) -> list[Block]:
    """A brief goes to any provider, so it holds nothing that is marked."""
    screened: list[Block] = UNMARKED.screened(blocks)
    return screened


def cited(db: apsw.Connection, id: str, key: str, *, own: bool) -> Hit:
    """The session's brief as it was when the entry with this key was its last.

    Its `own` brief also has what its policy keeps from other sessions.
    """
    session = queries.require(db, id)
    position = tables.position_by_key(db, session.num, key)
    text = brief.render(material(db, session, None if own else session.policy, position))
    return replace(evidence.cite(db, session, position, text, text), labels=["brief"])
