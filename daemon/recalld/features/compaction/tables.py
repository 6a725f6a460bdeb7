import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.events import Event, Exchange, Projection, Stamp
from recalld.features.compaction.events import Summarised
from recalld.features.sessions import queries as sessions

_SCHEMA = """
CREATE TABLE summaries (
    num INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL,
    at INTEGER NOT NULL,
    first BLOB NOT NULL,
    last BLOB NOT NULL,
    modelled INTEGER NOT NULL,
    event BLOB NOT NULL
);
CREATE INDEX summaries_by_session ON summaries (session);
"""


def _summarised(db: apsw.Connection, event: Summarised, stamp: Stamp) -> None:
    db.execute(
        "INSERT INTO summaries VALUES (NULL, ?, ?, ?, unhex(?), unhex(?), ?, ?)",
        (
            *(event.id, event.session, sql.micros(event.at or stamp.at)),
            *(event.cover.first, event.cover.last, bool(event.model), msgspec.json.encode(event)),
        ),
    )


def _merge(db: apsw.Connection, event: Summarised, _: set[str]) -> Summarised | None:
    return None if db.execute("SELECT 1 FROM summaries WHERE id = ?", (event.id,)).get else event


def _mend(db: apsw.Connection, event: Summarised) -> list[Event]:
    whole = sessions.holds(db, event.session, event.cover.first, event.cover.last)
    return [event] if whole else []


PROJECTION = Projection(_SCHEMA, {Summarised: _summarised}, self_contained=True)
EXCHANGE = Exchange(merges={Summarised: _merge}, mends={Summarised: _mend})
