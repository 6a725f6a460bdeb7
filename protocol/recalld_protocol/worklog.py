"""What was done: to one file, and in a period."""

from typing import Annotated

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import Count, FilePath, Name, Params, Positive, Time
from recalld_protocol.entries import Hit


class Blame(Struct, kw_only=True):
    """The commit that last changed a line."""

    hash: str
    subject: str
    at: Time


class FileHistory(Struct, kw_only=True):
    """Each hit is an episode. `paths` are the file's names, the present one first.

    `notices` say what git could not tell, and what has become of the file.
    """

    hits: list[Hit]
    paths: list[str]
    blame: Blame | None = None
    next_offset: int | None = None
    notices: list[str] = []


class Why(Params[FileHistory], kw_only=True):
    """The episodes that changed a file, a folder or one `line`, newest first.

    A relative `path` starts at `cwd` or the session's folder. If nothing is there, it stands for
    any path that ends so. `after` and `before` bound the time of the change.
    """

    method = "why"
    path: Annotated[
        str, Meta(min_length=1, max_length=limits.PATH_CHARS_MAX, pattern=r"^[^\x00]*$")
    ]
    line: Positive | None = None
    session: Name | None = None
    cwd: FilePath | None = None
    after: Time | None = None
    before: Time | None = None
    limit: Positive = 20
    offset: Count = 0


class ProjectWork(Struct, kw_only=True):
    """Each hit is a session, newest first: what it has `done`, or what it has left `open`."""

    project: str | None
    name: str | None
    done: list[Hit]
    open: list[Hit]


class WorkDone(Struct, kw_only=True):
    """`latest` is when the last work before the period ended, if the period itself has none."""

    after: Time
    before: Time | None
    projects: list[ProjectWork]
    next_offset: int | None = None
    latest: Time | None = None


class Recap(Params[WorkDone], kw_only=True):
    """What was done in a period, by project. Without `after`, it begins a week before its end.

    `limit` and `offset` count sessions. Without `session` or `cwd` it covers every project.
    """

    method = "recap"
    after: Time | None = None
    before: Time | None = None
    session: Name | None = None
    cwd: FilePath | None = None
    limit: Positive = 40
    offset: Count = 0


class Episode(Struct, kw_only=True):
    """`at` is when it ended. `entry` has its conclusion. The most edited of `files` is first."""

    session: str
    entry: str
    at: Time
    project: str | None
    harness: str
    branch: str | None
    request: str
    conclusion: str
    commits: list[str]
    files: list[str]


class Activity(Struct):
    """The episodes that ended in the quarter of an hour from `at`. Any zone's days add them up."""

    at: Time
    project: str | None
    episodes: int


class Timeline(Struct, kw_only=True):
    """`activity` covers the half year up to the latest episode, whatever `before` is."""

    episodes: list[Episode]
    next_offset: int | None
    activity: list[Activity]


class GetTimeline(Params[Timeline], kw_only=True):
    """The episodes that came to something, newest first. Without `cwd`, of every project."""

    method = "timeline"
    cwd: FilePath | None = None
    before: Time | None = None
    limit: Positive = 30
    offset: Count = 0
