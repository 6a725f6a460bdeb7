"""Reading a session's entries for its brief."""

from collections.abc import Iterable, Sequence

import apsw
from msgspec.structs import replace

from recalld.core.privacy.audience import UNMARKED
from recalld.features.briefs import brief
from recalld.features.history import evidence
from recalld.features.sessions import content, queries, tables
from recalld.features.sessions.filters import EVERYTHING, Policy
from recalld.features.sessions.queries import Session
from recalld_protocol.entries import Block, Hit, Role

# Further back, only what the user typed is read.
_RECENT_ENTRIES = 1500


def material(
    db: apsw.Connection, session: Session, policy: Policy = EVERYTHING, through: int | None = None
) -> brief.Material:
    """Of the active branch, up to the position `through`, as far as `policy` admits it."""
    last = through or session.size
    rows = db.execute(
        """
        SELECT e.role, e.num FROM members m JOIN entries e ON e.num = m.entry
        WHERE m.session = ? AND m.active AND m.position <= ? AND (m.position > ? OR role = 'user')
        ORDER BY m.position
        """,
        (session.num, last, last - _RECENT_ENTRIES),
    )
    return _gathered(db, session, rows, policy)


def of_entries(
    db: apsw.Connection, session: Session, entries: Sequence[tuple[Role, int]]
) -> brief.Material:
    """Of any run of entries, each given by its role and number."""
    typed = [each for each in entries[:-_RECENT_ENTRIES] if each[0] == "user"]
    return _gathered(db, session, [*typed, *entries[-_RECENT_ENTRIES:]], EVERYTHING)


def _gathered(
    db: apsw.Connection, session: Session, entries: Iterable[tuple[Role, int]], policy: Policy
) -> brief.Material:
    said: list[brief.Said] = [
        (role, plain(content.admitted(queries.blocks(db, entry), role, policy)))
        for role, entry in entries
    ]
    return brief.gather(said, session.about.root)


def plain(blocks: list[Block]) -> list[Block]:
    """A brief goes to any provider, so it holds nothing that is marked."""
    screened: list[Block] = UNMARKED.screened(blocks)
    return screened


def cited(db: apsw.Connection, id: str, key: str) -> Hit:
    """The session's brief as it was when the entry with this key was its last."""
    session = queries.require(db, id)
    position = tables.position_by_key(db, session.num, key)
    text = brief.render(material(db, session, session.policy, position))
    return replace(evidence.cite(db, session, position, text, text), labels=["brief"])
