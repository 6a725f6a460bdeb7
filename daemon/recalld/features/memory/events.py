from typing import Self

from msgspec.structs import replace

from recalld.core.store.erasure import BLANK, Erasure
from recalld.core.store.events import Event
from recalld.features.tombstones.targets import target_of
from recalld_protocol.memory import Memory

# Kinds of id in an erasure. The altered ones stay, but lose the purged text.
MEMORIES = "memories"
ALTERED_MEMORIES = "altered_memories"


class Saved(Event, kw_only=True):
    """`purges` are the ids of the purges that took text out of this memory.

    Later revisions inherit them. So a copy from another store that lacks one may have that text.
    """

    memory: Memory
    purges: tuple[str, ...] = ()

    identities = frozenset({"purges"})

    def erased(self, erasure: Erasure) -> Self | None:
        if self.memory.id in erasure[MEMORIES]:
            return None
        if self.memory.id in target_of(erasure).blanked:
            memory = replace(self.memory, key=None, source=None, reason=None, tags=())
            if memory.id in target_of(erasure).unplaced:
                memory = replace(memory, project=None, folder=None, auto_tags=())
            return replace(self, memory=replace(memory, content=BLANK, kind="fact"))
        if erasure.text and self.memory.id in erasure[ALTERED_MEMORIES]:
            return replace(self, purges=tuple(sorted({*self.purges, erasure.text.id})))
        return self


class Added(Saved, tag="memory.added"):
    pass


class Revised(Saved, tag="memory.revised"):
    """The whole memory after any change: of its text, its place or its status."""
