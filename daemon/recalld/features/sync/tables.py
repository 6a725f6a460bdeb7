"""What is in the space, and what of this store has yet to go there.

Changes are noted also without a space, so that joining one needs no search.
"""

import hashlib
from collections.abc import Iterable, Sequence

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, Projection, Stamp
from recalld.features.lessons.events import Accepted, Dismissed
from recalld.features.memory.events import MEMORIES, Added, Revised
from recalld.features.sessions.erasable import SESSIONS
from recalld.features.sessions.events import Corrected, Described, Flushed, Moved
from recalld.features.sync import events, queries
from recalld.features.sync.pages import MEMORY, SESSION, Farewell, Lesson, Notice, Page, Tombstone
from recalld.features.sync.stamps import Stamps
from recalld.features.tombstones.tombstones import Erased

# A body's `state` is waiting, held, missing, lost, or given up while its origin is forgotten.
# `doom` is 1 once an erasure has outdated it, and 2 once it is deleted. `since` and `seq` are the
# first and last commit that made a thing due.
_SCHEMA = """
CREATE TABLE sync_space (space TEXT NOT NULL, place TEXT NOT NULL, origin TEXT NOT NULL);
CREATE TABLE sync_refills (at INTEGER NOT NULL);
CREATE TABLE sync_origins (
    origin TEXT PRIMARY KEY, pages INTEGER NOT NULL, machine TEXT NOT NULL, at INTEGER NOT NULL,
    read BLOB NOT NULL
) WITHOUT ROWID;
CREATE TABLE sync_farewells (origin TEXT, pages INTEGER, PRIMARY KEY (origin, pages)) WITHOUT ROWID;
CREATE TABLE sync_pages (origin TEXT, number INTEGER, page BLOB, PRIMARY KEY (origin, number));
CREATE TABLE sync_bodies (
    num INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    origin TEXT NOT NULL,
    page INTEGER NOT NULL,
    kind TEXT NOT NULL,
    id TEXT NOT NULL,
    generation TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'waiting',
    doom INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sync_bodies_by_thing ON sync_bodies (kind, id);
CREATE INDEX sync_bodies_by_page ON sync_bodies (origin, page);
CREATE INDEX sync_bodies_by_state ON sync_bodies (state, doom);
CREATE INDEX sync_bodies_doomed ON sync_bodies (doom) WHERE doom = 1;
CREATE TABLE sync_members (body INTEGER, key BLOB, PRIMARY KEY (body, key)) WITHOUT ROWID;
CREATE TABLE sync_notices (
    id TEXT PRIMARY KEY, notice BLOB NOT NULL, erases INTEGER NOT NULL, applied INTEGER NOT NULL,
    told INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX sync_notices_untold ON sync_notices (applied) WHERE NOT told;
CREATE TABLE sync_confirmed (origin TEXT, notice TEXT, PRIMARY KEY (origin, notice)) WITHOUT ROWID;
CREATE TABLE sync_erased (
    kind TEXT, id TEXT, erasure TEXT, whole INTEGER, PRIMARY KEY (kind, id, erasure)
) WITHOUT ROWID;
CREATE TABLE sync_edits (
    id TEXT, revision INTEGER, at INTEGER NOT NULL, PRIMARY KEY (id, revision)
) WITHOUT ROWID;
CREATE TABLE sync_memories (
    id TEXT PRIMARY KEY, revision INTEGER NOT NULL, stamps BLOB NOT NULL, loser INTEGER
) WITHOUT ROWID;
CREATE TABLE sync_sessions (id TEXT PRIMARY KEY, clock INTEGER, origin TEXT) WITHOUT ROWID;
CREATE TABLE sync_due (
    kind TEXT, id TEXT, since INTEGER NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (kind, id)
) WITHOUT ROWID;
CREATE INDEX sync_due_by_commit ON sync_due (seq);
"""
_OF_ONE_SPACE = ("space", "refills", "origins", "pages", "bodies", "members", "confirmed")
_DOOM = """
UPDATE sync_bodies SET doom = 1 WHERE kind = ? AND id = ? AND NOT doom AND EXISTS (
    SELECT 1 FROM sync_erased e WHERE (e.kind, e.id) = (sync_bodies.kind, sync_bodies.id) AND (
        whole AND e.kind = 'memory' OR erasure NOT IN (SELECT value FROM json_each(generation))
    )
)
"""


def _due(db: apsw.Connection, things: Iterable[tuple[str, str]], stamp: Stamp) -> None:
    db.executemany(
        "INSERT INTO sync_due VALUES (?1, ?2, ?3, ?3) ON CONFLICT DO UPDATE SET seq = ?3",
        [(kind, id, stamp.seq) for kind, id in things],
    )


def _saved(db: apsw.Connection, event: Added | Revised, stamp: Stamp) -> None:
    """A teammate's memory gets no stamp, and so stays out of this space."""
    if not event.memory.author:
        row = (event.memory.id, event.memory.revision, sql.micros(stamp.at))
        db.execute("INSERT OR REPLACE INTO sync_edits VALUES (?, ?, ?)", row)


def _changed(
    db: apsw.Connection, event: Described | Flushed | Moved | Corrected, stamp: Stamp
) -> None:
    _due(db, [(SESSION, event.session)], stamp)


def _settled(db: apsw.Connection, event: Accepted | Dismissed, stamp: Stamp) -> None:
    memory = event.memory if isinstance(event, Accepted) else None
    id = _digest((event.mentions, memory))
    _keep(db, Lesson(id=id, mentions=event.mentions, memory=memory), stamp, own=True)


def _erased(db: apsw.Connection, event: Erased, stamp: Stamp) -> None:
    """What a purge took beyond its causes, such as a fork that only this store has, is its own."""
    causes = [queries.tombstone(db, id) for id in event.derived.get(events.CAUSES, ())]
    known: set[tuple[str, str]] = set()
    for cause in filter(None, causes):
        db.execute("UPDATE sync_notices SET applied = 1 WHERE id = ?", (cause.id,))
        _blank_stamps(db, cause)
        _send_again(db, cause, stamp)
        known.update((kind, id) for kind, id, _ in cause.named())
    all_of_it = msgspec.convert({**event.by_kind(), "id": ""}, Tombstone)
    if own := [each for each in all_of_it.named() if each[:2] not in known]:
        id = _digest((stamp.seq, stamp.at))
        _keep(db, Tombstone.of(id, own), stamp, own=True)


def _blank_stamps(db: apsw.Connection, cause: Tombstone) -> None:
    unplaced = set(cause.altered_places)
    for id in cause.altered_memories:
        found = queries.stamps(db, id)[1].blanked(unplaced=id in unplaced)
        blanked = msgspec.json.encode(found)
        db.execute("UPDATE sync_memories SET stamps = ?, loser = NULL WHERE id = ?", (blanked, id))
    sessions = [(id,) for id in (*cause.sessions, *cause.altered_sessions)]
    db.executemany("DELETE FROM sync_sessions WHERE id = ?", sessions)


def _send_again(db: apsw.Connection, tombstone: Tombstone, stamp: Stamp) -> None:
    _due(db, [(MEMORY, id) for id in tombstone.altered_memories], stamp)
    _due(db, [(SESSION, id) for id in tombstone.altered_sessions], stamp)


def _keep(db: apsw.Connection, notice: Notice, stamp: Stamp, *, own: bool) -> None:
    erases = isinstance(notice, Tombstone)
    row = (notice.id, msgspec.json.encode(notice), erases, own or not erases)
    db.execute("INSERT OR IGNORE INTO sync_notices VALUES (?, ?, ?, ?, 0)", row)
    if not db.changes():
        return
    if isinstance(notice, Farewell):
        db.execute("INSERT INTO sync_farewells VALUES (?, ?)", (notice.origin, notice.pages))
    elif isinstance(notice, Tombstone):
        named = notice.named()
        rows = [(kind, id, notice.id, whole) for kind, id, whole in named]
        db.executemany("INSERT OR IGNORE INTO sync_erased VALUES (?, ?, ?, ?)", rows)
        db.executemany(_DOOM, [each[:2] for each in named if each[0] in (MEMORY, SESSION)])
        if own:
            _send_again(db, notice, stamp)


def _noticed(db: apsw.Connection, event: events.Noticed, stamp: Stamp) -> None:
    _keep(db, event.notice, stamp, own=True)


def _joined(db: apsw.Connection, event: events.Joined, _: Stamp) -> None:
    if (before := queries.joined(db)) and before.origin != event.origin:
        db.execute("UPDATE sync_notices SET told = 0")
    db.execute("DELETE FROM sync_space")
    db.execute("INSERT INTO sync_space VALUES (?, ?, ?)", (event.space, event.place, event.origin))


def _left(db: apsw.Connection, _: events.Left, stamp: Stamp) -> None:
    _due(db, list(db.execute("SELECT DISTINCT kind, id FROM sync_bodies")), stamp)
    for table in _OF_ONE_SPACE:
        db.execute(f"DELETE FROM sync_{table}")
    db.execute("UPDATE sync_notices SET told = 0")


def _take_page(db: apsw.Connection, origin: str, number: int, page: Page, stamp: Stamp) -> None:
    row = (origin, number, page.machine, sql.micros(page.at), msgspec.json.encode(page.read))
    db.execute("INSERT OR REPLACE INTO sync_origins VALUES (?, ?, ?, ?, ?)", row)
    for notice in page.notices:
        _keep(db, notice, stamp, own=False)
        db.execute("INSERT OR IGNORE INTO sync_confirmed VALUES (?, ?)", (origin, notice.id))
    db.executemany(
        "INSERT OR IGNORE INTO sync_bodies (name, origin, page, kind, id, generation)"
        " VALUES (?, ?, ?, ?, ?, ?)",
        [(b.name, origin, number, b.kind, b.id, sql.as_json(b.generation)) for b in page.bodies],
    )
    db.executemany(_DOOM, [(body.kind, body.id) for body in page.bodies])


def _page_read(db: apsw.Connection, event: events.PageRead, stamp: Stamp) -> None:
    _take_page(db, event.origin, event.number, event.page, stamp)
    back = "UPDATE sync_bodies SET state = 'waiting' WHERE state = 'given up' AND +origin = ?"
    db.execute(back, (event.origin,))
    for state in ("waiting", "given up"):
        _change_state(db, event.page.lost, state, "lost")


def _page_written(db: apsw.Connection, event: events.PageWritten, stamp: Stamp) -> None:
    page = event.page
    _take_page(db, event.origin, event.number, page, stamp)
    row = (event.origin, event.number, msgspec.json.encode(page))
    db.execute("INSERT OR REPLACE INTO sync_pages VALUES (?, ?, ?)", row)
    db.executemany("UPDATE sync_notices SET told = 1 WHERE id = ?", [(n.id,) for n in page.notices])
    _change_state(db, page.lost, "missing", "lost")
    db.executemany(
        "DELETE FROM sync_due WHERE kind = ? AND id = ? AND seq <= ?",
        [(kind, id, event.through) for kind, id in event.sent],
    )


def _change_state(db: apsw.Connection, names: Iterable[str], old: str, new: str) -> None:
    query = "UPDATE sync_bodies SET state = ? WHERE name = ? AND +state = ?"
    db.executemany(query, [(new, name, old) for name in names])


def _holding(db: apsw.Connection, event: events.Holding, stamp: Stamp) -> None:
    query = "UPDATE sync_bodies SET state = 'held' WHERE name = ? RETURNING num, kind, id"
    for num, kind, id in list(db.execute(query, (event.body,))):
        keys = [(num, bytes.fromhex(key)) for key in event.keys]
        db.executemany("INSERT OR IGNORE INTO sync_members VALUES (?, ?)", keys)
        if kind == SESSION:
            # What applying it changed need not be sent back.
            unsend = "DELETE FROM sync_due WHERE kind = ? AND id = ? AND since = ?"
            db.execute(unsend, (kind, id, stamp.seq))
            mark = max(queries.session_mark(db, id), event.mark or (0, ""))
            db.execute("INSERT OR REPLACE INTO sync_sessions VALUES (?, ?, ?)", (id, *mark))


def _stamped(db: apsw.Connection, event: events.Stamped, stamp: Stamp) -> None:
    query = "SELECT stamps, loser FROM sync_memories WHERE id = ?"
    before, loser = db.execute(query, (event.id,)).get or (b"{}", None)
    # A conflict is over once the text has been changed again.
    if msgspec.json.decode(before, type=Stamps).of("text") != event.stamps.of("text"):
        loser = None
    row = (event.id, event.revision, msgspec.json.encode(event.stamps), event.loser or loser)
    db.execute("INSERT OR REPLACE INTO sync_memories VALUES (?, ?, ?, ?)", row)
    db.execute("DELETE FROM sync_edits WHERE id = ? AND revision <= ?", (event.id, event.revision))
    if event.due:
        _due(db, [(MEMORY, event.id)], stamp)


def _marked(db: apsw.Connection, event: events.Marked, stamp: Stamp) -> None:
    names = [(name,) for name in event.bodies]
    if event.state == "deleted":
        db.executemany("UPDATE sync_bodies SET doom = 2 WHERE name = ?", names)
    elif event.state == "lost":
        _change_state(db, event.bodies, "waiting", "given up")
    else:
        _change_state(db, event.bodies, "held", "missing")
        things = db.executemany("SELECT kind, id FROM sync_bodies WHERE name = ?", names)
        _due(db, list(things), stamp)


def _refilled(db: apsw.Connection, _: events.Refilled, stamp: Stamp) -> None:
    db.execute("INSERT INTO sync_refills VALUES (?)", (sql.micros(stamp.at),))


def _digest(identity: object) -> str:
    return hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:16]


def _forget(db: apsw.Connection, erasure: Erasure, _: Sequence[Change]) -> None:
    """A replay may leave a session due for another reason. There is nothing of it to send."""
    db.executemany("DELETE FROM sync_edits WHERE id = ?", zip(erasure[MEMORIES]))
    things = [(SESSION, id) for id in erasure[SESSIONS]]
    db.executemany("DELETE FROM sync_due WHERE kind = ? AND id = ?", things)


PROJECTION = Projection(
    _SCHEMA,
    {
        Added: _saved,
        Revised: _saved,
        Described: _changed,
        Flushed: _changed,
        Moved: _changed,
        Corrected: _changed,
        Accepted: _settled,
        Dismissed: _settled,
        Erased: _erased,
        events.Joined: _joined,
        events.Left: _left,
        events.PageRead: _page_read,
        events.PageWritten: _page_written,
        events.Holding: _holding,
        events.Stamped: _stamped,
        events.Marked: _marked,
        events.Refilled: _refilled,
        events.Noticed: _noticed,
    },
    forget=_forget,
)
