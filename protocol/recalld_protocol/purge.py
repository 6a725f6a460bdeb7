"""Erasure."""

from typing import Annotated

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import FilePath, Name, Time, Write


class Purged(Struct, kw_only=True):
    """What was erased, or in a preview would be. `unreachable` names copies that remain."""

    memories: int = 0
    sessions: int = 0
    entries: int = 0
    unreachable: tuple[str, ...] = ()


class Purge(Write[Purged], kw_only=True):
    """Erase exactly one of these, and reply when the bytes are gone.

    `project` is any folder of it. `text` is taken out wherever it occurs, in any case.
    """

    method = "purge"
    memory: Name | None = None
    session: Name | None = None
    project: FilePath | None = None
    before: Time | None = None
    text: Annotated[str, Meta(min_length=3, max_length=limits.QUERY_CHARS_MAX)] | None = None
    preview: bool = False

    def waits(self) -> bool:
        return True
