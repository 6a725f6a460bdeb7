"""Where arriving entries go in a session's tree. Pure."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from recalld.core.store import sql
from recalld.features.sessions import content
from recalld.features.sessions.events import Appended, Described, EntryContent, Placed
from recalld_protocol.entries import ToolCall, ToolResult


class Arrival(Struct, frozen=True):
    """An entry, or without `content` a line that only links its children to its parent.

    `identity` replaces the id and time that identify it, where a harness does not keep those.
    `formerly` is the identity it had before its harness rewrote the file. `follows` is that
    of the entry which words without a record of their own came with, and whose fate they share.
    The versions of a `revisable` entry arrive with one identity.
    """

    id: str
    parent: str | UnsetType | None = UNSET
    content: EntryContent | None = None
    line: int | None = None
    identity: str | None = None
    formerly: str | None = None
    follows: str | None = None
    revisable: bool = False


@dataclass(frozen=True)
class Member:
    key: str
    at: int
    line: int | None
    active: bool


class Tree(Protocol):
    """What a session already holds."""

    def leaf(self) -> str | None: ...
    def named(self, id: str) -> Member | UnsetType | None:
        """None for an id that stands before the first entry, and UNSET for an unknown one."""

    def member(self, key: str) -> Member | None: ...
    def stored(self, keys: Iterable[str]) -> set[str]:
        """Those that any session holds."""

    def known(self, ids: Iterable[str]) -> set[str]:
        """Those for which `named` has an answer."""

    def recent_calls(self) -> Mapping[str, ToolCall]: ...


def identity_of(id: str, at: datetime) -> str:
    return f"{id}\0{sql.micros(at)}"


def key_of(about: Described, arrival: Arrival) -> str:
    """The entry's identity in the store. A mere link has none."""
    if not arrival.content:
        return ""
    return _key(about, arrival.identity or identity_of(arrival.id, arrival.content.at))


def all_keys_of(about: Described, arrival: Arrival) -> set[str]:
    """Also those from before its harness rewrote the file, or was known, and of what it follows."""
    same = [
        arrival,
        *(replace(arrival, identity=i) for i in (arrival.formerly, arrival.follows) if i),
    ]
    return {key_of(each, one) for each in (about, Described(session="")) for one in same}


def place(about: Described, tree: Tree, arrivals: Sequence[Arrival]) -> Appended | None:
    """None if the session knows all of it."""
    keys = [key_of(about, arrival) for arrival in arrivals]
    former = [_key(about, each.formerly) if each.formerly else "" for each in arrivals]
    # Most arrivals are new, and two questions for all cost far less than four for each.
    placing = _Placing(
        about, tree, tree.stored(keys + former), tree.known(each.id for each in arrivals)
    )
    for arrival, key, former_key in zip(arrivals, keys, former, strict=True):
        placing.add(arrival, key, former_key)
    return placing.event()


class _Placing:
    def __init__(self, about: Described, tree: Tree, stored: set[str], known: set[str]) -> None:
        self._about = about
        self._tree = tree
        self._stored = stored
        self._known = known
        self._entries: dict[str, Placed] = {}
        self._aliases: dict[str, str | None] = {}
        self._lines: dict[str, int] = {}
        self._keys: dict[str, str | None] = {}
        self._calls: dict[str, ToolCall] = {}
        self._leaf = self._first_leaf = tree.leaf()

    def add(self, arrival: Arrival, key: str, former_key: str) -> None:
        if arrival.content:
            self._add_entry(arrival, arrival.content, key, former_key)
        elif arrival.parent == arrival.id and not self._is_unknown(arrival):
            self._leaf = self._parent(arrival) or self._leaf
        elif self._is_unknown(arrival):
            parent = self._parent(arrival)
            self._keys[arrival.id] = self._aliases[arrival.id] = parent
            self._leaf = parent or self._leaf

    def event(self) -> Appended | None:
        if not (self._entries or self._aliases or self._lines) and self._leaf == self._first_leaf:
            return None
        return Appended(
            session=self._about.session,
            entries=list(self._entries.values()),
            aliases=self._aliases,
            lines=self._lines,
            leaf=self._leaf,
        )

    def _add_entry(self, arrival: Arrival, entry: EntryContent, key: str, former_key: str) -> None:
        self._calls.update((b.id, b) for b in entry.blocks if isinstance(b, ToolCall))
        if key in self._entries:
            return
        if held := self._held(arrival, entry, (former_key, key)):
            self._meet_again(arrival, held)
            return
        self._entries[key] = Placed(
            key=key,
            id=arrival.id,
            parent=self._parent(arrival),
            line=arrival.line,
            content=None if key in self._stored else self._with_tool_names(entry),
        )
        self._aliases.pop(arrival.id, None)
        self._leaf = self._keys[arrival.id] = key

    def _held(self, arrival: Arrival, entry: EntryContent, keys: Iterable[str]) -> Member | None:
        # An id and time that match suffice: the session may not have known its harness at first.
        namesake = arrival.id in self._known and self._tree.named(arrival.id)
        if isinstance(namesake, Member) and namesake.at == sql.micros(entry.at):
            return namesake
        for key in keys:
            if key in self._stored and (member := self._tree.member(key)):
                return member
        return None

    def _meet_again(self, arrival: Arrival, held: Member) -> None:
        if self._is_unknown(arrival):
            self._aliases[arrival.id] = held.key
        self._keys[arrival.id] = held.key
        if arrival.line is None:
            return
        if arrival.line != held.line:
            self._lines[held.key] = arrival.line
        # A transcript decides the branch, except that it may lag behind a live agent.
        if not held.active or self._leaf != self._first_leaf:
            self._leaf = held.key

    def _parent(self, arrival: Arrival) -> str | None:
        if arrival.parent is None:
            return None
        key = UNSET if arrival.parent is UNSET else self._resolve(arrival.parent)
        # A parent that was never recorded must not cut the entry off from its history.
        return self._leaf if key is UNSET else key

    def _is_unknown(self, arrival: Arrival) -> bool:
        return arrival.id not in self._keys and arrival.id not in self._known

    def _resolve(self, id: str) -> str | UnsetType | None:
        if id in self._keys:
            return self._keys[id]
        found = self._tree.named(id)
        return found.key if isinstance(found, Member) else found

    def _with_tool_names(self, entry: EntryContent) -> EntryContent:
        results = (block for block in entry.blocks if isinstance(block, ToolResult))
        if any(result.call_id not in self._calls for result in results):
            self._calls = {**self._tree.recent_calls(), **self._calls}
        return content.with_tool_names(entry, self._calls)


def _key(about: Described, identity: str) -> str:
    return hashlib.sha256(f"{about.harness}\0{identity}".encode()).hexdigest()[:24]
