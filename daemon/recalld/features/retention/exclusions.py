"""What retention leaves out: of the store (`withheld`), and of recall (`filtered`)."""

from collections.abc import Iterable, Sequence

import apsw
from msgspec.structs import replace

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, Exchange, Projection, Stamp
from recalld.core.store.text_index import Content
from recalld.features.retention.events import Released, Withheld
from recalld.features.sessions import corrections, queries
from recalld.features.sessions.erasable import ENTRIES, SESSIONS, session_numbers
from recalld.features.sessions.events import Corrected, Flushed
from recalld.features.sessions.filters import EVERYTHING, Policy
from recalld.features.sessions.queries import Session
from recalld.features.sessions.session_merging import merge_change
from recalld.features.sessions.tables import INDEX
from recalld.features.tombstones.tombstones import Erased, Imported
from recalld_protocol.retention import Portion

# `after` is the session's size when the entry was withheld. So is `size`, unless that is final.
_SCHEMA = """
CREATE TABLE withheld (
    key BLOB NOT NULL, session INTEGER NOT NULL, size INTEGER, after INTEGER,
    PRIMARY KEY (key, session)
) WITHOUT ROWID;
CREATE INDEX withheld_by_session ON withheld (session, size, after);
CREATE TABLE filtered_rows (
    session INTEGER NOT NULL,
    role TEXT NOT NULL,
    content INTEGER NOT NULL,
    tool TEXT NOT NULL,
    PRIMARY KEY (session, role, content, tool)
) WITHOUT ROWID;
CREATE VIEW filtered AS SELECT session, role, content, tool FROM filtered_rows;
"""

# For a passage `p` of the entry `e`, as the session `s` holds it.
UNFILTERED = """NOT EXISTS (
    SELECT 1 FROM filtered f WHERE f.session = s.num AND f.role = e.role
        AND f.content = p.content AND f.tool = coalesce(p.tool, '')
)"""


def any_withheld(db: apsw.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM withheld LIMIT 1").get)


def any_filtered(db: apsw.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM filtered LIMIT 1").get)


def withheld(db: apsw.Connection, keys: Iterable[str]) -> set[str]:
    query = "SELECT value FROM json_each(?) WHERE unhex(value) IN (SELECT key FROM withheld)"
    return {key for (key,) in db.execute(query, (sql.as_json(keys),))}


def all_withheld(db: apsw.Connection) -> set[str]:
    return {key.hex() for (key,) in db.execute("SELECT key FROM withheld")}


def neither_stored_nor_withheld(
    db: apsw.Connection, session: Session, keys: Iterable[str]
) -> list[str]:
    query = """
        SELECT value FROM json_each(?) j
        WHERE NOT EXISTS (SELECT 1 FROM entries e WHERE e.key = unhex(j.value))
            AND NOT EXISTS (SELECT 1 FROM withheld w WHERE w.key = unhex(j.value) AND session = ?)
    """
    return [key for (key,) in db.execute(query, (sql.as_json(keys), session.num))]


def extent(db: apsw.Connection, session: Session) -> tuple[int, int | None]:
    """How many entries are withheld, and the position that the last of them followed."""
    query = "SELECT count(*), max(after) FROM withheld WHERE session = ?"
    found: tuple[int, int | None] = db.execute(query, (session.num,)).get
    return found


def releasable(db: apsw.Connection, session: Session) -> int:
    query = "SELECT count(*) FROM withheld WHERE session = ? AND size = ?"
    count: int = db.execute(query, (session.num, session.size)).get
    return count


def portions(db: apsw.Connection, session: Session, policy: Policy) -> list[Portion]:
    rows = db.execute(
        f"""
        SELECT e.role, p.content, p.tool, count(DISTINCT e.num), sum(p.stop - p.start)
        FROM members m JOIN entries e ON e.num = m.entry JOIN {INDEX.passages} p ON p.owner = e.num
        WHERE m.session = ? GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
        """,
        (session.num,),
    )
    return [
        Portion(
            role=role,
            kind=Content(content).kind,
            tool=tool,
            entries=entries,
            chars=chars,
            kept=policy.admits(role, Content(content).kind, tool),
        )
        for role, content, tool, entries, chars in rows
    ]


def survey(db: apsw.Connection, erasure: Erasure) -> None:
    """What retention kept out stays out when the events that said so have gone."""
    query = """
        SELECT w.key FROM withheld w JOIN sessions s ON s.num = w.session
        WHERE s.id IN (SELECT value FROM json_each(?))
            AND NOT EXISTS (SELECT 1 FROM entries WHERE key = w.key)
    """
    erasure[ENTRIES] |= {
        key.hex() for (key,) in db.execute(query, (sql.as_json(erasure[SESSIONS]),))
    }


def _merge_withheld(db: apsw.Connection, event: Withheld, _: set[str]) -> Withheld | None:
    keys = neither_stored_nor_withheld(db, queries.require(db, event.session), event.keys)
    return replace(event, keys=keys) if keys else None


def _flushed(db: apsw.Connection, event: Flushed, _: Stamp) -> None:
    _filter(db, queries.require(db, event.session))


def _corrected(db: apsw.Connection, event: Corrected, _: Stamp) -> None:
    for id in corrections.affected(db, event):
        _filter(db, queries.require(db, id))
    session = queries.require(db, event.session)
    db.executemany(
        "UPDATE withheld SET size = size + (size >= ?2), after = after + (after >= ?2)"
        " WHERE session = ?1",
        [(session.num, position - 1) for position in corrections.inserted_at(db, event)],
    )


def _filter(db: apsw.Connection, session: Session) -> None:
    db.execute("DELETE FROM filtered_rows WHERE session = ?", (session.num,))
    if session.policy == EVERYTHING:
        return
    db.executemany(
        "INSERT OR IGNORE INTO filtered_rows VALUES (?, ?, ?, ?)",
        [
            (session.num, each.role, int(Content[each.kind.upper()]), each.tool or "")
            for each in portions(db, session, session.policy)
            if not each.kept
        ],
    )


def _withheld(db: apsw.Connection, event: Withheld, _: Stamp) -> None:
    session = queries.require(db, event.session)
    size = None if event.final else session.size
    db.executemany(
        "INSERT OR REPLACE INTO withheld VALUES (?, ?, ?, ?)",
        [(bytes.fromhex(key), session.num, size, session.size) for key in event.keys],
    )


def _released(db: apsw.Connection, event: Released, _: Stamp) -> None:
    session = queries.require(db, event.session)
    db.execute("DELETE FROM withheld WHERE session = ? AND size = ?", (session.num, session.size))


def _erased(db: apsw.Connection, event: Erased, _: Stamp) -> None:
    _keep_out(db, event.entries)


def _imported(db: apsw.Connection, event: Imported, _: Stamp) -> None:
    _keep_out(db, event.ids if event.kind == ENTRIES else ())


def _keep_out(db: apsw.Connection, keys: Iterable[str]) -> None:
    """For good, and for no session in particular."""
    rows = [(bytes.fromhex(key),) for key in keys]
    db.executemany("INSERT OR IGNORE INTO withheld VALUES (?, 0, NULL, NULL)", rows)


def _forget(db: apsw.Connection, erasure: Erasure, _: Sequence[Change]) -> None:
    for table in ("withheld", "filtered_rows"):
        db.executemany(f"DELETE FROM {table} WHERE session = ?", session_numbers(db, erasure))


PROJECTION = Projection(
    _SCHEMA,
    {
        Flushed: _flushed,
        Corrected: _corrected,
        Withheld: _withheld,
        Released: _released,
        Erased: _erased,
        Imported: _imported,
    },
    forget=_forget,
)
EXCHANGE = Exchange(merges={Withheld: _merge_withheld, Released: merge_change})
