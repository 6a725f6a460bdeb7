"""Memories: facts, rules and pins."""

from typing import Annotated, Literal, TypeVar

from msgspec import UNSET, Meta, Struct, UnsetType

from recalld_protocol import limits
from recalld_protocol.common import (
    Choices,
    Classification,
    Count,
    FilePath,
    Name,
    Note,
    Notices,
    Params,
    Positive,
    Query,
    Time,
    Write,
)
from recalld_protocol.tags import FilterTags, Match, TagGroups, Tags

R = TypeVar("R")

Kind = Literal["fact", "rule", "pin"]
Scope = Literal["global", "project", "session", "branch"]
Status = Literal["active", "superseded", "invalid", "expired", "deleted"]
SearchMode = Literal["any", "all", "phrase", "literal", "browse"]
Content = Annotated[str, Meta(max_length=limits.MEMORY_CHARS_MAX)]
Priority = Annotated[int, Meta(ge=0, le=100)]

SCOPE_MEANINGS = {
    "global": "every project",
    "project": "one project",
    "session": "one session",
    "branch": "one branch of a session",
}
DEFAULT_PRIORITY = 50
ARCHIVE_TAG = "hot-archive"


class Memory(Struct, kw_only=True, frozen=True):
    """One revision of a memory. `session` and `entry` say where it was written.

    If its project has a local name, `folder` is the id that the project has without it.
    It has an `author` if a teammate shared it.
    `notices` come only in the reply to a change, and say what else that did.
    """

    id: str
    revision: int
    content: str
    created_at: Time
    updated_at: Time
    kind: Kind = "fact"
    status: Status = "active"
    scope: Scope = "global"
    project: str | None = None
    folder: str | None = None
    session: str | None = None
    entry: str | None = None
    tags: tuple[str, ...] = ()
    auto_tags: tuple[str, ...] = ()
    priority: int = DEFAULT_PRIORITY
    key: str | None = None
    source: str | None = None
    classification: Classification = "normal"
    reason: str | None = None
    superseded_by: str | None = None
    author: str | None = None
    notices: Notices = UNSET


class Added(Struct):
    """`created` is false if the same memory existed. `displaced` lists rules that became facts.

    `scope` is where it holds. It is `revised` if the one that existed took on tags, a key or a
    stricter classification.
    """

    id: str
    revision: int
    created: bool
    displaced: tuple[str, ...] = ()
    notices: Notices = UNSET
    scope: Scope | None = None
    revised: bool | UnsetType = UNSET


class Add(Write[Added], kw_only=True):
    """Save a memory, by default a fact. Errors `conflict`, `rules_full`.

    The memory that it `supersedes` is retired, and passes on its kind, scope, key and tags.
    It must be at `supersedes_revision`, if that is given.
    """

    method = "memory.add"
    stores_text = True
    content: Content
    kind: Kind | None = None
    tags: Tags = []
    priority: Priority | None = None
    scope: Scope | None = None
    session: Name | None = None
    entry: Name | None = None
    cwd: FilePath | None = None
    key: Name | None = None
    source: Note | None = None
    classification: Classification = "normal"
    supersedes: Name | None = None
    supersedes_revision: Count | None = None
    reason: Note | None = None
    at: Time | None = None


class Get(Params[Memory], kw_only=True):
    """A memory as it is now, or at `revision`. Error `not_found`, also once it is deleted."""

    method = "memory.get"
    id: Name
    revision: Positive | None = None


class Change(Write[R], kw_only=True):
    id: Name
    expected_revision: Count | None = None
    expected_content: Content | None = None
    reason: Note | None = None
    at: Time | None = None


class Edit(Change[Memory], kw_only=True):
    """Change the given fields. Error `conflict`, whose `data.current` is the memory now."""

    method = "memory.edit"
    stores_text = True
    content: Content | None = None
    kind: Kind | None = None
    tags: Tags | None = None
    priority: Priority | None = None
    scope: Scope | None = None
    session: Name | None = None
    cwd: FilePath | None = None
    key: Name | UnsetType | None = UNSET
    source: Note | UnsetType | None = UNSET
    classification: Classification | None = None


class Delete(Change[Memory]):
    """Hide a memory from every search. Its history stays, and `memory.undo` restores it."""

    method = "memory.delete"


class Invalidate(Change[Memory]):
    """Mark a memory as never having been true."""

    method = "memory.invalidate"


class Expire(Change[Memory]):
    """Mark a memory as no longer true."""

    method = "memory.expire"


class Supersede(Change[Memory], kw_only=True):
    """Mark a memory as replaced by the existing memory `by`."""

    method = "memory.supersede"
    by: Name


class Undo(Change[Memory], kw_only=True):
    """Restore `revision` (default: the one before the last) as a new revision.

    The classification is not lowered. Rules that the undone changes displaced come back if they
    fit, and a memory that was saved to replace this one is retired.
    """

    method = "memory.undo"
    revision: Positive | None = None


class Revisions(Struct):
    revisions: list[Memory]
    next_offset: int | None


class History(Params[Revisions], kw_only=True):
    """The revisions of a memory, oldest first."""

    method = "memory.history"
    id: Name
    limit: Positive = 100
    offset: Count = 0


class Found(Struct):
    hits: list[Memory]
    next_offset: int | None


class Search(Params[Found], kw_only=True):
    """Find memories by their words. An empty query browses, newest first.

    `after` (inclusive) and `before` bound when they last changed.
    """

    method = "memory.search"
    query: Query = ""
    mode: SearchMode = "any"
    tags: FilterTags | None = None
    tags_match: Match = "all_strict"
    tag_groups: TagGroups = []
    kinds: Choices[Kind] | None = None
    statuses: Choices[Status] | None = None
    session: Name | None = None
    cwd: FilePath | None = None
    as_of: Time | None = None
    after: Time | None = None
    before: Time | None = None
    limit: Positive = 20
    offset: Count = 0


class InForce(Struct):
    """`warnings` says so if MEMORY.md could not be read: an edit to it is then not in force."""

    rules: list[Memory]
    pins: list[Memory]
    rules_chars: int
    max_rules_chars: int
    warnings: list[str] = []


class Standing(Params[InForce], kw_only=True):
    """The rules and pins for a session or folder (else the global ones), highest priority first."""

    method = "memory.standing"
    session: Name | None = None
    cwd: FilePath | None = None
