"""The candidates of all a request's queries, scored and in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from recalld.features.corpus import columns
from recalld.features.corpus.columns import Flags, Floats, Ids, Items, Passages
from recalld.features.recall import features, ranker
from recalld.features.recall.candidates import Gathered
from recalld.features.recall.events import Features

_FEATURE_DIGITS = 3
# Sums in another order must not change which of two equals is first.
_SCORE_DIGITS = 9


@dataclass(frozen=True)
class Scored:
    """One query's candidates, each with its best passage."""

    items: Items
    passages: Passages
    features: Floats
    parts: Floats
    relevant: Flags


class Candidate(Struct, frozen=True, gc=False):
    """`piece`, `start` and `stop` locate its best passage."""

    source: int
    num: int
    session: int
    position: int
    piece: int
    start: int
    stop: int
    score: float
    relevant: bool
    penalised: bool
    parts: dict[str, float]
    features: Features


def scored(gathered: Gathered, weights: ranker.Weights, relevant: Flags) -> Scored:
    evidence, chosen = gathered.evidence, slice(gathered.evidence.chosen)
    values = features.of(evidence)
    return Scored(
        columns.taken(evidence.items, chosen),
        columns.taken(gathered.passages, chosen),
        values,
        ranker.weighted(values, weights, dense=evidence.asked.dense),
        relevant,
    )


class Field:
    """`order` has the rows, best first. An item that several queries found has one."""

    def __init__(self, found: Sequence[Scored], repeated: Callable[[Ids], Ids]) -> None:
        """`repeated` picks the digests of text that stands in many entries."""
        self._items = items = columns.joined([each.items for each in found])
        self._passages = columns.joined([each.passages for each in found])
        self.relevant = np.concatenate([each.relevant for each in found])
        digests, entry = self._passages.digest, items.session > 0
        faults = {
            "repeated": entry & columns.among(digests, repeated(np.unique(digests[entry]))),
            "abandoned": items.abandoned,
        }
        faulty = np.array([faults.get(name, entry & False) for name in ranker.PENALTIES])
        penalties = faulty * np.array([[each] for each in ranker.PENALTIES.values()])
        self._penalised = faulty.sum(axis=0) > 0
        self._features = np.vstack([np.hstack([each.features for each in found]), faulty])
        self._parts = np.vstack([np.hstack([each.parts for each in found]), penalties])
        self._scores = self._parts.sum(axis=0)
        # Ties go to the newer, so that the same store always gives the same order.
        order = np.lexsort((-items.num, -items.at, -self._scores.round(_SCORE_DIGITS)))
        preferred = np.argsort(~self.relevant[order], kind="stable")
        self.order = order[np.sort(preferred[columns.firsts(items.keys[order[preferred]])])]

    def candidates(self, rows: Ids) -> list[Candidate]:
        items, passages = self._items, self._passages
        plain = (
            *(items.source, items.num, items.session, items.position),
            *(passages.piece, passages.start, passages.stop),
            *(self._scores, self.relevant, self._penalised),
        )
        return list(
            map(
                Candidate,
                *(column[rows].tolist() for column in plain),
                map(ranker.named, self._parts[:, rows].T),
                map(ranker.named, self._features[:, rows].T.round(_FEATURE_DIGITS)),
            )
        )
