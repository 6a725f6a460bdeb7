from typing import Self

from recalld.store.doom import Doom
from recalld.store.events import Event
from recalld_protocol.memory import Memory


class Added(Event, tag="memory.added", kw_only=True):
    memory: Memory

    def erased(self, doom: Doom) -> Self | None:
        return None if self.memory.id in doom.memories else self


class Revised(Event, tag="memory.revised", kw_only=True):
    """The whole memory after any change: of its text, its place or its status."""

    memory: Memory

    def erased(self, doom: Doom) -> Self | None:
        return None if self.memory.id in doom.memories else self
