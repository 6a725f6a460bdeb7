"""An entry is stored once. A session's members say where it stands in that session.

Members are numbered in the order recorded, so a parent's position is below its children's, and
a flush or a compaction is one position. A member has a `path` only if its session has since
moved on to another transcript. `entry_commits` tells a purge where in the log a session's entries
are.
"""

from collections.abc import Sequence

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, Event, NeedsReplay, Projection, Stamp
from recalld.core.store.text_index import TextIndex
from recalld.features.sessions import bodies, content, description
from recalld.features.sessions.erasable import ALTERED_SESSIONS, ENTRIES, SESSIONS, session_numbers
from recalld.features.sessions.events import (
    Appended,
    Compacted,
    Corrected,
    Described,
    Flushed,
    Moved,
    Placed,
)
from recalld_protocol.entries import Summary

INDEX = TextIndex("entry")
# All other writes wait for a commit, so the keywords of any more follow it in slices.
INDEXED_AT_ONCE_CHARS_MAX = 2**20

_SCHEMA = """
CREATE TABLE session_rows (
    num INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    project TEXT,
    folder TEXT,
    harness TEXT NOT NULL,
    excluded INTEGER NOT NULL,
    root TEXT,
    spawner TEXT,
    visited TEXT,
    machine TEXT,
    author TEXT,
    about BLOB NOT NULL,
    size INTEGER NOT NULL DEFAULT 0,
    flushed INTEGER NOT NULL DEFAULT 0,
    compacted INTEGER NOT NULL DEFAULT 0,
    compactions INTEGER NOT NULL DEFAULT 0,
    leaf INTEGER,
    started_at INTEGER,
    updated_at INTEGER,
    recorded_at INTEGER,
    policy BLOB NOT NULL DEFAULT '{}'
);
CREATE INDEX sessions_by_root ON session_rows (root, updated_at);
CREATE INDEX sessions_from_elsewhere ON session_rows (project, updated_at) WHERE machine NOT NULL;
CREATE INDEX sessions_by_spawner ON session_rows (spawner) WHERE spawner IS NOT NULL;
CREATE INDEX sessions_pending ON session_rows (num) WHERE flushed < size;
CREATE TABLE entry_rows (
    num INTEGER PRIMARY KEY,
    key BLOB NOT NULL UNIQUE,
    at INTEGER NOT NULL,
    role TEXT NOT NULL,
    author TEXT,
    chars INTEGER NOT NULL,
    extra_bytes INTEGER NOT NULL,
    prose INTEGER NOT NULL,
    traits INTEGER NOT NULL
);
CREATE TABLE postponed_passages (id INTEGER PRIMARY KEY);
CREATE TABLE authors (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE INDEX entries_by_time ON entry_rows (at);
CREATE TABLE member_rows (
    session INTEGER NOT NULL,
    position INTEGER NOT NULL,
    entry INTEGER NOT NULL,
    id TEXT NOT NULL,
    parent INTEGER,
    line INTEGER,
    active INTEGER NOT NULL,
    path TEXT,
    PRIMARY KEY (session, position)
) WITHOUT ROWID;
CREATE UNIQUE INDEX members_by_entry ON member_rows (entry, session);
CREATE TABLE member_id_rows (
    session INTEGER NOT NULL, id TEXT NOT NULL, position INTEGER, PRIMARY KEY (session, id)
) WITHOUT ROWID;
CREATE TABLE entry_commits (session INTEGER, seq INTEGER, PRIMARY KEY (session, seq)) WITHOUT ROWID;
"""
_VIEWS = """
CREATE VIEW sessions AS
    SELECT num, id, project, folder, harness, excluded, root, spawner, about, size, flushed,
        compactions, started_at, updated_at, recorded_at, visited, machine, author
    FROM session_rows;
CREATE VIEW entries AS SELECT num, key, at, role, author, chars, prose, traits FROM entry_rows;
CREATE VIEW members AS SELECT session, position, entry, id, line, active, path FROM member_rows;
CREATE VIEW member_ids AS SELECT session, id, position FROM member_id_rows;
"""


def _described(db: apsw.Connection, event: Described, _: Stamp) -> None:
    query = "SELECT num, CAST(about AS TEXT) ->> 'path' FROM session_rows WHERE id = ?"
    session, path = db.execute(query, (event.session,)).get or (None, None)
    if path and path != event.path:
        db.execute(
            "UPDATE member_rows SET path = ? WHERE session = ? AND line AND path IS NULL",
            (path, session),
        )
    visited = sorted({visit.project for visit in event.visited} - {event.folder or ""})
    db.execute(
        """
        INSERT INTO session_rows
            (id, project, folder, harness, excluded, about, root, spawner, visited, machine, author)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
        ON CONFLICT (id) DO UPDATE
        SET project = ?2, folder = ?3, harness = ?4, excluded = ?5, about = ?6,
            root = ?7, spawner = ?8, visited = ?9, machine = ?10, author = ?11
        """,
        (
            event.session,
            description.project_of(event),
            event.folder,
            event.harness,
            event.excluded,
            msgspec.json.encode(event),
            event.root,
            (event.parent or "") if event.subagent else None,
            sql.as_json(visited) if visited else None,
            event.machine,
            event.author,
        ),
    )


def _appended(db: apsw.Connection, event: Appended, stamp: Stamp) -> None:
    query = "SELECT num, size, leaf FROM session_rows WHERE id = ?"
    session, size, old_leaf = db.execute(query, (event.session,)).get
    note_commit(db, session, stamp)
    numbers = store_entries(db, event.entries)
    new = {placed.key: position for position, placed in enumerate(event.entries, start=size + 1)}

    def position(key: str | None) -> int | None:
        return (new.get(key) or position_by_key(db, session, key)) if key else None

    parents, leaf = [position(placed.parent) for placed in event.entries], position(event.leaf)
    # Nearly always, the entries simply continue the active branch.
    continues = [*parents, leaf] == [old_leaf, *new.values()]
    db.executemany(
        "INSERT INTO member_rows VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
        [
            (session, new[p.key], numbers[p.key], p.id, parent, p.line, continues)
            for p, parent in zip(event.entries, parents, strict=True)
        ],
    )
    named = [*((placed.id, placed.key) for placed in event.entries), *event.aliases.items()]
    db.executemany(
        "INSERT OR REPLACE INTO member_id_rows VALUES (?, ?, ?)",
        [(session, id, position(key)) for id, key in named],
    )
    db.executemany(
        "UPDATE member_rows SET line = ?, path = NULL WHERE session = ? AND position = ?",
        [(line, session, position(key)) for key, line in event.lines.items()],
    )
    if event.entries:
        compacted = max(
            (
                new[placed.key]
                for placed in event.entries
                if _compacts(db, placed, numbers[placed.key])
            ),
            default=0,
        )
        _grow(db, session, size, len(new), compacted)
        db.execute(
            "UPDATE session_rows SET recorded_at = ? WHERE num = ?", (sql.micros(stamp.at), session)
        )
    if continues:
        db.execute("UPDATE session_rows SET leaf = ? WHERE num = ?", (leaf, session))
    elif leaf:
        activate(db, session, leaf)


def note_commit(db: apsw.Connection, session: int, stamp: Stamp) -> None:
    db.execute("INSERT OR IGNORE INTO entry_commits VALUES (?, ?)", (session, stamp.seq))


def store_entries(db: apsw.Connection, entries: list[Placed]) -> dict[str, int]:
    """Store the entries that are new, and return every entry's number by its key."""
    last = db.execute("SELECT max(num) FROM entry_rows").get or 0
    fresh = [(placed.key, placed.content) for placed in entries if placed.content]
    numbers = {key: number for number, (key, _) in enumerate(fresh, start=last + 1)}
    db.executemany(
        "INSERT INTO entry_rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (
                numbers[key],
                bytes.fromhex(key),
                sql.micros(e.at),
                e.role,
                e.author,
                e.chars,
                e.extra_bytes,
                *content.prose(e.blocks),
            )
            for key, e in fresh
        ],
    )
    authors = {(e.author,) for _, e in fresh if e.author}
    db.executemany("INSERT OR IGNORE INTO authors VALUES (?)", list(authors))
    bodies.add(db, last + 1, (e.blocks for _, e in fresh))
    pieces = ((numbers[key], piece) for key, e in fresh for piece in content.pieces(e.blocks))
    postponed = INDEX.add(db, pieces, INDEXED_AT_ONCE_CHARS_MAX)
    db.executemany("INSERT INTO postponed_passages VALUES (?)", zip(postponed))
    for placed in entries:
        if not placed.content:
            query = "SELECT num FROM entry_rows WHERE key = ?"
            numbers[placed.key] = db.execute(query, (bytes.fromhex(placed.key),)).get
    return numbers


def drop_postponed(db: apsw.Connection, entries: Sequence[int]) -> None:
    """For entries whose passages are about to go."""
    passages = f"SELECT id FROM {INDEX.passages} WHERE owner = ?"
    db.executemany(f"DELETE FROM postponed_passages WHERE id IN ({passages})", zip(entries))


def _compacts(db: apsw.Connection, placed: Placed, entry: int) -> bool:
    blocks = placed.content.blocks if placed.content else bodies.blocks(db, entry)
    return any(isinstance(block, Summary) and block.compaction for block in blocks)


def _grow(db: apsw.Connection, session: int, size: int, added: int, compacted: int) -> None:
    first, last = db.execute(
        "SELECT min(at), max(at) FROM member_rows JOIN entry_rows ON num = entry"
        " WHERE session = ? AND position > ?",
        (session, size),
    ).get
    db.execute(
        """
        UPDATE session_rows SET size = size + ?1, compacted = max(compacted, ?2),
            compactions = compactions + (?2 > 0),
            started_at = min(coalesce(started_at, ?3), ?3),
            updated_at = max(coalesce(updated_at, ?4), ?4)
        WHERE num = ?5
        """,
        (added, compacted, first, last, session),
    )


def activate(db: apsw.Connection, session: int, leaf: int) -> None:
    """Climb from the new leaf to the old branch, and abandon what that had beyond the fork."""
    climbed = db.execute(
        """
        WITH RECURSIVE path AS (
            SELECT position, parent, active FROM member_rows WHERE session = ?1 AND position = ?2
            UNION ALL
            SELECT m.position, m.parent, m.active FROM path
            JOIN member_rows m ON m.session = ?1 AND m.position = path.parent WHERE NOT path.active
        )
        SELECT position, active FROM path
        """,
        (session, leaf),
    ).fetchall()
    fork = climbed[-1][0] if climbed[-1][1] else 0
    db.execute(
        "UPDATE member_rows SET active = 0 WHERE session = ? AND position > ? AND active",
        (session, fork),
    )
    db.executemany(
        "UPDATE member_rows SET active = 1 WHERE session = ? AND position = ?",
        [(session, position) for position, active in climbed if not active],
    )
    db.execute("UPDATE session_rows SET leaf = ? WHERE num = ?", (leaf, session))


def position_by_key(db: apsw.Connection, session: int, key: str) -> int:
    query = "SELECT position FROM members JOIN entries ON num = entry WHERE key = ? AND session = ?"
    position: int = db.execute(query, (bytes.fromhex(key), session)).get
    return position


def number_of(db: apsw.Connection, session: str) -> int:
    number: int = db.execute("SELECT num FROM session_rows WHERE id = ?", (session,)).get
    return number


def _moved(db: apsw.Connection, event: Moved, _: Stamp) -> None:
    session = number_of(db, event.session)
    activate(db, session, position_by_key(db, session, event.leaf))


def _compacted(db: apsw.Connection, event: Compacted, _: Stamp) -> None:
    db.execute(
        "UPDATE session_rows SET compacted = size, compactions = compactions + 1 WHERE id = ?",
        (event.session,),
    )


def _flushed(db: apsw.Connection, event: Flushed, _: Stamp) -> None:
    session = number_of(db, event.session)
    position = position_by_key(db, session, event.through)
    db.execute(
        "UPDATE session_rows SET flushed = ?, policy = ? WHERE num = ?",
        (position, msgspec.json.encode(event.policy), session),
    )


def _forget(db: apsw.Connection, erasure: Erasure, changes: Sequence[Change]) -> None:
    """Whole sessions only. One that stays and changes would have other positions."""
    if erasure[ALTERED_SESSIONS] or erasure.spared[SESSIONS]:
        raise NeedsReplay("a session stays in part")
    if any(each.after and type(each.before) in PROJECTION.appliers for each in changes):
        raise NeedsReplay("a session that stays takes over an entry")
    if not (sessions := session_numbers(db, erasure)):
        return
    query = "DELETE FROM entry_rows WHERE key = unhex(?) RETURNING num"
    entries = sorted(num for (num,) in db.executemany(query, zip(erasure[ENTRIES])))
    if len(entries) != sum(_brought(each.before) for each in changes):
        raise NeedsReplay("an entry outlives the session that brought it")
    bodies.remove(db, entries)
    drop_postponed(db, entries)
    INDEX.forget(db, entries)
    for table in ("member_rows", "member_id_rows", "entry_commits"):
        db.executemany(f"DELETE FROM {table} WHERE session = ?", sessions)
    db.executemany("DELETE FROM session_rows WHERE num = ?", sessions)
    db.execute(
        "DELETE FROM authors WHERE name NOT IN (SELECT author FROM entries WHERE author NOT NULL)"
    )


def _brought(event: Event) -> int:
    """How many entries it stored."""
    placed = event.entries if isinstance(event, Appended) else []
    placed = event.inserted if isinstance(event, Corrected) else placed
    return sum(each.content is not None for each in placed)


PROJECTION: Projection = Projection(
    _SCHEMA + _VIEWS + bodies.SCHEMA + INDEX.schema,
    {
        Described: _described,
        Appended: _appended,
        Moved: _moved,
        Compacted: _compacted,
        Flushed: _flushed,
    },
    early={Described: _described},
    forget=_forget,
)
