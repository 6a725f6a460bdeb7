"""What follows from a session's description. Pure."""

from recalld.core import tags
from recalld.features.projects.identity import named_project
from recalld.features.sessions.events import Described


def project_of(about: Described) -> str | None:
    return named_project(about.local_name) if about.local_name else about.folder


def automatic_tags(about: Described) -> dict[str, str]:
    project = about.local_name or about.folder_name
    return tags.automatic(
        session=about.session,
        parent=about.parent,
        cwd=about.cwd,
        project=project,
        harness=about.harness,
    )


def all_automatic_tags(about: Described) -> list[str]:
    return [*about.constant_tags, *automatic_tags(about).values()]
