"""Retention: whether a session's entries are stored at all, and which of them are recalled."""

from typing import Literal

from msgspec import Struct

from recalld_protocol.common import FilePath, Name, Params, Time, Write
from recalld_protocol.entries import Role

ContentKind = Literal["text", "thinking", "summary", "tool_call", "tool_result"]
Decider = Literal["pause", "session", "launch", "project", "settings"]


class Retention(Struct, kw_only=True):
    """`stored` counts the entries on disk, and `unstored` those that a backfill would add.

    Without `automatic`, entries are stored only by a backfill or an import.
    """

    retained: bool
    decided_by: Decider
    automatic: bool
    paused_until: Time | None = None
    stored: int = 0
    unstored: int = 0


class Get(Params[Retention], kw_only=True):
    """What holds for a session, for a folder's project, or with neither for all."""

    method = "retention.get"
    session: Name | None = None
    cwd: FilePath | None = None


class Set(Write[Retention], kw_only=True):
    """Switch retention for a `session` or for the project at `cwd`; null restores the default.

    `backfill` also stores what was said since retention went off. Switching off erases nothing.
    """

    method = "retention.set"
    retained: bool | None
    session: Name | None = None
    cwd: FilePath | None = None
    backfill: bool = False


class Pause(Write[Retention], kw_only=True):
    """Store nothing that is said in any session from now, or from now `until` then."""

    method = "retention.pause"
    until: Time | None = None


class Resume(Write[Retention]):
    """End a pause. What was said during it stays out, also of later imports."""

    method = "retention.resume"


class Portion(Struct, kw_only=True):
    """A session's content of one role, kind and tool."""

    role: Role
    kind: ContentKind
    tool: str | None
    entries: int
    chars: int
    kept: bool


class Outlook(Struct, kw_only=True):
    """`outdated` says that the last flush applied another policy."""

    portions: list[Portion]
    pending: int
    outdated: bool
    blocked: str | None


class Preview(Params[Outlook], kw_only=True):
    """What a flush would hand to recall under the present policy. It changes nothing."""

    method = "session.preview"
    session: Name
