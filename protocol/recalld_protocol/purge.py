"""Erasure."""

from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

from recalld_protocol import limits
from recalld_protocol.common import FilePath, Name, Time, Write

TEXT_CHARS_MIN = 3


class Secret(Struct, kw_only=True):
    """A stored secret, `shown` masked as it first stands in that `memory` or `session`."""

    shown: str
    times: int = 0
    memory: str | None = None
    session: str | None = None


class Affected(Struct, kw_only=True):
    """The ids of what goes whole, and of what stays but loses entries or the text.

    Each list has at most the first hundred.
    """

    memories: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    altered_memories: tuple[str, ...] = ()
    altered_sessions: tuple[str, ...] = ()


class Purged(Struct, kw_only=True):
    """What was erased, or in a preview would be. `unreachable` names copies that remain.

    `removed_files` had been set aside in the store. `remaining` are the store's files in which
    the closing check still found it. A purge of `secrets` lists them.
    The counts include what is only altered. `extent` is a digest of all that is `affected`.
    """

    memories: int = 0
    sessions: int = 0
    entries: int = 0
    removed_files: tuple[str, ...] = ()
    remaining: tuple[str, ...] = ()
    unreachable: tuple[str, ...] = ()
    secrets: tuple[Secret, ...] | UnsetType = UNSET
    affected: Affected | UnsetType = UNSET
    extent: str | UnsetType = UNSET


class Purge(Write[Purged], kw_only=True):
    """Erase exactly one of these, and reply when the bytes are gone.

    `project` is any folder of it. `text` is taken out wherever it occurs, in any case.
    `secrets` stands for all stored text that would be redacted if it were written today.
    With a preview's `extent` as `expected`, it erases no more than that named: error `conflict`.
    """

    method = "purge"
    memory: Name | None = None
    session: Name | None = None
    project: FilePath | None = None
    before: Time | None = None
    text: (
        Annotated[str, Meta(min_length=TEXT_CHARS_MIN, max_length=limits.QUERY_CHARS_MAX)] | None
    ) = None
    preview: bool = False
    secrets: bool = False
    expected: Name | None = None

    def waits(self) -> bool:
        return True
