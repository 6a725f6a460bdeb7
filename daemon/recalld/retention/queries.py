import apsw

from recalld.retention.rules import Pause
from recalld.store import sql


def pauses(db: apsw.Connection) -> list[Pause]:
    rows = db.execute("SELECT start, stop FROM pauses")
    return [Pause(sql.moment(start), sql.moment_if_any(stop)) for start, stop in rows]


def of_project(db: apsw.Connection, project: str | None) -> bool | None:
    query = "SELECT retained FROM project_retention WHERE project = ?"
    retained = db.execute(query, (project,)).get
    return None if retained is None else bool(retained)
