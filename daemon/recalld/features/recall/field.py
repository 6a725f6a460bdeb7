"""The candidates of all a request's queries, scored and in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from recalld.features.corpus import columns
from recalld.features.corpus.columns import Flags, Floats, Ids, Passages
from recalld.features.corpus.sources import ENTRIES
from recalld.features.recall import features, ranker
from recalld.features.recall.events import Features
from recalld.features.recall.features import Evidence
from recalld.features.recall.reach import Held

_FEATURE_DIGITS = 3
# Sums in another order must not change which of two equals is first.
_SCORE_DIGITS = 9


@dataclass(frozen=True)
class Scored:
    """One query's candidates."""

    passages: Passages
    features: Floats
    parts: Floats
    relevant: Flags
    weak: Flags


class Candidate(Struct, frozen=True, gc=False):
    """A passage of the memory, entry or observation `num`."""

    source: int
    num: int
    session: int
    position: int
    piece: int
    start: int
    stop: int
    traits: int
    score: float
    relevant: bool
    weak: bool
    penalised: bool
    parts: dict[str, float]
    features: Features


def scored(
    evidence: Evidence, weights: ranker.Weights, relevant: Flags, weak: Flags, count: int
) -> Scored:
    """The best `count`, and the seeds, which are sure to be ones that the request may see."""
    values = features.of(evidence)
    parts = ranker.weighted(values, weights, dense=evidence.matches.asked.dense)
    rows = np.flatnonzero(evidence.candidates)
    ranks: Ids = np.argsort(-parts.sum(axis=0)[rows], kind="stable")[:count]
    best = rows[ranks]
    rows = np.union1d(best, np.flatnonzero(evidence.seeded))
    passages = columns.taken(evidence.matches.passages, rows)
    return Scored(passages, values[:, rows], parts[:, rows], relevant[rows], weak[rows])


class Field:
    """`order` has the rows, best first. A passage that several queries or forks have has one."""

    def __init__(
        self,
        found: Sequence[Scored],
        held: Callable[[Ids], Held],
        repeated: Callable[[Ids], Ids],
    ) -> None:
        """`repeated` picks the digests of text that stands in many entries."""
        self._passages = passages = columns.joined([each.passages for each in found])
        self.relevant = np.concatenate([each.relevant for each in found])
        self._weak = np.concatenate([each.weak for each in found])
        entry = passages.source == ENTRIES.number
        seen = held(np.unique(passages.id[entry]))
        admitted = entry & columns.among(passages.id, seen.id)
        at = seen.id.searchsorted(passages.id[admitted])
        passages.session[admitted] = seen.session[at]
        passages.position[admitted] = seen.position[at]
        digests = passages.digest
        faults = {
            "repeated": entry & columns.among(digests, repeated(np.unique(digests[entry]))),
            "abandoned": entry & columns.among(passages.id, seen.id[seen.rewound > 0]),
        }
        faulty = np.array([faults.get(name, entry & False) for name in ranker.PENALTIES])
        penalties = faulty * np.array([[each] for each in ranker.PENALTIES.values()])
        self._penalised = faulty.sum(axis=0) > 0
        self._features = np.vstack([np.hstack([each.features for each in found]), faulty])
        self._parts = np.vstack([np.hstack([each.parts for each in found]), penalties])
        self._scores = self._parts.sum(axis=0)
        # Ties go to the newer, so that the same store always gives the same order.
        scores = self._scores.round(_SCORE_DIGITS)
        order = np.lexsort((passages.id, -passages.owner, -passages.at, -scores))
        order = order[(admitted | ~entry)[order]]
        preferred = np.argsort(~self.relevant[order], kind="stable")
        # In steps, since the type checker's time grows exponentially with nested indexes.
        rows = order[preferred]
        firsts = columns.firsts(passages.keys[rows])
        kept = np.sort(preferred[firsts])
        self.order = order[kept]

    def leaders(self, count: int) -> list[Features]:
        """The features of the best passage of each of the best `count` owners."""
        rows = self.order[columns.firsts(self._passages.owner_keys[self.order])]
        return [each.features for each in self.candidates(rows[:count])]

    def candidates(self, rows: Ids) -> list[Candidate]:
        passages = self._passages
        plain = (
            *(passages.source, passages.owner, passages.session, passages.position),
            *(passages.piece, passages.start, passages.stop, passages.traits),
            *(self._scores, self.relevant, self._weak, self._penalised),
        )
        return list(
            map(
                Candidate,
                *(column[rows].tolist() for column in plain),
                map(ranker.named, self._parts[:, rows].T),
                map(ranker.named, self._features[:, rows].T.round(_FEATURE_DIGITS)),
            )
        )
