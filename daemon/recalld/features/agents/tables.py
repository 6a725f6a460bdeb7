import apsw

from recalld.core.store import sql
from recalld.core.store.events import Projection, Stamp
from recalld.features.agents.events import Attached

_SCHEMA = """
CREATE TABLE agents (
    session TEXT PRIMARY KEY,
    harness TEXT NOT NULL,
    pid INTEGER,
    started INTEGER,
    at INTEGER NOT NULL
) WITHOUT ROWID;
"""


def _attached(db: apsw.Connection, event: Attached, stamp: Stamp) -> None:
    row = (event.session, event.harness, *(event.process or (None, None)), sql.micros(stamp.at))
    db.execute("INSERT OR REPLACE INTO agents VALUES (?, ?, ?, ?, ?)", row)


PROJECTION = Projection(_SCHEMA, {Attached: _attached}, self_contained=True)
