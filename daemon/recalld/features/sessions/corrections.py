"""Applying a correction. It is the only event that changes an entry or moves a position."""

from collections.abc import Sequence

import apsw

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, NeedsReplay, Projection, Stamp
from recalld.features.sessions import bodies, content, tables
from recalld.features.sessions.erasable import ENTRIES
from recalld.features.sessions.events import Corrected, Placed
from recalld.features.sessions.tables import INDEX, position_by_key

_SCHEMA = "CREATE TABLE correction_rows (num INTEGER PRIMARY KEY);"


def latest(db: apsw.Connection) -> int:
    """A number that changes with each correction, for what caches entries' texts or places."""
    return db.execute("SELECT max(num) FROM correction_rows").get or 0


def affected(db: apsw.Connection, event: Corrected) -> list[str]:
    """The event's session, and those that share an entry that it rewrites."""
    sharing = db.execute(
        """
        SELECT s.id FROM json_each(?) CROSS JOIN entry_rows e ON e.key = unhex(value)
        JOIN member_rows m ON m.entry = e.num JOIN session_rows s ON s.num = m.session
        """,
        (sql.as_json(each.key for each in event.rewritten),),
    )
    return sorted({event.session, *(id for (id,) in sharing)})


def inserted_at(db: apsw.Connection, event: Corrected) -> list[int]:
    """For later projections: going up this list, a position from `each - 1` on grows by one."""
    session = tables.number_of(db, event.session)
    return sorted(position_by_key(db, session, placed.key) for placed in event.inserted)


def _corrected(db: apsw.Connection, event: Corrected, stamp: Stamp) -> None:
    session = tables.number_of(db, event.session)
    tables.note_commit(db, session, stamp)
    numbers = tables.store_entries(db, event.inserted)
    for placed in event.inserted:
        _insert(db, session, placed, numbers[placed.key])
    _rewrite(db, event)
    for key, parent in event.parents.items():
        db.execute(
            "UPDATE member_rows SET parent = ?3 WHERE session = ?1 AND position = ?2 AND ?3 < ?2",
            (session, position_by_key(db, session, key), position_by_key(db, session, parent)),
        )
    leaf = db.execute("SELECT leaf FROM session_rows WHERE num = ?", (session,)).get
    if leaf and (event.inserted or event.parents):
        db.execute("UPDATE member_rows SET active = 0 WHERE session = ?", (session,))
        tables.activate(db, session, leaf)
    db.execute("INSERT INTO correction_rows VALUES (NULL)")


def _insert(db: apsw.Connection, session: int, placed: Placed, entry: int) -> None:
    """It comes right after its parent, and is flushed if that is."""
    parent = position_by_key(db, session, placed.parent) if placed.parent else None
    # Positions are unique at each step, so they move by way of their negatives.
    db.execute(
        """
        UPDATE member_rows SET position = -position - 1, parent = parent + (parent > :after)
            WHERE session = :session AND position > :after;
        UPDATE member_rows SET position = -position WHERE session = :session AND position < 0;
        UPDATE member_id_rows SET position = position + 1
            WHERE session = :session AND position > :after;
        UPDATE session_rows SET size = size + 1, leaf = coalesce(leaf + (leaf >= :after), 1),
            flushed = flushed + (flushed >= max(:after, 1)),
            compacted = compacted + (compacted > :after)
            WHERE num = :session;
        INSERT INTO member_rows VALUES (:session, :after + 1, :entry, :id, :parent, :line, 0, NULL);
        INSERT OR REPLACE INTO member_id_rows VALUES (:session, :id, :after + 1);
        """,
        {
            "session": session,
            "after": parent or 0,
            "parent": parent,
            "entry": entry,
            "id": placed.id,
            "line": placed.line,
        },
    )


def _rewrite(db: apsw.Connection, event: Corrected) -> None:
    for each in event.rewritten:
        new = each.content
        entry = db.execute(
            "UPDATE entry_rows SET role = ?, chars = ?, extra_bytes = ?, prose = ?, traits = ?"
            " WHERE key = unhex(?) RETURNING num",
            (new.role, new.chars, new.extra_bytes, *content.prose(new.blocks), each.key),
        ).get
        bodies.replace(db, entry, new.blocks)
        tables.drop_postponed(db, [entry])
        INDEX.replace(db, entry, content.pieces(new.blocks))


def _forget(db: apsw.Connection, erasure: Erasure, changes: Sequence[Change]) -> None:
    for change in changes:
        if isinstance(event := change.before, Corrected):
            if change.after or any(each.key not in erasure[ENTRIES] for each in event.rewritten):
                raise NeedsReplay("a correction reaches what stays")
            db.execute("DELETE FROM correction_rows WHERE num = ?", (latest(db),))


PROJECTION = Projection(_SCHEMA, {Corrected: _corrected}, forget=_forget)
