from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

import apsw
import msgspec

from recalld.core.store import sql
from recalld.features.sync.events import Joined
from recalld.features.sync.pages import ENTRY, SESSION, Notice, Page, Tombstone
from recalld.features.sync.stamps import Mark, Stamps

_notices: msgspec.json.Decoder[Notice] = msgspec.json.Decoder(Notice)


class Body(NamedTuple):
    name: str
    origin: str
    page: int
    kind: str
    id: str
    generation: frozenset[str]
    state: str
    doom: int


class Origin(NamedTuple):
    """`read` is how many pages of each origin it had read when it wrote its last."""

    id: str
    pages: int = 0
    machine: str = ""
    at: int = 0
    read: dict[str, int] = {}
    forgotten: bool = False


def joined(db: apsw.Connection) -> Joined | None:
    row = db.execute("SELECT space, place, origin FROM sync_space").get
    return Joined(space=row[0], place=row[1], origin=row[2]) if row else None


def origins(db: apsw.Connection) -> dict[str, Origin]:
    gone = forgotten(db)
    rows: Iterable[Any] = db.execute("SELECT origin, pages, machine, at, read FROM sync_origins")
    return {
        id: Origin(id, pages, machine, at, msgspec.json.decode(read), id in gone)
        for id, pages, machine, at, read in rows
    }


def forgotten(db: apsw.Connection) -> set[str]:
    """Also those of which no page could ever be read."""
    query = """
        SELECT origin FROM sync_farewells f LEFT JOIN sync_origins o USING (origin)
        WHERE f.pages >= coalesce(o.pages, 0)
    """
    return {origin for (origin,) in db.execute(query)}


def refilled_at(db: apsw.Connection) -> datetime | None:
    at = db.execute("SELECT max(at) FROM sync_refills").get
    return sql.moment(at) if at else None


def own_page(db: apsw.Connection, origin: str, number: int) -> Page | None:
    query = "SELECT page FROM sync_pages WHERE origin = ? AND number = ?"
    page = db.execute(query, (origin, number)).get
    return msgspec.json.decode(page, type=Page) if page else None


def bodies(db: apsw.Connection, condition: str, *bindings: str) -> list[Body]:
    """In the order announced."""
    query = "SELECT name, origin, page, kind, id, generation, state, doom FROM sync_bodies"
    rows: Iterable[Any] = db.execute(f"{query} WHERE {condition} ORDER BY +num", bindings)
    return [
        Body(name, origin, page, kind, id, frozenset(msgspec.json.decode(generation)), state, doom)
        for name, origin, page, kind, id, generation, state, doom in rows
    ]


def waiting(db: apsw.Connection) -> list[Body]:
    return bodies(db, "state = 'waiting' AND doom = 0")


def undeleted(db: apsw.Connection) -> list[str]:
    return [body.name for body in bodies(db, "doom = 1")]


def is_wanted(db: apsw.Connection, name: str) -> bool:
    return bool(bodies(db, "name = ? AND +state = 'waiting' AND NOT doom", name))


def is_held(db: apsw.Connection, name: str) -> bool:
    return bool(bodies(db, "name = ? AND +state = 'held' AND NOT doom", name))


def bodies_of(db: apsw.Connection, origin: str) -> list[Body]:
    return bodies(db, "origin = ?", origin)


def unread(db: apsw.Connection, reader: Origin, origin: str) -> int:
    """The bodies of an origin that the reader did not know of when it wrote its last page."""
    query = "SELECT count(*) FROM sync_bodies WHERE origin = ? AND page > ?"
    count: int = db.execute(query, (origin, reader.read.get(origin, 0))).get
    return 0 if origin == reader.id else count


def is_shared(db: apsw.Connection, kind: str, id: str) -> bool:
    query = "SELECT 1 FROM sync_bodies WHERE kind = ? AND id = ? LIMIT 1"
    return bool(db.execute(query, (kind, id)).get)


def keys_in_space(db: apsw.Connection, session: str) -> set[bytes]:
    query = """
        SELECT key FROM sync_bodies b JOIN sync_members m ON m.body = b.num
        WHERE kind = ? AND id = ? AND +state = 'held' AND NOT doom
    """
    return {key for (key,) in db.execute(query, (SESSION, session))}


def due(db: apsw.Connection, after: int) -> list[tuple[str, str, int]]:
    """Memories come first, so that a long session does not hold up a fact."""
    query = "SELECT kind, id, seq FROM sync_due WHERE seq > ? ORDER BY +kind, seq"
    found: list[Any] = db.execute(query, (after,)).fetchall()
    return found


def edited(db: apsw.Connection, limit: int) -> list[str]:
    return [id for (id,) in db.execute("SELECT DISTINCT id FROM sync_edits LIMIT ?", (limit,))]


def edits(db: apsw.Connection, id: str) -> list[tuple[int, int]]:
    """The revisions that have no stamp yet, each with the time of its commit."""
    query = "SELECT revision, at FROM sync_edits WHERE id = ? ORDER BY revision"
    found: list[Any] = db.execute(query, (id,)).fetchall()
    return found


def stamps(db: apsw.Connection, id: str) -> tuple[int, Stamps]:
    """With the revision that they are of, or 0."""
    query = "SELECT revision, stamps FROM sync_memories WHERE id = ?"
    revision, found = db.execute(query, (id,)).get or (0, b"{}")
    return revision, msgspec.json.decode(found, type=Stamps)


def session_mark(db: apsw.Connection, id: str) -> Mark:
    row = db.execute("SELECT clock, origin FROM sync_sessions WHERE id = ?", (id,)).get
    return Mark(*row) if row else Mark()


def tombstone(db: apsw.Connection, id: str) -> Tombstone | None:
    found = db.execute("SELECT notice FROM sync_notices WHERE id = ? AND erases", (id,)).get
    return msgspec.json.decode(found, type=Tombstone) if found else None


def unapplied(db: apsw.Connection) -> list[Tombstone]:
    rows = db.execute("SELECT notice FROM sync_notices WHERE NOT told AND applied = 0")
    return [msgspec.json.decode(notice, type=Tombstone) for (notice,) in rows]


def untold(db: apsw.Connection) -> list[Notice]:
    rows = db.execute("SELECT notice FROM sync_notices WHERE NOT told AND applied = 1")
    return [_notices.decode(notice) for (notice,) in rows]


def unconfirmed(db: apsw.Connection, origin: str) -> list[str]:
    query = """
        SELECT id FROM sync_notices WHERE erases
            AND id NOT IN (SELECT notice FROM sync_confirmed WHERE origin = ?) ORDER BY rowid
    """
    return [id for (id,) in db.execute(query, (origin,))]


def erasures(db: apsw.Connection, kind: str, ids: Iterable[str]) -> dict[str, set[str]]:
    """For those that any has touched."""
    query = """
        SELECT value, erasure FROM json_each(?) CROSS JOIN sync_erased e
        ON e.kind = ? AND e.id = value
    """
    found: dict[str, set[str]] = {}
    for id, erasure in db.execute(query, (sql.as_json(ids), kind)):
        found.setdefault(id, set()).add(erasure)
    return found


def generation(db: apsw.Connection, kind: str, id: str, keys: Iterable[str]) -> tuple[str, ...]:
    found = (*erasures(db, kind, [id]).values(), *erasures(db, ENTRY, keys).values())
    return tuple(sorted(set[str]().union(*found)))


def conflicts(db: apsw.Connection) -> list[tuple[str, int]]:
    query = "SELECT id, loser FROM sync_memories WHERE loser AND id IN (SELECT id FROM memories)"
    found: list[Any] = db.execute(query).fetchall()
    return found
