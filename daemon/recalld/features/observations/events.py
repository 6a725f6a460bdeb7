from datetime import datetime
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.features.sessions.erasable import ENTRIES, SESSIONS, touches_entries
from recalld_protocol.common import Classification
from recalld_protocol.observations import DerivedKind, Earlier

# In an erasure: the jobs that read something of what goes.
DISTILLATIONS = "distillations"


class EntrySource(Struct, frozen=True):
    """The entry with this key, as that session holds it."""

    session: str
    key: str


class Observed(Event, tag="observation.made", kw_only=True):
    """An observation or a distilled fact. It replaces any earlier one with its id.

    `sources` are those of its text, and `former` those of the `earlier` statements. Unless it is
    `confined` to its sources' project, every project has it. `jobs` gave it any model's words.
    """

    id: str
    kind: DerivedKind
    text: str
    at: datetime
    support: int
    sources: tuple[EntrySource, ...]
    earlier: tuple[Earlier, ...] = ()
    former: tuple[EntrySource, ...] = ()
    tags: tuple[str, ...] = ()
    confined: bool = True
    classification: Classification = "normal"
    model: str | None = None
    jobs: tuple[str, ...] = ()

    identities = frozenset({"key", "jobs"})

    def erased(self, erasure: Erasure) -> Self | None:
        """What its other sources still support is observed anew after the purge."""
        sources = (*self.sources, *self.former)
        gone = (
            any(source.session in erasure[SESSIONS] for source in sources)
            or touches_entries(erasure, [source.key for source in sources])
            or not erasure[DISTILLATIONS].isdisjoint(self.jobs)
        )
        return None if gone else self


class Withdrawn(Event, tag="observation.withdrawn", kw_only=True):
    id: str

    def erased(self, erasure: Erasure) -> Self:
        return self


class Position(Struct, frozen=True):
    """The sentence with this number among all those of an entry."""

    key: str
    sentence: int


class Dismissed(Event, tag="observation.dismissed", kw_only=True):
    """Whatever says the same as the observation `id` did, or as these sentences do, is hidden.

    It names no text, so it lasts for as long as one of those is stored.
    """

    id: str
    sentences: tuple[Position, ...] = ()

    identities = frozenset({"key"})

    def erased(self, erasure: Erasure) -> Self:
        left = tuple(each for each in self.sentences if each.key not in erasure[ENTRIES])
        return replace(self, sentences=left)


class Switched(Event, tag="observation.switched", kw_only=True):
    """Whether what is flushed from now on is distilled."""

    distilling: bool

    def erased(self, erasure: Erasure) -> Self:
        return self
