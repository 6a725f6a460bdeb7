"""Project identity and trust."""

from msgspec import Struct

from recalld_protocol.common import FilePath, Params, Write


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
