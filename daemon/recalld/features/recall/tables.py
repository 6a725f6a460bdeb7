from collections.abc import Sequence

import apsw
import msgspec
from msgspec.structs import replace

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, Event, Exchange, Projection, Stamp
from recalld.features.recall.events import Given, Injected

# A compaction drops what was injected before it, so each row notes how many there had been.
_SCHEMA = """
CREATE TABLE injections (
    session TEXT NOT NULL,
    compactions INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    at INTEGER NOT NULL,
    event BLOB NOT NULL
);
CREATE INDEX injections_by_session ON injections (session, compactions);
CREATE VIEW injection_costs AS
    SELECT session, at, CAST(event AS TEXT) ->> 'tokens' AS tokens,
        coalesce(CAST(event AS TEXT) ->> 'occasion', 'prompt') AS occasion
    FROM injections;
"""


def _injected(db: apsw.Connection, event: Injected, stamp: Stamp) -> None:
    db.execute(
        "INSERT INTO injections VALUES"
        " (?1, coalesce((SELECT compactions FROM sessions WHERE id = ?1), 0), ?2, ?3, ?4)",
        (event.session, stamp.seq, sql.micros(event.at or stamp.at), msgspec.json.encode(event)),
    )


def _merge(db: apsw.Connection, event: Injected, brought: set[str]) -> Injected | None:
    """Those of one commit have the same time."""
    query = "SELECT 1 FROM injections WHERE session = ? AND at = ?"
    name = f"injected {event.session} {event.at}"
    if event.at and not db.execute(query, (event.session, sql.micros(event.at))).get:
        brought.add(name)
    return event if name in brought else None


def _mend(db: apsw.Connection, event: Injected) -> list[Event]:
    def exists(item: Given) -> bool:
        query = """
            SELECT 1 FROM memories WHERE id = ? AND revision = ? UNION ALL
            SELECT 1 FROM entries WHERE key = unhex(?)
        """
        lost = (item.id or item.key) and not db.execute(
            query, (item.id, item.revision, item.key)
        ).get
        return not lost

    return [replace(event, items=list(filter(exists, event.items)))]


def _forget(db: apsw.Connection, _: Erasure, changes: Sequence[Change]) -> None:
    row = "session = ?1 AND seq = ?2 AND event = ?3"
    for change in changes:
        if isinstance(event := change.before, Injected):
            found = (event.session, change.stamp.seq, msgspec.json.encode(event))
            if change.after:
                left = msgspec.json.encode(change.after)
                db.execute(f"UPDATE injections SET event = ?4 WHERE {row}", (*found, left))
            else:
                db.execute(f"DELETE FROM injections WHERE {row}", found)


PROJECTION = Projection(_SCHEMA, {Injected: _injected}, forget=_forget)
EXCHANGE = Exchange(merges={Injected: _merge}, mends={Injected: _mend})
