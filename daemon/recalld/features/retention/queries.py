import apsw

from recalld.core.store import sql
from recalld.features.retention.decision import Pause


def pauses(db: apsw.Connection) -> list[Pause]:
    rows = db.execute("SELECT start, stop FROM pauses")
    return [Pause(sql.moment(start), sql.moment_if_any(stop)) for start, stop in rows]


def of_project(db: apsw.Connection, project: str | None) -> bool | None:
    query = "SELECT retained FROM project_retention WHERE project = ?"
    retained = db.execute(query, (project,)).get
    return None if retained is None else bool(retained)
