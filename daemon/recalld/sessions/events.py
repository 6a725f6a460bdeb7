from datetime import datetime
from typing import Any

from msgspec import Struct

from recalld.retention.rules import EVERYTHING, Policy
from recalld.store.events import Event
from recalld_protocol.entries import Block, Role

UNKNOWN_HARNESS = "unknown"


class Described(Event, tag="session.described", kw_only=True):
    """All that is known about a session but its entries. Each such event replaces the last.

    `folder` is the project of the session's folder, which lies at `root` in the repository at
    `main`. A `local_name` from the project's own settings overrides it, unless `detached`.
    """

    session: str
    harness: str = UNKNOWN_HARNESS
    cwd: str | None = None
    root: str | None = None
    main: str | None = None
    folder: str | None = None
    folder_name: str | None = None
    local_name: str | None = None
    detached: bool = False
    branch: str | None = None
    parent: str | None = None
    subagent: bool = False
    name: str | None = None
    path: str | None = None
    tags: tuple[str, ...] = ()
    constant_tags: tuple[str, ...] = ()
    extra_context: str | None = None
    excluded: bool = False
    retained: bool | None = None
    overrides: dict[str, str] = {}


class Recorded(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """An entry's content. `chars` is the size of its text before anything was taken out."""

    at: datetime
    role: Role
    author: str | None = None
    blocks: list[Block]
    chars: int


class Placed(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """An entry's place in one session. `content` is absent if another session brought it.

    `key` is the entry's identity in the store, and `id` what the harness calls it.
    """

    key: str
    id: str
    parent: str | None = None
    line: int | None = None
    content: Recorded | None = None


class Appended(Event, tag="session.appended", kw_only=True):
    """`aliases` are further ids for entries: those of lines that hold no message, for one.

    `lines` places entries that the session already held in its transcript.
    """

    session: str
    entries: list[Placed] = []
    aliases: dict[str, str | None] = {}
    lines: dict[str, int] = {}
    leaf: str | None = None


class Moved(Event, tag="session.moved", kw_only=True):
    """The active branch now ends at the entry with this key."""

    session: str
    leaf: str


class Compacted(Event, tag="session.compacted", kw_only=True):
    """The harness no longer shows its model the entries so far."""

    session: str


class Flushed(Event, tag="session.flushed", kw_only=True):
    """The entries recorded up to the one with this key are open to recall, as `policy` allows."""

    session: str
    through: str
    trigger: str
    policy: Policy = EVERYTHING


class Withheld(Event, tag="session.withheld", kw_only=True):
    """Retention kept out the entries with these keys. Unless `final`, a backfill may store them."""

    session: str
    keys: list[str]
    final: bool = False


class Released(Event, tag="session.released", kw_only=True):
    """What was withheld since the session's last stored entry may be stored after all."""

    session: str


class Followed(Event, tag="session.followed", kw_only=True):
    """The session's agent named this transcript: its own, or that of a `subagent`."""

    session: str
    path: str
    subagent: bool = False


class SourceRead(Event, tag="session.source_read", kw_only=True):
    """How far a transcript has been read. `check` tells whether it was rewritten since.

    `missed` counts the lines that could not be understood since the last entry.
    """

    path: str
    session: str
    format: str
    offset: int
    lines: int
    check: int
    missed: int = 0
    state: dict[str, Any] = {}
