import dataclasses
from collections.abc import Sequence
from typing import Any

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
    known = list(map(_place, rows))
    place = identity.identify(folder, known)
    return place, place in known


def identify_by_remote(db: apsw.Connection, folder: Folder, root: str) -> Seen:
    """What a removed folder at `root` would be, had it never been seen without its remote."""
    clones = list(filter(None, [last_clone(db, folder.origin)]))
    return identity.identify(dataclasses.replace(folder, cwd=root, root=root), clones)


def is_known_folder(db: apsw.Connection, path: str) -> bool:
    return bool(db.execute("SELECT 1 FROM places WHERE ? IN (root, main) LIMIT 1", (path,)).get)


def merged_into(db: apsw.Connection, project: str | None) -> str | None:
    into: str | None = db.execute("SELECT home FROM merges WHERE project = ?", (project,)).get
    return into


def merged_with(db: apsw.Connection, project: str | None) -> list[str]:
    """The projects that were merged into this one."""
    return [id for (id,) in db.execute("SELECT project FROM merges WHERE home = ?", (project,))]


def merged_ids(db: apsw.Connection, project: str | None) -> tuple[str, ...]:
    """The ids of all that a merge has made one with it."""
    into = merged_into(db, project) or project
    members = merged_with(db, into)
    return (into, *members) if into and members else ()


def has_merge_choice(db: apsw.Connection, project: str) -> bool:
    """Whether it was ever merged, even if that was undone."""
    return bool(db.execute("SELECT 1 FROM merges WHERE project = ?", (project,)).get)


def home(db: apsw.Connection, project: str | None) -> Seen | None:
    """Where the project that this one was merged into was last seen."""
    into = merged_into(db, project)
    return last_seen(db, into) if into else None


def last_seen(db: apsw.Connection, project: str) -> Seen | None:
    query = f"SELECT {_PLACE} FROM places WHERE project = ? ORDER BY seq DESC, root LIMIT 1"
    row = db.execute(query, (project,)).get
    return _place(row) if row else None


def last_clone(db: apsw.Connection, origin: str | None) -> Seen | None:
    query = f"SELECT {_PLACE} FROM places WHERE origin = ? ORDER BY seq DESC, root LIMIT 1"
    row = db.execute(query, (origin,)).get
    return _place(row) if row else None


def places(db: apsw.Connection) -> list[Seen]:
    """The latest last."""
    return list(map(_place, db.execute(f"SELECT {_PLACE} FROM places ORDER BY seq, root")))


def known(db: apsw.Connection) -> list[KnownProject]:
    query = """
        SELECT project, name, main, max(seq) FROM places
        WHERE project NOT IN (SELECT project FROM merges WHERE home NOT NULL)
        GROUP BY project ORDER BY name, main
    """
    return [KnownProject(id, name, root) for id, name, root, _ in db.execute(query)]


def folders(db: apsw.Connection) -> list[str]:
    """Every worktree and repository that has been seen on this machine."""
    rows = db.execute("SELECT root FROM places UNION SELECT main FROM places")
    return [path for (path,) in rows if path.startswith("/")]


def known_here(db: apsw.Connection) -> list[KnownProject]:
    """Without those that have a folder only on another machine."""
    return [each for each in known(db) if each.root.startswith("/")]


def origin(db: apsw.Connection, project: str | None) -> str | None:
    query = "SELECT origin FROM places WHERE project = ? ORDER BY seq DESC LIMIT 1"
    found: str | None = db.execute(query, (project,)).get
    return found


def is_trusted(db: apsw.Connection, project: str) -> bool:
    return bool(db.execute("SELECT 1 FROM trusted_projects WHERE project = ?", (project,)).get)


def erased_place(db: apsw.Connection, project: str, root: str | None = None) -> Seen | None:
    """A project's place as it is stored here, if a purge took text out of its id or its folder."""
    for row in list(db.execute(f"SELECT {_PLACE} FROM places WHERE instr(project || root, '[')")):
        place = _place(row)
        if restores(place.project, project) or (
            place.project == project and restores(place.root, root)
        ):
            return place
    return None


def _place(row: Sequence[Any]) -> Seen:
    return Seen(**dict(zip(Seen.__struct_fields__, row, strict=True)))
