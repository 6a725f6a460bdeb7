import apsw

from recalld.retention.events import Paused, ProjectSwitched, Resumed
from recalld.store import sql
from recalld.store.events import Projection, Stamp

_SCHEMA = """
CREATE TABLE pauses (start INTEGER NOT NULL, stop INTEGER);
CREATE TABLE project_retention (project TEXT PRIMARY KEY, retained INTEGER) WITHOUT ROWID;
"""


def _resumed(db: apsw.Connection, _: Resumed | Paused, stamp: Stamp) -> None:
    db.execute("UPDATE pauses SET stop = ?1 WHERE coalesce(stop > ?1, 1)", (sql.micros(stamp.at),))


def _paused(db: apsw.Connection, event: Paused, stamp: Stamp) -> None:
    _resumed(db, event, stamp)
    row = (sql.micros(stamp.at), event.until and sql.micros(event.until))
    db.execute("INSERT INTO pauses VALUES (?, ?)", row)


def _switched(db: apsw.Connection, event: ProjectSwitched, _: Stamp) -> None:
    row = (event.project, event.retained)
    db.execute("INSERT OR REPLACE INTO project_retention VALUES (?, ?)", row)


PROJECTION = Projection(_SCHEMA, {Paused: _paused, Resumed: _resumed, ProjectSwitched: _switched})
