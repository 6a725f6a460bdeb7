"""Project identity and trust."""

from typing import Annotated

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import FilePath, Params, Write

# A path here, or MACHINE:PATH for a project that sync has brought.
Folder = Annotated[str, Meta(max_length=limits.PATH_CHARS_MAX, pattern=r"^([^\x00/]+:)?/[^\x00]*$")]
Folders = Annotated[list[Folder], Meta(max_length=limits.MERGE_FOLDERS_MAX)]


class Project(Struct, kw_only=True):
    """`config` is the project's own file, if any."""

    id: str
    name: str
    root: str
    branch: str | None
    trusted: bool
    config: str | None
    warnings: list[str]


class Get(Params[Project], kw_only=True):
    """The project that a folder belongs to. Error `project_unresolved`."""

    method = "project.get"
    cwd: FilePath


class KnownProject(Struct):
    """`root` is where it was last seen, and serves as a `cwd` for it."""

    id: str
    name: str
    root: str


class KnownProjects(Struct):
    projects: list[KnownProject]


class List(Params[KnownProjects]):
    """The projects that the store has seen, by name. A local name does not merge them here."""

    method = "project.list"


class Trusted(Struct):
    trusted: bool


class Trust(Write[Trusted], kw_only=True):
    """Let the project's own `.recalld.toml` apply in all its worktrees, or stop it."""

    method = "project.trust"
    cwd: FilePath
    trusted: bool = True


class Merged(Struct):
    """How many projects changed, and how many sessions they have."""

    projects: int
    sessions: int


class Merge(Write[Merged], kw_only=True):
    """Let the projects of these folders, which may be gone, share the memory of the one at `into`.

    Each keeps its own trust, and stores nothing that `into` would not. Errors `not_found`,
    `conflict` and `rules_full`.
    """

    method = "project.merge"
    folders: Folders
    into: FilePath


class Unmerge(Write[Merged], kw_only=True):
    """Make each of these merged folders a project of its own again."""

    method = "project.unmerge"
    folders: Folders


class Suggestion(Struct):
    into: str
    folders: list[str]


class Suggestions(Struct):
    merges: list[Suggestion]


class Suggest(Params[Suggestions], kw_only=True):
    """Removed folders that look like worktrees of a known project, or of the one at `cwd`."""

    method = "project.suggest"
    cwd: FilePath | None = None
