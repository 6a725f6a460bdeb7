from typing import Self

from msgspec import Struct

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event


class Held(Struct, frozen=True):
    """A note of `size` characters, and the memory that it became. Without one it was kept out.

    If it has `left` the file, an old copy of that may still bring it back.
    """

    size: int
    id: str | None = None
    left: bool = False


class Read(Event, tag="notes.read", kw_only=True):
    """What a file held when it was last read. `file` is a digest of its path.

    It outlives any purge: by their sizes, the purged notes are known again and kept out.
    """

    file: str
    notes: tuple[Held, ...]

    identities = frozenset({"file", "id"})

    def erased(self, erasure: Erasure) -> Self:
        return self
