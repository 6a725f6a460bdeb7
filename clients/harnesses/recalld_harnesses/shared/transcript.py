"""What a harness provides to have its sessions read, however it stores them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from msgspec import UNSET, DecodeError, Struct, UnsetType

from recalld_protocol import limits
from recalld_protocol.entries import Entry
from recalld_protocol.errors import Refusal
from recalld_protocol.sessions import Problem

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class NotATranscript(Exception):
    pass


class Message(Struct, frozen=True):
    """An entry is identified by its id and time, or else by `identity`.

    `formerly` is the identity that it had before its harness rewrote the file. `follows` is the
    id and time of the entry that words without a record of their own came with or after. What
    keeps that entry out of the store keeps them out too. The versions of a `revisable` message
    share its `identity`, and differ in their ids.
    """

    entry: Entry
    identity: str | None = None
    formerly: str | None = None
    follows: tuple[str, datetime] | None = None
    revisable: bool = False


class Link(Struct, frozen=True):
    """A part of the tree that holds nothing to remember. The active branch moves to it.

    One that is its own parent names a message, and moves the branch back to that.
    """

    id: str
    parent: str | UnsetType | None = UNSET


class Record(Struct, frozen=True):
    """One unit of a transcript. `cwd` is where the session was at work, if that is known."""

    items: list[Message | Link]
    line: int | None = None
    cwd: str | None = None


@dataclass
class Header:
    """What is known of the session so far. `cwd` is where it began.

    `about` may have `name`, `branch`, `parent` and `subagent`. `remote` is the URL of the
    repository's origin. It may hold a password, and is never stored.
    """

    session: str | None = None
    cwd: str | None = None
    about: dict[str, Any] = field(default_factory=dict)
    remote: str | None = None


@dataclass(frozen=True)
class Cursor:
    """Where a later reading goes on. It is logged, so it holds no text.

    `offset` is the share of the file's bytes that has been read. The harness alone gives meaning
    to `lines`, `check` and `state`.
    """

    session: str
    offset: int
    lines: int = 0
    check: int = 0
    state: dict[str, Any] = field(default_factory=dict)


@dataclass
class Batch:
    """`cursor` is None while nothing has named the session. `size` counts the bytes read.

    It is `unfinished` if it stops before something that is still being written.
    """

    header: Header = field(default_factory=Header)
    records: list[Record] = field(default_factory=list)
    unknown: list[Problem] = field(default_factory=list)
    broken: list[Problem] = field(default_factory=list)
    size: int = 0
    unfinished: bool = False
    last: bool = True
    cursor: Cursor | None = None


@dataclass(frozen=True)
class Ancestor:
    """A file that a fork has copied from. `elsewhere` is its header, if it had another folder."""

    path: str
    elsewhere: Header | None


class Transcripts(ABC):
    """Files are only read, and never locked. All of it may block."""

    # How the names of its files end.
    suffixes: tuple[str, ...]
    # Raise it when the same file gives other entries. What earlier ones read is then corrected.
    edition = 0

    def may_be_named(self, path: str) -> bool:
        """Whether an import that meets this file in a folder should open it."""
        return path.endswith(self.suffixes)

    def recognises(self, path: str) -> bool:
        """Whether this file is one session of the harness."""
        return False

    def is_store(self, file: str) -> bool:
        """Whether this file holds many of its sessions. `stores` says how their paths are made."""
        return False

    def sessions(self, file: str) -> list[str]:
        """The keys of a store's sessions, parents first. Raises OSError or NotATranscript."""
        return []

    @abstractmethod
    def continues(self, path: str, cursor: Cursor) -> bool:
        """Whether the cursor still fits the file. If not, the file is read from its start."""

    @abstractmethod
    def read(
        self, path: str, cursor: Cursor | None, budget: Callable[[], int]
    ) -> Generator[Batch, None, None]:
        """What is new, in batches of about `budget()` bytes, up to one that is `last`.

        A message may be given again, and is stored once. Raises OSError or NotATranscript.
        """

    def subagents(self, path: str) -> list[str]:
        """The transcripts of a session's subagents, which no hook may have named.

        One that shares its parent's file has the path `FILE/KEY`.
        """
        return []

    def ancestors(self, path: str) -> list[Ancestor]:
        """What a fork has copied from, oldest first. Empty for another harness's file."""
        return []


def moment(timestamp: datetime | None) -> datetime:
    if timestamp is None:
        raise ValueError("it has no timestamp")
    return timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)


def why_broken(error: Exception) -> str:
    if isinstance(error, RecursionError | Refusal):
        return f"it is nested more than {limits.NESTING_DEPTH_MAX} levels deep"
    return "it is not valid JSON" if isinstance(error, DecodeError) else str(error)
