"""The outbox holds no content, only positions in the log.

An item last changed at the commit `changed`, and its bank has finished with it up to `settled`.
It gets a row by being saved, flushed or queued while that bank is connected. From then on its
changes are noted even while the bank is not, so that a deletion is never missed.
"""

from collections.abc import Iterable, Sequence

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, NeedsReplay, Projection, Stamp
from recalld.features.bank import sharing
from recalld.features.bank.events import (
    Connected,
    DeliveryFailed,
    Disconnected,
    Queued,
    Sending,
    Settled,
)
from recalld.features.memory.events import MEMORIES, Added, Revised
from recalld.features.sessions import tables as session_tables
from recalld.features.sessions.erasable import SESSIONS
from recalld.features.sessions.events import Corrected, Described, Flushed, Moved

_SCHEMA = """
CREATE TABLE banks (
    num INTEGER PRIMARY KEY,
    address TEXT NOT NULL UNIQUE,
    store TEXT NOT NULL,
    terms TEXT NOT NULL,
    connected INTEGER NOT NULL
);
CREATE TABLE bank_items (
    item TEXT NOT NULL,
    bank INTEGER NOT NULL,
    changed INTEGER NOT NULL,
    waiting_since INTEGER NOT NULL,
    settled INTEGER NOT NULL DEFAULT 0,
    purged INTEGER NOT NULL DEFAULT 0,
    held INTEGER NOT NULL DEFAULT 0,
    operation TEXT,
    sent INTEGER NOT NULL DEFAULT 0,
    sent_at INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    cause TEXT,
    retry_at INTEGER DEFAULT 0,
    PRIMARY KEY (item, bank)
) WITHOUT ROWID;
CREATE INDEX bank_backlog ON bank_items (bank, waiting_since) WHERE settled < changed;
"""

CONNECTED = "bank = (SELECT num FROM banks WHERE connected)"


def _change(db: apsw.Connection, stamp: Stamp, condition: str, **bindings: str | int) -> None:
    db.execute(
        f"""
        UPDATE bank_items SET changed = :seq, attempts = 0, cause = NULL, retry_at = 0,
            waiting_since = iif(settled < changed, waiting_since, :seq)
        WHERE {condition}
        """,
        {"seq": stamp.seq, **bindings},
    )


def touch(db: apsw.Connection, stamp: Stamp, items: Iterable[str]) -> None:
    _change(db, stamp, "item IN (SELECT value FROM json_each(:items))", items=sql.as_json(items))


def _offer(db: apsw.Connection, stamp: Stamp, items: list[str]) -> None:
    db.executemany(
        "INSERT OR IGNORE INTO bank_items (item, bank, changed, waiting_since)"
        " SELECT ?1, num, ?2, ?2 FROM banks WHERE connected",
        [(item, stamp.seq) for item in items],
    )
    touch(db, stamp, items)


def _ever_connected(db: apsw.Connection) -> bool:
    """Worth asking first: an update of several rows makes FTS5 write out what it has gathered."""
    return bool(db.execute("SELECT 1 FROM banks LIMIT 1").get)


def _remembered(db: apsw.Connection, event: Added | Revised, stamp: Stamp) -> None:
    if _ever_connected(db):
        note = _offer if sharing.is_shared(event.memory) else touch
        note(db, stamp, [sharing.memory_item(event.memory.id)])


def _flushed(db: apsw.Connection, event: Flushed, stamp: Stamp) -> None:
    if _ever_connected(db):
        _offer(db, stamp, [sharing.session_item(event.session)])


def _moved(db: apsw.Connection, event: Moved | Corrected, stamp: Stamp) -> None:
    touch(db, stamp, [sharing.session_item(event.session)])


def _described(db: apsw.Connection, event: Described, stamp: Stamp) -> None:
    """Runs before the sessions' own projection, and so sees what the event replaces."""
    query = "SELECT about FROM sessions WHERE id = ? AND EXISTS (SELECT 1 FROM banks)"
    if not (about := db.execute(query, (event.session,)).get):
        return
    before = msgspec.json.decode(about, type=Described)
    if sharing.shown_of(before) != sharing.shown_of(event):
        touch(db, stamp, [sharing.session_item(event.session)])
    if before.excluded != event.excluded:
        saved = db.execute("SELECT id FROM memories WHERE session = ?", (event.session,))
        touch(db, stamp, [sharing.memory_item(id) for (id,) in saved])


def _connected(db: apsw.Connection, event: Connected, stamp: Stamp) -> None:
    _disconnected(db, event, stamp)
    other_terms = "bank = (SELECT num FROM banks WHERE address = :address AND terms != :terms)"
    _change(db, stamp, other_terms, address=event.address, terms=event.terms)
    db.execute(
        "INSERT INTO banks VALUES (NULL, ?1, ?2, ?3, 1)"
        " ON CONFLICT (address) DO UPDATE SET terms = ?3, connected = 1",
        (event.address, event.store, event.terms),
    )


def _disconnected(db: apsw.Connection, _event: Disconnected | Connected, _: Stamp) -> None:
    db.execute("UPDATE banks SET connected = 0")


def _queued(db: apsw.Connection, event: Queued, stamp: Stamp) -> None:
    _offer(db, stamp, event.items)


def _sending(db: apsw.Connection, event: Sending, stamp: Stamp) -> None:
    # A purge may have taken out the event that made the row.
    db.execute(
        """
        INSERT INTO bank_items (item, bank, changed, waiting_since, held, operation, sent, sent_at)
        SELECT ?1, num, ?2, ?2, 1, ?3, ?2, ?4 FROM banks WHERE connected
        ON CONFLICT DO UPDATE SET held = 1, operation = ?3, sent = ?2, sent_at = ?4
        """,
        (event.item, event.through, event.operation, sql.micros(stamp.at)),
    )


def _settled(db: apsw.Connection, event: Settled, _: Stamp) -> None:
    db.execute(
        f"""
        UPDATE bank_items SET settled = ?2, held = ?3, waiting_since = ?2 + 1,
            operation = NULL, attempts = 0, cause = NULL, retry_at = 0
        WHERE item = ?1 AND {CONNECTED}
        """,
        (event.item, event.through, event.holds),
    )


def _failed(db: apsw.Connection, event: DeliveryFailed, _: Stamp) -> None:
    row = f"item = ?1 AND {CONNECTED}"
    db.execute(f"UPDATE bank_items SET operation = NULL WHERE {row}", (event.item,))
    # What has changed since deserves its own attempts.
    db.execute(
        "UPDATE bank_items SET attempts = attempts + 1, cause = ?3, retry_at = ?4"
        f" WHERE {row} AND changed <= ?2",
        (event.item, event.through, event.cause, sql.micros_if_any(event.retry_at)),
    )


def _forget(db: apsw.Connection, erasure: Erasure, _: Sequence[Change]) -> None:
    """Whether a replay makes a row depends on what was sent, and when."""
    items = [
        *map(sharing.memory_item, erasure[MEMORIES]),
        *map(sharing.session_item, erasure[SESSIONS]),
    ]
    if list(db.executemany("SELECT 1 FROM bank_items WHERE item = ?", zip(items))):
        raise NeedsReplay("a bank was offered what goes")


# It compares a session's description with the one that is about to be replaced.
PROJECTION = Projection(
    _SCHEMA,
    {
        Added: _remembered,
        Revised: _remembered,
        Flushed: _flushed,
        Moved: _moved,
        Corrected: _moved,
        Described: _described,
        Connected: _connected,
        Disconnected: _disconnected,
        Queued: _queued,
        Sending: _sending,
        Settled: _settled,
        DeliveryFailed: _failed,
    },
    precedes=session_tables.PROJECTION,
    forget=_forget,
)
