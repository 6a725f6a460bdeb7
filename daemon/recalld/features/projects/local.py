"""A project's own settings file, which applies only once the user has trusted the project."""

import os
import unicodedata
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import apsw

from recalld.core.config import Settings, UnreadableSettings, read_toml
from recalld.core.host import deadline
from recalld.features.projects import queries
from recalld.features.projects.folders import CONFIG_NAME
from recalld_protocol import limits
from recalld_protocol.errors import Refusal


@dataclass(frozen=True)
class ProjectSettings:
    """The settings in force for a project. With a `problem`, its identity is unknown."""

    settings: Settings
    path: str | None = None
    name: str | None = None
    problem: str | None = None


def find(root: str, main: str) -> str | None:
    """A worktree's own file comes before the main one's."""
    paths = (os.path.join(folder, CONFIG_NAME) for folder in (root, main))
    return next(filter(os.path.lexists, paths), None)


def load(
    db: apsw.Connection, settings: Settings, project: str, root: str, main: str
) -> ProjectSettings:
    if not queries.is_trusted(db, project):
        return ProjectSettings(settings)
    try:
        return deadline.look(root, partial(_read, settings, root, main))
    except TimeoutError:
        error = UnreadableSettings(f"the folder {root} does not answer")
        return ProjectSettings(settings.with_unreadable(error, project=True), problem=str(error))


def _read(settings: Settings, root: str, main: str) -> ProjectSettings:
    if not (path := find(root, main)):
        return ProjectSettings(settings)
    if not os.path.isfile(path):
        return ProjectSettings(settings, path, problem=f"{path} is not a file")
    try:
        tables = read_toml(Path(path))
    except UnreadableSettings as error:
        return ProjectSettings(
            settings.with_unreadable(error, project=True), path, problem=str(error)
        )
    about = tables.pop("project", {})
    own = settings.with_tables(tables, "project")
    closed = {table: f"in {path}, {mistake}" for table, mistake in own.closed.items()}
    settings = replace(own, closed={**closed, **settings.closed})
    if not isinstance(about, dict) or about.keys() - {"name"} or "name" in tables:
        return ProjectSettings(
            settings, path, problem=f'{path} must give the name as [project] name = "…"'
        )
    name = about.get("name")
    if name is None:
        return ProjectSettings(settings, path)
    if not isinstance(name, str) or not 0 < len(name.strip()) <= limits.TAG_CHARS_MAX:
        problem = f"project.name in {path} must be a text of 1 to {limits.TAG_CHARS_MAX} characters"
        return ProjectSettings(settings, path, problem=problem)
    return ProjectSettings(settings, path, " ".join(unicodedata.normalize("NFC", name).split()))


def unresolved(problem: str, session: str | None = None) -> Refusal:
    detach = f", or run `recall session detach {session}`" if session else ""
    return Refusal(
        "project_unresolved",
        f"The project cannot be told: {problem}.",
        f"Restore or correct its {CONFIG_NAME}{detach}.",
    )
