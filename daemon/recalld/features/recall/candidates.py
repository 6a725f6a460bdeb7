"""Finding the passages worth ranking: by words, by meaning, by date, and around those."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from recalld.core.store import sql
from recalld.core.text.terms import Term, words
from recalld.features.corpus import columns, corpus
from recalld.features.corpus.columns import Flags, Floats, Ids, Passages
from recalld.features.corpus.sources import ENTRIES, MEMORIES, Source
from recalld.features.embedding.vectors import Similarities
from recalld.features.recall import features
from recalld.features.recall.best_first import by_words, descending
from recalld.features.recall.features import Evidence
from recalld.features.recall.question import Question
from recalld.features.recall.reach import Reach
from recalld.features.recall.surroundings import Surroundings

# Below this, a vector is no nearer than chance.
COSINE_MIN = 0.12
_SPARE_PER_LOOK = 8
_SEEDS_PER_OWNER = 3
# How many passages to each side of a find are ranked with it.
_AROUND = 40
# In a store of three notes every word is common, so pretend that there are more.
_IMAGINED_PASSAGES = 100


def inverse_frequency(found: Ids, passages: int) -> Floats:
    return np.log((passages + _IMAGINED_PASSAGES) / (found + 0.5))


class Gatherer:
    """`cosines` waits for another thread, so all that words can find is found first."""

    def __init__(
        self,
        reach: Reach,
        question: Question,
        cosines: Callable[[], dict[Source, Similarities] | None],
        *,
        calibrated: bool,
    ) -> None:
        self._calibrated = calibrated
        self._reach = reach
        self._question = question
        self._cosines = cosines
        sizes = {source: corpus.last_passage(reach.db, source) for source in reach.counted}
        self._sizes = {source: size for source, size in sizes.items() if size}
        self._sources = [source for source in reach.sources if source in self._sizes]
        self._said = reach.said_sizes(sizes[ENTRIES])
        self._postings = {
            source: [reach.holding(source, term) for term in question.sought]
            for source in self._sizes
        }
        # A word's rarity goes by what was said, since tools' output repeats every name.
        found, known = np.zeros((2, len(question.sought)), np.int64)
        for source, postings in self._postings.items():
            for at, ids in enumerate(postings):
                found[at] += np.count_nonzero(self._said[ids]) if source is ENTRIES else ids.size
                known[at] += ids.size
        said = sum(corpus.passage_count(reach.db, each) for each in sizes if each is not ENTRIES)
        said += int(np.count_nonzero(self._said))
        self._idf, self._known = inverse_frequency(found, said), known > 0
        self._window, self._dated = self._choose_window()

    def gather(self, count: int) -> Evidence | None:
        """`count` is how many each way of searching contributes."""
        found = [self._seeds(source, count) for source in self._sources]
        if not any(each.id.size for each in found):
            return None
        seeds = columns.joined(found)
        leading = seeds.session[np.argsort(-self._matches(seeds).own, kind="stable")]
        leading = leading[leading > 0]
        sessions = np.sort(leading[columns.firsts(leading)][: count // 2])
        said = self._reach.said_in(sessions)
        said = columns.taken(said, self._reach.in_view(said))
        passages, seeded = _merged(seeds, said)
        alone = ~columns.among(passages.session, sessions)
        near = _near(Surroundings(passages, alone), seeded)
        return self.evidence(columns.taken(passages, near), seeded[near], alone[near])

    def evidence(self, passages: Passages, seeded: Flags, alone: Flags) -> Evidence:
        around = Surroundings(passages, alone)
        return Evidence(self._matches(passages), around, seeded, self._naming(passages))

    def _matches(self, passages: Passages) -> features.Matches:
        hits = np.zeros((len(self._question.sought), passages.id.size), bool)
        cosines = np.full(passages.id.size, np.nan)
        for source, postings in self._postings.items():
            rows = np.flatnonzero(passages.source == source.number)
            ids, cosines[rows] = passages.id[rows], self._cosines_of(source, passages.digest[rows])
            if postings:
                hits[:, rows] = [columns.among(ids, each) for each in postings]
        dense = bool(self._cosines())
        asked = features.Asked(
            self._question, self._idf, self._known, self._window, dense, self._calibrated
        )
        return features.Matches(asked, passages, hits, cosines)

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

    def _seeds(self, source: Source, count: int) -> Passages:
        weights = self._weights(source)
        if source is ENTRIES:
            # Tools' output is most of a store, and would crowd out what was said.
            said, rest = by_words(weights, self._said, count * 3)
            found = self._best(source, "id", said, count * 3 // 2)
            found |= self._best(source, "id", rest, count // 2)
        else:
            # Length is not known yet, so take more by words than will count.
            matching = np.flatnonzero(weights > 0)
            heaviest = descending(matching, weights[matching], count * 3)
            found = self._best(source, "id", heaviest, count * 3 // 2)
        if cosines := self._cosines():
            nearest = (
                chunk
                for digests, closeness in cosines[source].nearest(COSINE_MIN)
                for chunk in descending(digests, closeness, count * 2, COSINE_MIN)
            )
            found |= self._best(source, "digest", nearest, count)
        if source in self._dated:
            ids, digests = self._dated[source]
            closeness = np.nan_to_num(self._cosines_of(source, digests))
            scores = weights[ids] / (weights.max() or 1) + closeness
            best = descending(ids, scores, count * 2)
            found |= self._best(source, "id", best, count, distinct=False)
        return self._reach.passages(source, np.array(sorted(found), np.int64))

    def _weights(self, source: Source) -> NDArray[np.float32]:
        """By each passage's id, how much of the question it has."""
        weights = np.zeros(self._sizes[source] + 1, np.float32)
        for ids, weight in zip(self._postings[source], np.sqrt(self._idf), strict=True):
            np.add.at(weights, ids, np.float32(weight))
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
        chunks: Iterator[Ids],
        count: int,
        *,
        distinct: bool = True,
    ) -> set[int]:
        """The passages of the best `count` owners that the request may see, a few of each.

        Filtering never comes after a cut.
        """
        found: set[int] = set()
        owners: Counter[int] = Counter()
        digests: set[int] = set()
        looked = 0
        for chunk in chunks:
            while chunk.size:
                # As many as will probably be needed, at the rate so far.
                size = (count - len(owners)) * (looked + 1) // (len(owners) + 1) + _SPARE_PER_LOOK
                look, chunk = chunk[:size], chunk[size:]
                looked += look.size
                for id, owner, digest in self._reach.admitted(source, by, look).T.tolist():
                    if not distinct or digest not in digests:
                        digests.add(digest)
                        owners[owner] += 1
                        found |= {id} if owners[owner] <= _SEEDS_PER_OWNER else set()
                    if len(owners) >= count:
                        return found
        return found

    def _naming(self, passages: Passages) -> Flags:
        """What the author asked about said, and the memories that name them."""
        if not (author := self._question.author):
            return np.zeros(passages.id.size, bool)
        entry = passages.source == ENTRIES.number
        said = self._reach.by_author(np.unique(passages.owner[entry]), author)
        named = corpus.postings(self._reach.db, MEMORIES, Term((words(author)[0],)).expression)
        memory = passages.source == MEMORIES.number
        return np.where(
            entry, columns.among(passages.owner, said), memory & columns.among(passages.id, named)
        )

    def _cosines_of(self, source: Source, digests: Ids) -> Floats:
        cosines = self._cosines()
        return cosines[source].of(digests) if cosines else np.full(digests.size, math.nan)


def _merged(seeds: Passages, said: Passages) -> tuple[Passages, Flags]:
    """Both in their sessions' order, each passage once in a session, and which are seeds."""
    both = columns.joined([seeds, said])
    order = np.lexsort((both.keys, both.places))
    keys, places = both.keys[order], both.places[order]
    order = order[np.concatenate([[True], (keys[1:] != keys[:-1]) | (places[1:] != places[:-1])])]
    return columns.taken(both, order), order < seeds.id.size


def _near(around: Surroundings, seeded: Flags) -> Flags:
    """Not far from a seed, or the request or the final answer of a seed's exchange."""
    seeds_so_far = np.pad(np.pad(seeded, (1, 0)).cumsum(), _AROUND, "edge")
    close = seeds_so_far[2 * _AROUND + 1 :] > seeds_so_far[: -2 * _AROUND - 1]
    near: Flags = close | (around.exchanges.best(close) & (around.requests | around.final))
    return near
