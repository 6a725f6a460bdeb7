"""Telling which project here another machine's project is."""

from collections.abc import Iterable
from dataclasses import dataclass

import apsw

from recalld.core.store.writer import Transaction
from recalld.features.capture import joining
from recalld.features.projects import queries as projects
from recalld.features.projects.events import Seen
from recalld.features.projects.identity import named_project
from recalld.features.sync.items import Project
from recalld.features.sync.settings import SyncSettings
from recalld_protocol.sync import Namesake


@dataclass(frozen=True)
class Sender:
    """`now` is in microseconds. A `muted` store counts all its text as local-only."""

    origin: str
    settings: SyncSettings
    muted: bool
    now: int


def described(db: apsw.Connection, ids: Iterable[str | None], machine: str) -> dict[str, Project]:
    """A project that was merged into another goes as that one."""
    found = {}
    for id in filter(None, ids):
        if place := projects.home(db, id) or projects.last_seen(db, id):
            folder = f"{machine}:{place.main}" if place.is_here else place.main
            merged = tuple(projects.merged_with(db, place.project))
            found[id] = Project(place.project, place.name, place.origin, folder, merged)
    return found


def any_left_out(db: apsw.Connection, ids: Iterable[str | None], settings: SyncSettings) -> bool:
    for id in filter(None, ids if settings.leave_out else ()):
        places = filter(None, (projects.last_seen(db, id), projects.home(db, id)))
        names = (name for place in places for name in (place.name, place.main, place.root))
        if settings.leaves_out(id.removeprefix(named_project("")), *names):
            return True
    return False


def linked(tx: Transaction, theirs: dict[str, Project]) -> dict[str, str]:
    """Their ids with ours. A project that is new here keeps its id, which a later clone takes."""
    return {id: _own_id(tx, project) for id, project in theirs.items()}


def unlinked(db: apsw.Connection) -> list[Namesake]:
    """A name alone proves nothing, so it is for the user to merge them."""
    latest = {place.project: place for place in projects.places(db)}.values()
    free = [each for each in latest if not projects.has_merge_choice(db, each.project)]
    return [
        Namesake(theirs.main, ours.main)
        for theirs in free
        if not theirs.is_here
        for ours in free
        if ours.is_here and ours.name == theirs.name and not (ours.origin and theirs.origin)
    ]


def _merged_there(tx: Transaction, project: Project, same: Seen | None) -> Seen | None:
    """A project of this machine that the other has merged with its own, unless that was undone."""
    found = (projects.last_seen(tx.db, id) for id in project.merged)
    own = next((each for each in found if each and each.is_here), None)
    if not own or projects.has_merge_choice(tx.db, project.id):
        return None
    if same:
        joining.merge(tx, same.project, own.project)
    return same or own


def _own_id(tx: Transaction, project: Project) -> str:
    same = projects.last_seen(tx.db, project.id)
    known = (
        (same if same and same.is_here else None)
        or _merged_there(tx, project, same)
        or projects.last_clone(tx.db, project.remote)
        or same
        or projects.erased_place(tx.db, project.id)
    )
    if known:
        return known.project
    folder = project.folder.lstrip("/")
    tx.emit(
        Seen(project=project.id, name=project.name, root=folder, main=folder, origin=project.remote)
    )
    return project.id
