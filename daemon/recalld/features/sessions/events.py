from datetime import datetime
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from recalld.core.store.erasure import BLANK, Erasure
from recalld.core.store.events import Event
from recalld.features.sessions.erasable import ALTERED_SESSIONS, ENTRIES, SESSIONS, kept_for_shell
from recalld.features.sessions.filters import EVERYTHING, Policy
from recalld.features.tombstones.targets import target_of
from recalld_protocol.entries import Block, Role, Text

UNKNOWN_HARNESS = "unknown"
# Of what a teammate has shared of a session.
TEAM_HARNESS = "team"
BLANK_BLOCKS: list[Block] = [Text(text=BLANK)]
_PLACE = ("cwd", "root", "main", "folder", "folder_name", "local_name", "home")


class Visit(Struct, frozen=True):
    """A project that a session has moved into, with the folders that may hold its settings."""

    project: str
    root: str
    main: str


class Home(Struct, frozen=True):
    """The project that a session's own was merged into."""

    project: str
    name: str


class Described(Event, tag="session.described", kw_only=True):
    """All that is known about a session but its entries. Each such event replaces the last.

    `folder` is the project of the session's folder, which lies at `root` in the repository at
    `main`. A `local_name` from the project's own settings overrides it, unless `detached`.
    A session stays in its first project. While it is `visiting` another, that one's retention
    applies too. It is also found from the projects that it has `visited`.
    One that came from another `machine` has that one's paths, which are never opened here.
    One with an `author` is what a teammate shared of a session: requests and conclusions.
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
    # Whether the transcript itself says that it is retained, in another tool's note.
    marked: bool | None = None
    overrides: dict[str, str] = {}
    visiting: Visit | None = None
    visited: tuple[Visit, ...] = ()
    home: Home | None = None
    machine: str | None = None
    author: str | None = None

    def blanked(self) -> Self:
        return replace(self, name=None, branch=None, tags=(), extra_context=None)

    def _unplaced(self) -> Self:
        return replace(self, visited=(), constant_tags=(), **dict.fromkeys(_PLACE))

    def place(self) -> tuple[object, ...]:
        """All that names a folder or a project."""
        return (self.visited, self.constant_tags, *(getattr(self, name) for name in _PLACE))

    def erased(self, erasure: Erasure) -> Self | None:
        if self.session in erasure[SESSIONS]:
            shell = replace(self, name=None, tags=(), extra_context=None)
            return kept_for_shell(erasure, self.session, shell)
        if self.session in target_of(erasure).blanked:
            foreign = self.machine and self.session in target_of(erasure).unplaced
            return self._unplaced().blanked() if foreign else self.blanked()
        # Its name may have been made from the entries that it loses.
        lessened = self.session in erasure[ALTERED_SESSIONS] and not erasure.text
        return replace(self, name=None) if lessened else self


class EntryContent(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """An entry's content. `chars` is the size of its text before anything was taken out.

    In UTF-8 that text had `extra_bytes` more bytes than characters, and so more tokens.
    """

    at: datetime
    role: Role
    author: str | None = None
    blocks: list[Block]
    chars: int
    extra_bytes: int = 0

    def blanked(self) -> Self:
        return replace(self, author=None, blocks=BLANK_BLOCKS)


class Placed(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """An entry's place in one session. `content` is absent if another session brought it.

    `key` is the entry's identity in the store, and `id` what the harness calls it.
    """

    key: str
    id: str
    parent: str | None = None
    line: int | None = None
    content: EntryContent | None = None

    def blanked(self) -> Self:
        return replace(self, content=self.content and self.content.blanked())


class _Gaps:
    """Mends the sessions' trees, as a purge takes entries out of them in the order recorded."""

    def __init__(self) -> None:
        self.last: dict[str, str] = {}
        self._ancestors: dict[tuple[str, str | None], str | None] = {}
        self._bequests: dict[str, EntryContent] = {}
        self._holders: dict[str, str] = {}

    def keep_for_heirs(self, entries: list[Placed], erasure: Erasure) -> None:
        """An entry that stays may have been brought by a session that goes."""
        for placed in entries:
            if placed.content and placed.key not in erasure[ENTRIES]:
                self._bequests[placed.key] = placed.content

    def pass_on(self, rewritten: list["Rewritten"]) -> tuple[str | None, list["Rewritten"]]:
        """A session that goes may have corrected entries that stay: their heir, and those."""
        self._bequests |= {e.key: e.content for e in rewritten if e.key in self._bequests}
        held = [each for each in rewritten if each.key in self._holders]
        return self._holders[held[0].key] if held else None, held

    def close(self, session: str, entries: list[Placed], erasure: Erasure) -> list[Placed]:
        kept = []
        for placed in entries:
            parent = self.nearest(session, placed.parent)
            if placed.key in erasure[ENTRIES]:
                self._ancestors[session, placed.key] = parent
            else:
                content = placed.content or self._bequests.pop(placed.key, None)
                left = replace(placed, parent=parent, content=content)
                kept.append(left.blanked() if left.key in target_of(erasure).blanked else left)
                self.last[session] = placed.key
                self._holders.setdefault(placed.key, session)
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

    def erased(self, erasure: Erasure) -> Self | None:
        gaps = erasure.notes(_Gaps)
        if self.session in erasure[SESSIONS]:
            gaps.keep_for_heirs(self.entries, erasure)
            return None
        entries = gaps.close(self.session, self.entries, erasure)
        aliases = {id: gaps.nearest(self.session, key) for id, key in self.aliases.items()}
        lines = {key: line for key, line in self.lines.items() if key not in erasure[ENTRIES]}
        leaf = self.leaf and gaps.leaf(self.session, self.leaf)
        return replace(self, entries=entries, aliases=aliases, lines=lines, leaf=leaf)


class Rewritten(Struct, kw_only=True, frozen=True):
    key: str
    content: EntryContent


class Corrected(Event, tag="session.corrected", kw_only=True):
    """What a later reading of its transcript found to be otherwise than it was recorded.

    Each `inserted` entry comes right after its parent. `parents` has new ones for stored entries.
    """

    session: str
    inserted: list[Placed] = []
    rewritten: list[Rewritten] = []
    parents: dict[str, str] = {}

    identities = frozenset({"key", "parents"})

    def erased(self, erasure: Erasure) -> Self | None:
        gaps, blanked = erasure.notes(_Gaps), target_of(erasure).blanked
        unblanked = [each for each in self.rewritten if each.key not in blanked]
        if self.session in erasure[SESSIONS]:
            gaps.keep_for_heirs(self.inserted, erasure)
            heir, held = gaps.pass_on(unblanked)
            return type(self)(session=heir, rewritten=held) if heir else None
        last = gaps.last.get(self.session)
        inserted = gaps.close(self.session, self.inserted, erasure)
        if last:
            gaps.last[self.session] = last
        parents = {
            key: nearest
            for key, parent in self.parents.items()
            if key not in erasure[ENTRIES] and (nearest := gaps.nearest(self.session, parent))
        }
        rewritten = [each for each in unblanked if each.key not in erasure[ENTRIES]]
        return replace(self, inserted=inserted, rewritten=rewritten, parents=parents)


class Moved(Event, tag="session.moved", kw_only=True):
    """The active branch now ends at the entry with this key."""

    session: str
    leaf: str

    identities = frozenset({"leaf"})

    def erased(self, erasure: Erasure) -> Self | None:
        leaf = erasure.notes(_Gaps).leaf(self.session, self.leaf)
        return None if self.session in erasure[SESSIONS] or not leaf else replace(self, leaf=leaf)


class Compacted(Event, tag="session.compacted", kw_only=True):
    """The harness no longer shows its model the entries so far."""

    session: str

    def erased(self, erasure: Erasure) -> Self | None:
        return None if self.session in erasure[SESSIONS] else self


class Flushed(Event, tag="session.flushed", kw_only=True):
    """The entries recorded up to the one with this key are open to recall, as `policy` allows."""

    session: str
    through: str
    trigger: str
    policy: Policy = EVERYTHING

    identities = frozenset({"through", "trigger", "policy"})

    def erased(self, erasure: Erasure) -> Self | None:
        last = erasure.notes(_Gaps).last.get(self.session)
        through = last if self.through in erasure[ENTRIES] else self.through
        return (
            None
            if self.session in erasure[SESSIONS] or not through
            else replace(self, through=through)
        )
