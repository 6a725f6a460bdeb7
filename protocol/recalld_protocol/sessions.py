"""Sessions: recording, lifecycle, flushing, evidence and import."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from recalld_protocol import limits
from recalld_protocol.common import (
    Count,
    FilePath,
    Name,
    Note,
    Notices,
    Overrides,
    Params,
    Positive,
    Query,
    Time,
    Write,
)
from recalld_protocol.entries import Block, Entry, Hit, Role
from recalld_protocol.leases import Lifetime
from recalld_protocol.tags import Tags

Lifecycle = Literal["switch", "fork", "reload", "compact", "tree", "quit"]
SearchMode = Literal["literal", "any", "all", "phrase"]

_FOLLOWED_CHARS = 3000
_REQUEST_CHARS = 600
_CONCLUSION_CHARS = 1500


class Opened(Struct):
    """`token` is that of the shared lease `recalld/session/<session>`."""

    session: str
    token: int


class Open(Write[Opened], kw_only=True):
    """Hold a session while the connection lives or, with `ttl_ms`, for that long from now."""

    method = "session.open"
    session: Name
    cwd: FilePath | None = None
    harness: Name | None = None
    parent: Name | None = None
    ttl_ms: Lifetime | None = None
    overrides: Overrides | None = None

    def outlives_connection(self) -> bool:
        return self.ttl_ms is not None


class Appended(Struct):
    appended: int


class Append(Write[Appended], kw_only=True):
    """Record entries. Those that the session already holds are not counted."""

    method = "session.append"
    stores_text = True
    session: Name
    entries: Annotated[list[Entry], Meta(max_length=limits.APPEND_ENTRIES_MAX)]


class Flushed(Struct):
    """How many sessions and entries were handed to recall, and why any were held back."""

    sessions: int = 0
    entries: int = 0
    blocked: tuple[str, ...] = ()


class Event(Write[Flushed], kw_only=True):
    """Report a lifecycle event, and reply after any flush. `quit` releases the session."""

    method = "session.event"
    session: Name
    event: Lifecycle
    leaf: Name | None = None


class Flush(Write[Flushed], kw_only=True):
    """Flush one session now, or every pending one.

    With `again`, sessions that were flushed under another policy get the present one.
    """

    method = "session.flush"
    session: Name | None = None
    again: bool = False


class Session(Struct, kw_only=True):
    """`title` is its `name`, or else a line from its first request, without any marked text."""

    id: str
    harness: str
    name: str | None
    cwd: str | None
    project: str | None
    branch: str | None
    parent: str | None
    path: str | None
    tags: list[str]
    auto_tags: list[str]
    started_at: Time | None
    updated_at: Time | None
    entries: int
    pending: int
    held: bool
    excluded: bool
    subagent: bool
    extra_context: str | None
    notices: Notices = UNSET
    title: str | None = None


class Update(Write[Session], kw_only=True):
    """Change the given fields. `detach` frees the session from its project's local name.

    `extra_context` is a caveat that goes with all that is recalled from the session. An empty one
    says that none is needed, and null that nobody has said.
    """

    method = "session.update"
    session: Name
    name: Note | None = None
    tags: Tags | None = None
    extra_context: Note | UnsetType | None = UNSET
    excluded: bool | None = None
    detach: bool = False


class Sessions(Struct):
    sessions: list[Session]
    next_offset: int | None


class List(Params[Sessions], kw_only=True):
    """Sessions, the last active first; with `cwd`, those of that project.

    With `subagents` false, their sessions are left out.
    """

    method = "session.list"
    cwd: FilePath | None = None
    harness: Name | None = None
    pending: bool = False
    subagents: bool = True
    limit: Positive = 50
    offset: Count = 0


class StoredEntry(Struct, kw_only=True):
    """`chars` is the size of the entry's text before redaction."""

    id: str
    parent: str | None
    at: Time
    role: Role
    author: str | None
    blocks: list[Block]
    chars: int
    line: int | None
    active: bool
    pending: bool
    handle: str | None = None


def shown_chars(entry: StoredEntry, handle: str) -> int:
    """How much to show of an entry in the exchange of `handle`, so that a model can afford it."""
    if entry.handle == handle:
        return _FOLLOWED_CHARS
    return _REQUEST_CHARS if entry.role == "user" else _CONCLUSION_CHARS


class Transcript(Struct):
    """`earlier` counts the entries before these: it is their `offset` without an `entry`."""

    session: Session
    entries: list[StoredEntry]
    next_offset: int | None
    earlier: int = 0


class Read(Params[Transcript], kw_only=True):
    """A session's entries in the order recorded, starting at `entry` if one is given.

    `entry` may be a handle. With `exchange`, the result is only that entry, between the request
    that led to it and the conclusion; `earlier` then counts the entries before `entry`.
    """

    method = "session.read"
    session: Name
    entry: Name | None = None
    active_only: bool = False
    exchange: bool = False
    limit: Positive = 100
    offset: Count = 0


class Evidence(Struct):
    """If `complete` is false the search ran out of time: no hit does not mean no match."""

    hits: list[Hit]
    next_offset: int | None
    complete: bool


class Search(Params[Evidence], kw_only=True):
    """Search all entries, on all branches, pending ones too. `after` is inclusive.

    With `prefix`, a literal query is sought only where a word begins, which takes no scan.
    """

    method = "session.search"
    query: Query
    mode: SearchMode = "literal"
    session: Name | None = None
    cwd: FilePath | None = None
    harness: Name | None = None
    role: Role | None = None
    after: Time | None = None
    before: Time | None = None
    limit: Positive = 20
    offset: Count = 0
    timeout_ms: Annotated[int, Meta(ge=0, le=limits.SCAN_MS_MAX)] = 20_000
    prefix: bool = False


class Problem(Struct):
    """A file, or with `line` a line of it, that could not be recorded."""

    path: str
    line: int | None
    cause: str


class Imported(Struct, kw_only=True):
    """`entries`, and the `memories` of an export or of notes, are new to the store.

    `problems` lists the first hundred.
    """

    files: int = 0
    bytes_read: int = 0
    entries: int = 0
    memories: int = 0
    known_entries: int = 0
    unretained_entries: int = 0
    unknown_lines: int = 0
    broken_lines: int = 0
    unfinished_lines: int = 0
    skipped_files: int = 0
    failed_files: int = 0
    problems: list[Problem] = []


class Import(Write[Imported], kw_only=True):
    """Record and flush transcripts (files or folders), and reply when they are searchable.

    Only new bytes are read, unless `again`. Either way no entry is stored twice.
    A file may also be what `export` wrote, or notes in Markdown. Of a folder's Markdown, only a
    harness's own notes are taken.
    """

    method = "session.import"
    stores_text = True
    paths: Annotated[list[FilePath], Meta(min_length=1, max_length=limits.IMPORT_PATHS_MAX)]
    progress: bool = False
    again: bool = False

    def waits(self) -> bool:
        return True


class ImportProgress(Struct):
    """The notification `progress`. `request` is the id of the `session.import` request."""

    request: int | str
    done_bytes: int
    total_bytes: int
