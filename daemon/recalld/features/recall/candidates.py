"""Finding the few hundred items worth ranking: by words, by meaning, by date, and next to those."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from recalld.core.store import sql
from recalld.core.store.text_index import TOOL_CONTENT
from recalld.core.text.terms import Term, words
from recalld.features.corpus import columns, corpus
from recalld.features.corpus.columns import Floats, Ids, Items, Passages
from recalld.features.corpus.sources import ENTRIES, MEMORIES, Source
from recalld.features.embedding.vectors import Similarities
from recalld.features.recall import features
from recalld.features.recall.features import Evidence
from recalld.features.recall.question import Question
from recalld.features.recall.reach import Reach

# Below this, a vector is no nearer than chance.
COSINE_MIN = 0.12
_LEADERS = 20
_SAMPLED_PER_CHOSEN = 64
_SPARE_PER_LOOK = 8
_NEIGHBOURS = np.array([[-2], [-1], [1], [2]])
# In a store of three notes every word is common, so pretend that there are more.
_IMAGINED_PASSAGES = 100


@dataclass(frozen=True)
class Gathered:
    """`passages` has each item's best one. Items that are not `chosen` are only context."""

    evidence: Evidence
    passages: Passages


def inverse_frequency(found: Ids, passages: int) -> Floats:
    return np.log((passages + _IMAGINED_PASSAGES) / (found + 0.5))


class Gatherer:
    """`cosines` waits for another thread, so all that words can find is found first."""

    def __init__(
        self,
        reach: Reach,
        question: Question,
        cosines: Callable[[], dict[Source, Similarities] | None],
    ) -> None:
        self._reach = reach
        self._question = question
        self._cosines = cosines
        sizes = {source: corpus.passage_count(reach.db, source) for source in reach.counted}
        self._sizes = {source: size for source, size in sizes.items() if size}
        self._sources = [source for source in reach.sources if source in self._sizes]
        self._postings = {
            source: [corpus.holding(reach.db, source, term) for term in question.terms]
            for source in self._sizes
        }
        self._found = np.zeros(len(question.terms), np.int64)
        for postings in self._postings.values():
            self._found += np.array([ids.size for ids in postings], np.int64)
        self._idf = inverse_frequency(self._found, sum(sizes.values()))
        self._window, self._dated = self._choose_window()

    def gather(self, count: int) -> Gathered | None:
        """`count` is how many each way of searching contributes."""
        found = [self._seeds(source, count) for source in self._sources]
        if not any(items.num.size for items, _ in found):
            return None
        seeds = columns.joined([items for items, _ in found])
        passages = columns.joined([passages for _, passages in found])
        match = features.match(self.evidence(seeds, passages, seeds.num.size).evidence)
        leaders = np.argsort(-match, kind="stable")[:_LEADERS]
        beside, passages = self._around(seeds, leaders[match[leaders] > 0], passages)
        # An entry that two forks share is a candidate once.
        chosen = columns.joined([seeds, beside])
        chosen = columns.taken(chosen, columns.firsts(chosen.keys))
        context, passages = self._around(chosen, np.arange(chosen.num.size), passages)
        return self.evidence(columns.joined([chosen, context]), passages, chosen.num.size)

    def evidence(self, items: Items, known: Passages, chosen: int) -> Gathered:
        """Each item has some of the `known` passages."""
        starts, passages = _owned(items, known)
        hits = np.zeros((len(self._question.terms), passages.id.size), bool)
        cosines = np.full(passages.id.size, np.nan)
        for source, postings in self._postings.items():
            rows = np.flatnonzero(passages.source == source.number)
            ids, cosines[rows] = passages.id[rows], self._cosines_of(source, passages.digest[rows])
            if postings:
                hits[:, rows] = [columns.among(ids, each) for each in postings]
        matches = features.Matches(
            starts=starts,
            chars=passages.stop - passages.start,
            tool=columns.among(passages.content, np.sort(TOOL_CONTENT)),
            hits=hits,
            cosines=cosines,
            naming=columns.among(passages.id, self._naming())
            & (passages.source == MEMORIES.number),
        )
        dense = bool(self._cosines())
        asked = features.Asked(self._question, self._idf, self._found > 0, self._window, dense)
        evidence, best = features.summarise(matches, asked, items, chosen)
        return Gathered(evidence, columns.taken(passages, best))

    def _choose_window(self) -> tuple[tuple[int, int] | None, dict[Source, Ids]]:
        """The likeliest reading of the period under which anything is stored."""
        for start, end in self._question.period.windows if self._question.period else ():
            window = sql.micros(start), sql.micros(end)
            until = window[1] + features.TOLD_WITHIN_MICROS
            dated = {
                source: self._reach.dated(source, window[0], until) for source in self._sources
            }
            if any(found.size for found in dated.values()):
                return window, dated
        return None, {}

    def _seeds(self, source: Source, count: int) -> tuple[Items, Passages]:
        weights = self._weights(source)
        matching = np.flatnonzero(weights > 0)
        # Length is not known yet, so take more by words than will count.
        found = self._best(source, "id", matching, weights[matching], count * 3 // 2)
        if cosines := self._cosines():
            similar = cosines[source]
            found |= self._best(
                source, "digest", similar.digests, similar.cosines, count, least=COSINE_MIN
            )
        if source in self._dated:
            ids, digests = self._dated[source]
            closeness = np.nan_to_num(self._cosines_of(source, digests))
            scores = weights[ids] / (weights.max() or 1) + closeness
            found |= self._best(source, "id", ids, scores, count, distinct=False)
        owners = np.array(sorted(set(found.values())), np.int64)
        return (
            self._reach.items(source, owners, self._question.author),
            self._reach.passages(source, owners, np.array(list(found), np.int64)),
        )

    def _weights(self, source: Source) -> NDArray[np.float32]:
        """By each passage's id, how much of the question it has."""
        weights = np.zeros(self._sizes[source] + 1, np.float32)
        for ids, idf in zip(self._postings[source], self._idf, strict=True):
            weights[ids] += idf
        if source is ENTRIES and (scope := self._reach.scope):
            # A scope may know of passages that are newer than this snapshot.
            seen = np.zeros(weights.size, bool)
            seen[scope.ids[scope.ids < weights.size]] = True
            weights *= seen
        return weights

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
    ) -> dict[int, int]:
        """The owners by passage, of the best `count` owners that the request may see.

        Filtering never comes after a cut.
        """
        found: dict[int, int] = {}
        owners: set[int] = set()
        digests: set[int] = set()
        looked = 0
        for chunk in _descending(values, scores, count * 2, least):
            while chunk.size:
                # As many as will probably be needed, at the rate so far.
                size = (count - len(owners)) * (looked + 1) // (len(owners) + 1) + _SPARE_PER_LOOK
                look, chunk = chunk[:size], chunk[size:]
                looked += look.size
                for id, owner, digest in self._reach.admitted(source, by, look).T.tolist():
                    if not distinct or digest not in digests:
                        digests.add(digest)
                        owners.add(owner)
                        found[id] = owner
                    if len(owners) >= count:
                        return found
        return found

    def _around(self, items: Items, centres: Ids, known: Passages) -> tuple[Items, Passages]:
        """The entries with text next to some of the items, and their passages added to `known`."""
        places = items.places
        wanted = np.unique(places[centres[items.session[centres] > 0]] + _NEIGHBOURS)
        wanted = wanted[~columns.among(wanted, np.sort(places))]
        found = self._reach.at_places(wanted, self._question.author)
        new = np.unique(found.num[~columns.among(found.keys, np.sort(known.owner_keys))])
        known = columns.joined([known, self._reach.passages(ENTRIES, new, new[:0])])
        return columns.taken(found, columns.among(found.keys, np.sort(known.owner_keys))), known

    def _naming(self) -> Ids:
        """The memories that name the author asked about. They have no author themselves."""
        if not self._question.author:
            return np.empty(0, np.int64)
        first_name = Term((words(self._question.author)[0],))
        return corpus.postings(self._reach.db, MEMORIES, first_name.expression)

    def _cosines_of(self, source: Source, digests: Ids) -> Floats:
        cosines = self._cosines()
        return cosines[source].of(digests) if cosines else np.full(digests.size, math.nan)


def _owned(items: Items, known: Passages) -> tuple[Ids, Passages]:
    """The passages item after item, and where each item's begin."""
    order = np.argsort(known.owner_keys, kind="stable")
    owners, keys = known.owner_keys[order], items.keys
    first = owners.searchsorted(keys)
    counts = owners.searchsorted(keys, "right") - first
    starts = counts.cumsum() - counts
    rows = np.repeat(first - starts, counts) + np.arange(counts.sum())
    return starts, columns.taken(known, order[rows])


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
