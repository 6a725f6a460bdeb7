import apsw

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Projection, Stamp
from recalld.features.leases.events import LEASES, Carried, Ended, Granted

_SCHEMA = """
CREATE TABLE leases (
    token INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    mode TEXT NOT NULL,
    holder TEXT NOT NULL,
    bound INTEGER NOT NULL,
    ttl_ms INTEGER,
    granted_at INTEGER NOT NULL,
    carried_until INTEGER,
    pid INTEGER,
    started INTEGER
);
CREATE INDEX leases_by_name ON leases (name);
CREATE VIEW lease_names AS SELECT name FROM leases;
"""


def _granted(db: apsw.Connection, event: Granted, stamp: Stamp) -> None:
    row = (event.token, event.name, event.mode, event.holder, event.bound, event.ttl_ms)
    db.execute(
        "INSERT INTO leases VALUES (?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)",
        (*row, sql.micros(stamp.at), *(event.process or (None, None))),
    )


def _carried(db: apsw.Connection, event: Carried, _: Stamp) -> None:
    row = (sql.micros_if_any(event.until), event.ttl_ms, event.token)
    db.execute("UPDATE leases SET carried_until = ?, ttl_ms = ? WHERE token = ?", row)


def _ended(db: apsw.Connection, event: Ended, _: Stamp) -> None:
    db.execute("DELETE FROM leases WHERE token = ?", (event.token,))


def survey(db: apsw.Connection, erasure: Erasure) -> None:
    for token, name, holder in db.execute("SELECT token, name, holder FROM leases"):
        if erasure.text and (erasure.text.within(name) or erasure.text.within(holder)):
            erasure.spared[LEASES].add(str(token))
            erasure.unreachable.append(
                "A lease that is held has the text. Purge again once it ends."
            )


PROJECTION = Projection(_SCHEMA, {Granted: _granted, Carried: _carried, Ended: _ended})
