from datetime import UTC, datetime

import apsw
from msgspec.structs import replace

from recalld.core.store import sql
from recalld.core.store.events import Exchange, Misfit, Projection, Stamp
from recalld.features.projects import queries as projects
from recalld.features.retention import queries
from recalld.features.retention.events import Paused, PauseImported, ProjectSwitched, Resumed

_SCHEMA = """
CREATE TABLE pauses (start INTEGER NOT NULL, stop INTEGER);
CREATE TABLE project_retention (project TEXT PRIMARY KEY, retained INTEGER) WITHOUT ROWID;
"""


def _resumed(db: apsw.Connection, _: Resumed | Paused, stamp: Stamp) -> None:
    db.execute("UPDATE pauses SET stop = ?1 WHERE coalesce(stop > ?1, 1)", (sql.micros(stamp.at),))


def _paused(db: apsw.Connection, event: Paused, stamp: Stamp) -> None:
    _resumed(db, event, stamp)
    row = (sql.micros(stamp.at), sql.micros_if_any(event.until))
    db.execute("INSERT INTO pauses VALUES (?, ?)", row)


def _pause_imported(db: apsw.Connection, event: PauseImported, _: Stamp) -> None:
    db.execute(
        "INSERT INTO pauses VALUES (?, ?)", (sql.micros(event.start), sql.micros(event.stop))
    )


def _switched(db: apsw.Connection, event: ProjectSwitched, _: Stamp) -> None:
    row = (event.project, event.retained)
    db.execute("INSERT OR REPLACE INTO project_retention VALUES (?, ?)", row)


def _export_pauses(db: apsw.Connection) -> list[PauseImported]:
    """One in force ends with the export, so that an import pauses nothing."""
    now = datetime.now(UTC)
    return [
        PauseImported(start=pause.start, stop=min(pause.stop or now, now))
        for pause in queries.pauses(db)
    ]


def _merge_pause(db: apsw.Connection, event: PauseImported, _: set[str]) -> PauseImported | None:
    query = "SELECT 1 FROM pauses WHERE start <= ? AND coalesce(stop >= ?, 1)"
    known = db.execute(query, (sql.micros(event.start), sql.micros(event.stop))).get
    return None if known else event


def _export_switches(db: apsw.Connection) -> list[ProjectSwitched]:
    rows = db.execute("SELECT project, retained FROM project_retention WHERE retained NOT NULL")
    return [ProjectSwitched(project=project, retained=bool(on)) for project, on in rows]


def _merge_switch(
    db: apsw.Connection, event: ProjectSwitched, _: set[str]
) -> ProjectSwitched | None:
    """A choice that was made here stands, and only the user switches retention on."""
    if place := projects.erased_place(db, event.project):
        event = replace(event, project=place.project)
    if event.retained is None or queries.of_project(db, event.project) is not None:
        return None
    if event.retained:
        raise Misfit(f"{event.project} was retained there; here that needs `recall retain on`")
    return event


PROJECTION = Projection(
    _SCHEMA,
    {
        Paused: _paused,
        Resumed: _resumed,
        PauseImported: _pause_imported,
        ProjectSwitched: _switched,
    },
)
EXCHANGE = Exchange(
    merges={PauseImported: _merge_pause, ProjectSwitched: _merge_switch},
    exports={PauseImported: _export_pauses, ProjectSwitched: _export_switches},
)
