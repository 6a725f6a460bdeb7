from datetime import datetime
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace

from recalld.retention.policy import EVERYTHING, Policy
from recalld.store.doom import Doom
from recalld.store.events import Event
from recalld_protocol.entries import Block, Role

UNKNOWN_HARNESS = "unknown"


class Visit(Struct, frozen=True):
    """A project that a session has moved into, with the folders that may hold its settings."""

    project: str
    root: str
    main: str


class Described(Event, tag="session.described", kw_only=True):
    """All that is known about a session but its entries. Each such event replaces the last.

    `folder` is the project of the session's folder, which lies at `root` in the repository at
    `main`. A `local_name` from the project's own settings overrides it, unless `detached`.
    A session stays in its first project. While it is `visiting` another, that one's retention
    applies too.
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
    # Whether the transcript itself says that it is retained, as epimetheus has it do.
    marked: bool | None = None
    overrides: dict[str, str] = {}
    visiting: Visit | None = None

    def erased(self, doom: Doom) -> Self | None:
        if doom.vanishes(self.session):
            return None
        if self.session in doom.sessions:
            return replace(self, name=None, tags=(), extra_context=None)
        # Its name may have been made from the entries that it loses.
        lessened = self.session in doom.altered_sessions and not doom.text
        return replace(self, name=None) if lessened else self


class Recorded(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """An entry's content. `chars` is the size of its text before anything was taken out.

    In UTF-8 that text had `extra_bytes` more bytes than characters, and so more tokens.
    """

    at: datetime
    role: Role
    author: str | None = None
    blocks: list[Block]
    chars: int
    extra_bytes: int = 0


class Placed(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """An entry's place in one session. `content` is absent if another session brought it.

    `key` is the entry's identity in the store, and `id` what the harness calls it.
    """

    key: str
    id: str
    parent: str | None = None
    line: int | None = None
    content: Recorded | None = None


class _Gaps:
    """Mends the sessions' trees, as a purge takes entries out of them in the order recorded."""

    def __init__(self) -> None:
        self.last: dict[str, str] = {}
        self._ancestors: dict[tuple[str, str | None], str | None] = {}
        self._bequests: dict[str, Recorded] = {}

    def keep_for_heirs(self, entries: list[Placed], doom: Doom) -> None:
        """An entry that stays may have been brought by a session that goes."""
        for placed in entries:
            if placed.content and placed.key not in doom.entries:
                self._bequests[placed.key] = placed.content

    def close(self, session: str, entries: list[Placed], doom: Doom) -> list[Placed]:
        kept = []
        for placed in entries:
            parent = self.nearest(session, placed.parent)
            if placed.key in doom.entries:
                self._ancestors[session, placed.key] = parent
            else:
                content = placed.content or self._bequests.pop(placed.key, None)
                kept.append(replace(placed, parent=parent, content=content))
                self.last[session] = placed.key
        return kept

    def nearest(self, session: str, key: str | None) -> str | None:
        """The entry itself, or its nearest ancestor that stays."""
        return self._ancestors.get((session, key), key)

    def leaf(self, session: str, key: str) -> str | None:
        return self.nearest(session, key) or self.last.get(session)


class Appended(Event, tag="session.appended", kw_only=True):
    """`aliases` are further ids for entries: those of lines that hold no message, for one.

    `lines` places entries that the session already held in its transcript.
    """

    session: str
    entries: list[Placed] = []
    aliases: dict[str, str | None] = {}
    lines: dict[str, int] = {}
    leaf: str | None = None

    identities = frozenset({"key", "aliases", "lines", "leaf"})

    def erased(self, doom: Doom) -> Self | None:
        gaps = doom.notes(_Gaps)
        if self.session in doom.sessions:
            gaps.keep_for_heirs(self.entries, doom)
            return None
        entries = gaps.close(self.session, self.entries, doom)
        aliases = {id: gaps.nearest(self.session, key) for id, key in self.aliases.items()}
        lines = {key: line for key, line in self.lines.items() if key not in doom.entries}
        leaf = self.leaf and gaps.leaf(self.session, self.leaf)
        return replace(self, entries=entries, aliases=aliases, lines=lines, leaf=leaf)


class Moved(Event, tag="session.moved", kw_only=True):
    """The active branch now ends at the entry with this key."""

    session: str
    leaf: str

    identities = frozenset({"leaf"})

    def erased(self, doom: Doom) -> Self | None:
        leaf = doom.notes(_Gaps).leaf(self.session, self.leaf)
        return None if self.session in doom.sessions or not leaf else replace(self, leaf=leaf)


class Compacted(Event, tag="session.compacted", kw_only=True):
    """The harness no longer shows its model the entries so far."""

    session: str

    def erased(self, doom: Doom) -> Self | None:
        return None if self.session in doom.sessions else self


class Flushed(Event, tag="session.flushed", kw_only=True):
    """The entries recorded up to the one with this key are open to recall, as `policy` allows."""

    session: str
    through: str
    trigger: str
    policy: Policy = EVERYTHING

    identities = frozenset({"through", "trigger", "policy"})

    def erased(self, doom: Doom) -> Self | None:
        last = doom.notes(_Gaps).last.get(self.session)
        through = last if self.through in doom.entries else self.through
        return (
            None if self.session in doom.sessions or not through else replace(self, through=through)
        )


class Withheld(Event, tag="session.withheld", kw_only=True):
    """Retention kept out the entries with these keys. Unless `final`, a backfill may store them."""

    session: str
    keys: list[str]
    final: bool = False

    identities = frozenset({"keys"})

    def erased(self, doom: Doom) -> Self | None:
        return None if self.session in doom.sessions else self


class Released(Event, tag="session.released", kw_only=True):
    """What was withheld since the session's last stored entry may be stored after all."""

    session: str

    def erased(self, doom: Doom) -> Self | None:
        return None if self.session in doom.sessions else self


class Followed(Event, tag="session.followed", kw_only=True):
    """The session's agent named this transcript: its own, or that of a `subagent`."""

    session: str
    path: str
    subagent: bool = False

    def erased(self, doom: Doom) -> Self | None:
        return None if doom.vanishes(self.session) else self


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

    identities = frozenset({"format", "state"})

    def erased(self, doom: Doom) -> Self | None:
        return None if doom.vanishes(self.session) else self
