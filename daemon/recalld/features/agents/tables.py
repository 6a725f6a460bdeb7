import apsw

from recalld.core.store import sql
from recalld.core.store.events import Projection, Stamp
from recalld.features.agents.events import Attached
from recalld.features.leases.events import Ended
from recalld.features.sessions import session_holds

_SCHEMA = """
CREATE TABLE agents (
    session TEXT PRIMARY KEY,
    harness TEXT NOT NULL,
    pid INTEGER,
    started INTEGER,
    at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE departures (session TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;
"""


def _attached(db: apsw.Connection, event: Attached, stamp: Stamp) -> None:
    row = (event.session, event.harness, *(event.process or (None, None)), sql.micros(stamp.at))
    db.execute("INSERT OR REPLACE INTO agents VALUES (?, ?, ?, ?, ?)", row)


def _ended(db: apsw.Connection, event: Ended, stamp: Stamp) -> None:
    """A hold that expires does not say when its agent left."""
    if (session := session_holds.session_of(event)) and event.reason in (
        "released",
        "disconnected",
    ):
        db.execute(
            "INSERT OR REPLACE INTO departures VALUES (?, ?)", (session, sql.micros(stamp.at))
        )


PROJECTION = Projection(_SCHEMA, {Attached: _attached, Ended: _ended})
