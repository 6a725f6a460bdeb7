"""Finding the few hundred items worth ranking: by words, by meaning, by date, and next to those."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from recalld.index import TOOL_CONTENT
from recalld.recall import features, queries
from recalld.recall.features import Evidence, Floats
from recalld.recall.queries import ENTRIES, MEMORIES, Ids, Item, Reach, Source
from recalld.recall.question import Question
from recalld.recall.vectors import Similarities
from recalld.store import sql
from recalld.text.terms import Term, words

# Below this, a vector is no nearer than chance.
COSINE_MIN = 0.12
_SEEDS = 20
_SAMPLED_PER_CHOSEN = 64
_NEIGHBOURS = 2
# In a store of three notes every word is common, so pretend that there are more.
_IMAGINED_PASSAGES = 100


class Passage(Struct, frozen=True, gc=False):
    id: int
    owner: int
    piece: int
    start: int
    stop: int
    content: int
    digest: int


@dataclass(frozen=True)
class Gathered:
    """`passages` has each item's best one. Items that are not `chosen` are only context."""

    evidence: Evidence
    passages: list[Passage]


def inverse_frequency(found: Ids, passages: int) -> features.Floats:
    return np.log((passages + _IMAGINED_PASSAGES) / (found + 0.5))


class Gatherer:
    def __init__(
        self,
        reach: Reach,
        question: Question,
        cosines: Callable[[], dict[Source, Similarities] | None],
        count: int,
    ) -> None:
        self._reach = reach
        self._question = question
        self._count = count
        self._sizes = {source: queries.passage_count(reach.db, source) for source in reach.counted}
        self._postings = {
            source: [queries.postings(reach.db, source, term.expression) for term in question.terms]
            for source in reach.counted
        }
        self._found = np.array(
            [sum(ids.size for ids in each) for each in zip(*self._postings.values(), strict=True)]
        )
        self._idf = inverse_frequency(self._found, sum(self._sizes.values()))
        self._seed_passages: dict[Source, set[int]] = {source: set() for source in reach.counted}
        self._passages: dict[Source, dict[int, list[Passage]]] = {
            each: {} for each in reach.counted
        }
        self._window, self._dated = self._choose_window()
        self._cosines = cosines()

    def gather(self) -> Gathered | None:
        seeds = [item for source in self._reach.sources for item in self._seeds(source)]
        if not seeds:
            return None
        match = features.match(self._evidence(seeds, len(seeds)).evidence)
        leaders = [
            seeds[index] for index in np.argsort(-match, kind="stable")[:_SEEDS] if match[index] > 0
        ]
        beside = self._around(leaders, seeds)
        # An entry that two forks share is a candidate once.
        seen = {item.num for item in seeds if item.session}
        chosen = [*seeds, *{item.num: item for item in beside if item.num not in seen}.values()]
        return self._evidence([*chosen, *self._around(chosen, chosen)], len(chosen))

    def _choose_window(self) -> tuple[tuple[int, int] | None, dict[Source, tuple[Ids, Ids]]]:
        """The likeliest reading of the period under which anything is stored."""
        for start, end in self._question.period.windows if self._question.period else ():
            window = sql.micros(start), sql.micros(end)
            until = window[1] + features.TOLD_WITHIN_MICROS
            dated = {
                source: self._reach.dated(source, window[0], until)
                for source in self._reach.sources
            }
            if any(ids.size for ids, _ in dated.values()):
                return window, dated
        return None, {}

    def _seeds(self, source: Source) -> list[Item]:
        weights = np.zeros(self._sizes[source] + 1, np.float32)
        for ids, idf in zip(self._postings[source], self._idf, strict=True):
            weights[ids] += idf
        if source is ENTRIES and (scope := self._reach.scope):
            # A scope may know of passages that are newer than this snapshot.
            seen = np.zeros(weights.size, bool)
            seen[scope.ids[scope.ids < weights.size]] = True
            weights *= seen
        matching = np.flatnonzero(weights > 0)
        # Length is not known yet, so take more by words than will count.
        owners = self._best(source, "id", matching, weights[matching], self._count * 3 // 2)
        if self._cosines:
            similar = self._cosines[source]
            owners |= self._best(
                source, "digest", similar.digests, similar.cosines, self._count, least=COSINE_MIN
            )
        if source in self._dated:
            ids, digests = self._dated[source]
            scores = weights[ids] / (weights.max() or 1) + np.nan_to_num(
                self._cosines_of(source, digests)
            )
            owners |= self._best(source, "id", ids, scores, self._count, distinct=False)
        return self._reach.items(source, sorted(owners))

    def _best(
        self,
        source: Source,
        by: Literal["id", "digest"],
        values: Ids,
        scores: NDArray[np.floating],
        count: int,
        *,
        distinct: bool = True,
        least: float = -math.inf,
    ) -> set[int]:
        """The best owners that the request may see. Filtering never comes after a cut."""
        owners: set[int] = set()
        digests: set[int] = set()
        for chunk in _descending(values, scores, count * 3 // 2, least):
            for id, owner, digest in self._reach.admitted(source, by, chunk):
                if not distinct or digest not in digests:
                    digests.add(digest)
                    owners.add(owner)
                    self._seed_passages[source].add(id)
                if len(owners) >= count:
                    return owners
        return owners

    def _around(self, centres: Sequence[Item], known: Sequence[Item]) -> list[Item]:
        steps = range(-_NEIGHBOURS, _NEIGHBOURS + 1)
        places = {
            (each.session, each.position + step)
            for each in centres
            if each.session
            for step in steps
        }
        places -= {(each.session, each.position) for each in known}
        found = self._reach.at_places(sorted(place for place in places if place[1] > 0))
        self._load(found)
        return [item for item in found if self._passages[ENTRIES][item.num]]

    def _load(self, items: Sequence[Item]) -> None:
        for source, known in self._passages.items():
            if owners := {i.num for i in items if i.source is source} - known.keys():
                known |= {owner: [] for owner in owners}
                for row in self._reach.passages(source, owners, self._seed_passages[source]):
                    known[row[1]].append(Passage(*row))

    def _evidence(self, items: list[Item], chosen: int) -> Gathered:
        self._load(items)
        owned = [self._passages[item.source][item.num] for item in items]
        passages = [passage for each in owned for passage in each]
        counts = np.array([len(each) for each in owned])
        of_source = {
            source: np.repeat([item.source is source for item in items], counts)
            for source in self._reach.counted
        }
        ids = np.array([passage.id for passage in passages])
        digests = np.array([passage.digest for passage in passages])

        hits = np.zeros((len(self._question.terms), ids.size), bool)
        cosines = np.full(ids.size, np.nan)
        for source, rows in of_source.items():
            cosines[rows] = self._cosines_of(source, digests[rows])
            for term, postings in enumerate(self._postings[source]):
                hits[term, rows] = _among(ids[rows], postings)
        evidence, best = features.summarise(
            features.Passages(
                starts=np.cumsum(counts) - counts,
                chars=np.array([passage.stop - passage.start for passage in passages]),
                tool=np.array([passage.content in TOOL_CONTENT for passage in passages]),
                hits=hits,
                cosines=cosines,
                naming=_among(ids, self._naming()) & of_source[MEMORIES],
            ),
            features.Asked(
                self._question, self._idf, self._found > 0, self._window, bool(self._cosines)
            ),
            items,
            chosen,
        )
        return Gathered(evidence, [passages[index] for index in best])

    def _naming(self) -> Ids:
        """The memories that name the first author asked about. They have no author themselves."""
        if not self._question.names:
            return np.empty(0, np.int64)
        first_name = Term((words(self._question.names[0])[0],))
        return queries.postings(self._reach.db, MEMORIES, first_name.expression)

    def _cosines_of(self, source: Source, digests: Ids) -> Floats:
        return (
            self._cosines[source].of(digests) if self._cosines else np.full(digests.size, math.nan)
        )


def _descending(
    values: Ids, scores: NDArray[np.floating], size: int, least: float
) -> Iterator[Ids]:
    """`values` by score in growing chunks, sorting no more than is asked for. Ties: highest."""
    while values.size:
        # A sample's best are a floor for the best of all, and leave little to look through.
        sample = scores[:: max(1, scores.size // (size * _SAMPLED_PER_CHOSEN))]
        top = np.flatnonzero(scores >= _nth_best(sample, size))
        top = top[scores[top] >= _nth_best(scores[top], size)]
        order = top[np.lexsort((values[top], scores[top]))[::-1][:size]]
        yield values[order[scores[order] >= least]]
        if scores[order[-1]] < least:
            return
        values, scores, size = np.delete(values, order), np.delete(scores, order), size * 4


def _nth_best(scores: NDArray[np.floating], n: int) -> np.floating:
    best: np.floating = np.sort(scores)[-min(n, scores.size)]
    return best


def _among(values: Ids, ascending: Ids) -> NDArray[np.bool_]:
    if not ascending.size:
        return np.zeros(values.size, bool)
    found: NDArray[np.bool_] = (
        ascending[np.minimum(np.searchsorted(ascending, values), ascending.size - 1)] == values
    )
    return found
