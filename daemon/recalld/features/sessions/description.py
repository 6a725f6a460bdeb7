"""What follows from a session's description. Pure."""

import os

from msgspec.structs import replace

from recalld.core import tags
from recalld.features.projects import layouts
from recalld.features.projects.events import Seen
from recalld.features.projects.identity import named_project
from recalld.features.sessions.events import Described, Home


def project_of(about: Described) -> str | None:
    if about.local_name:
        return named_project(about.local_name)
    return about.home.project if about.home else about.folder


def with_home(about: Described, home: Seen | None) -> Described:
    return replace(about, home=Home(home.project, home.name) if home else None)


def project_path(about: Described, path: str) -> str:
    """A file's path from the top of its worktree, or its whole path if it lies elsewhere."""
    if not about.root or path.startswith("~"):
        return path
    whole = os.path.normpath(os.path.join(about.cwd or about.root, path))
    others = {visit.project for visit in about.visited} - {about.folder}
    # The files of two repositories are told apart by their folders.
    visits = [each for each in about.visited if len(others) < 2 or each.project not in others]
    tops = [about.root, about.main or about.root, *(each.root for each in visits)]
    top = max((each for each in tops if whole.startswith(f"{each}/")), key=len, default=None)
    return layouts.without_worktree(whole[len(top) + 1 :]) if top else whole


def automatic_tags(about: Described) -> dict[str, str]:
    project = about.local_name or (about.home.name if about.home else about.folder_name)
    return tags.automatic(
        session=about.session,
        parent=about.parent,
        cwd=about.cwd,
        project=project,
        harness=about.harness,
    )


def all_automatic_tags(about: Described) -> list[str]:
    return [*about.constant_tags, *automatic_tags(about).values()]
