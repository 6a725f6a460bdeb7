from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.recall.events import Features
from recalld.features.sessions.erasable import ALTERED_ENTRIES, ENTRIES, SESSIONS
from recalld_protocol.ranking import GateCheck, Verdict


class Contender(Struct, frozen=True):
    """`item` is a memory's id or an entry's key. One that was never shown has none."""

    item: str | None
    features: Features


class Judged(Event, tag="ranking.judged", kw_only=True):
    """A verdict, with what the ranker saw of the hit and of those it competed with.

    `question` is a digest of which items were shown. `asked` is two bytes of the query's digest:
    enough to tell the few queries apart that one hit is judged for, too little to confirm a guess.
    """

    question: str
    verdict: Verdict
    hit: Contender
    rivals: list[Contender]
    dense: bool
    session: str | None = None
    asked: int | None = None

    identities = frozenset({"question", "verdict", "hit", "rivals"})

    def erased(self, erasure: Erasure) -> Self | None:
        def gone(each: Contender) -> bool:
            return each.item in erasure[MEMORIES] or each.item in erasure[ENTRIES]

        if gone(self.hit):
            return None
        # Dropping it with its session would revive any verdict that it replaced.
        session = None if self.session in erasure[SESSIONS] else self.session
        rivals = [each for each in self.rivals if not gone(each)]
        # A search for a text finds what has that text.
        altered = (
            self.hit.item in erasure[ALTERED_MEMORIES] or self.hit.item in erasure[ALTERED_ENTRIES]
        )
        return replace(self, session=session, rivals=rivals, asked=None if altered else self.asked)


class _OfModel(Event):
    """A model is a few numbers for the whole store, and outlives what it was trained on."""

    identities = frozenset({"weights", "checksum", "base", "checks"})

    def erased(self, erasure: Erasure) -> Self:
        return self


class Trained(_OfModel, tag="ranking.trained", kw_only=True):
    """`base` is the checksum of the shipped weights that it set out from."""

    weights: dict[str, tuple[float, float]]
    checksum: str
    base: str
    labels: int
    checks: list[GateCheck]


class Promoted(_OfModel, tag="ranking.promoted", kw_only=True):
    """The last trained model takes the place of any other."""

    checksum: str


class Demoted(_OfModel, tag="ranking.demoted"):
    pass
