from typing import Self

from msgspec import Struct

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event


class Held(Struct, frozen=True):
    """A note of `size` characters, and the memory that it became. Without one it was kept out."""

    size: int
    id: str | None = None


class Read(Event, tag="notes.read", kw_only=True):
    """What a file held when it was last read. `file` is a digest of its path.

    It outlives any purge: by their sizes, the purged notes are known again and kept out.
    """

    file: str
    notes: tuple[Held, ...]

    identities = frozenset({"file", "id"})

    def erased(self, erasure: Erasure) -> Self:
        return self
