import apsw

from recalld.core.store.erasure import restores
from recalld.features.projects import identity
from recalld.features.projects.events import Seen
from recalld.features.projects.folders import Folder
from recalld_protocol.projects import KnownProject

_PLACE = "project, name, root, main, birthmark, origin"


def identify(db: apsw.Connection, folder: Folder) -> tuple[Seen, bool]:
    """The project at `folder`, and whether the store knows it to be there."""
    rows = db.execute(
        """
        SELECT project, name, root, main, birthmark, origin FROM places
        WHERE birthmark = :birthmark OR origin = :origin OR main = :main
            OR substr(:cwd, 1, length(root)) = root
            OR birthmark IN (SELECT birthmark FROM places WHERE main = :main)
        ORDER BY seq DESC, root
        """,
        vars(folder),
    )
    known = [Seen(**dict(zip(Seen.__struct_fields__, row, strict=True))) for row in rows]
    place = identity.identify(folder, known)
    return place, place in known


def known(db: apsw.Connection) -> list[KnownProject]:
    query = "SELECT project, name, main, max(seq) FROM places GROUP BY project ORDER BY name, main"
    return [KnownProject(id, name, root) for id, name, root, _ in db.execute(query)]


def origin(db: apsw.Connection, project: str | None) -> str | None:
    query = "SELECT origin FROM places WHERE project = ? ORDER BY seq DESC LIMIT 1"
    found: str | None = db.execute(query, (project,)).get
    return found


def is_trusted(db: apsw.Connection, project: str) -> bool:
    return bool(db.execute("SELECT 1 FROM trusted_projects WHERE project = ?", (project,)).get)


def erased_place(db: apsw.Connection, project: str, root: str | None = None) -> Seen | None:
    """A project's place as it is stored here, if a purge took text out of its id or its folder."""
    for row in list(db.execute(f"SELECT {_PLACE} FROM places WHERE instr(project || root, '[')")):
        place = Seen(**dict(zip(Seen.__struct_fields__, row, strict=True)))
        if restores(place.project, project) or (
            place.project == project and restores(place.root, root)
        ):
            return place
    return None
