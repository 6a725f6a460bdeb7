"""Bringing sessions to the project that they worked on, within a transaction."""

from msgspec.structs import replace

from recalld.core.store.writer import Transaction
from recalld.features.projects import queries as projects
from recalld.features.projects.events import Merged
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import register
from recalld.features.retention import queries as retention
from recalld.features.retention.events import ProjectSwitched
from recalld.features.sessions import commands, description, queries
from recalld.features.sessions.events import Described, Visit

_VISITS_MAX = 16


def merge(tx: Transaction, project: str, into: str | None) -> int:
    """With all that was merged into it, or undone if `into` is None. Counts the sessions."""
    moving = [project, *projects.merged_with(tx.db, project)]
    if retention.of_project(tx.db, project) is False:
        # They are about to leave the project whose choice has kept them off the disk.
        for member in moving[1:]:
            tx.emit(ProjectSwitched(project=member, retained=False))
    tx.emit(Merged(project=project, into=into))
    found = [each for id in moving for each in queries.select(tx.db, "WHERE folder = ?", (id,))]
    home = projects.home(tx.db, project)
    for session in found:
        commands.save(tx, session, description.with_home(session.about, home))
    return sum(not each.about.subagent for each in found)


def by_remote(tx: Transaction, folder: Folder) -> None:
    """A removed folder that became a project of its own before its remote was known, joins that.

    One that the user has made a choice for is left to the user.
    """
    if folder.exists or folder.repository or not folder.origin:
        return
    old, known = projects.identify(tx.db, folder)
    if not known or old.origin or old.birthmark or _has_choices(tx, old.project):
        return
    new = projects.identify_by_remote(tx.db, folder, old.root)
    tx.emit(new)
    if new.project != old.project:
        merge(tx, old.project, new.project)


def visited(tx: Transaction, about: Described, folder: Folder) -> Described:
    """After work in `folder`: another worktree, or a repository below a folder outside git."""
    if not folder.repository or len(about.visited) >= _VISITS_MAX:
        return about
    place = projects.identify(tx.db, folder)[0]
    visit = Visit(place.project, place.root, place.main)
    below = folder.outermost and place.root.startswith(f"{(about.root or '').rstrip('/')}/")
    if place.root == about.root or visit in about.visited:
        return about
    if not about.root or not (below or place.project == about.folder):
        return about
    register(tx, folder)
    return replace(about, visited=(*about.visited, visit))


def _has_choices(tx: Transaction, project: str) -> bool:
    return (
        projects.is_trusted(tx.db, project)
        or projects.has_merge_choice(tx.db, project)
        or retention.of_project(tx.db, project) is not None
    )
