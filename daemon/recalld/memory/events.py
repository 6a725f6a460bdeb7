from typing import Self

from msgspec.structs import replace

from recalld.store.doom import Doom
from recalld.store.events import Event
from recalld_protocol.memory import Memory


class Saved(Event, kw_only=True):
    """`purges` are the ids of the purges that took text out of this memory.

    Later revisions inherit them. So a copy from another store that lacks one may have that text.
    """

    memory: Memory
    purges: tuple[str, ...] = ()

    identities = frozenset({"purges"})

    def erased(self, doom: Doom) -> Self | None:
        if self.memory.id in doom.memories:
            return None
        if doom.text and self.memory.id in doom.altered_memories:
            return replace(self, purges=tuple(sorted({*self.purges, doom.text.id})))
        return self


class Added(Saved, tag="memory.added"):
    pass


class Revised(Saved, tag="memory.revised"):
    """The whole memory after any change: of its text, its place or its status."""
