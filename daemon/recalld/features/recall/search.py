"""One recall, from its query to its ranked hits, on one snapshot."""

from datetime import UTC, datetime
from functools import cache, partial

import apsw
import numpy as np
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.text import passages
from recalld.core.text.terms import Synonyms, Term
from recalld.features.corpus import corpus
from recalld.features.corpus.columns import Flags
from recalld.features.corpus.sources import ENTRIES, MEMORIES, OBSERVATIONS, PRIMARY
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.history import evidence
from recalld.features.memory import queries as memories
from recalld.features.observations import queries as observations
from recalld.features.recall import field, gate, hit_order, queries, question, ranker
from recalld.features.recall.candidates import Gatherer
from recalld.features.recall.events import Features, Given
from recalld.features.recall.features import Evidence
from recalld.features.recall.field import Candidate, Field
from recalld.features.recall.hit_order import Ranked
from recalld.features.recall.ranker import Weights
from recalld.features.recall.reach import Reach
from recalld.features.recall.requests import SearchRequest
from recalld.features.sessions import content
from recalld.features.sessions import queries as sessions
from recalld_protocol.entries import Hit
from recalld_protocol.memory import Memory

# A text this short is shown whole, and a longer one by its best passage.
_WHOLE_CHARS_MAX = 1000
_RETIRED_CHECKED = 200
_POOL_PER_HIT = 2
_POOL_EXTRA = 10


class Search:
    def __init__(
        self,
        reach: Reach,
        request: SearchRequest,
        embedding: Embeddings,
        synonyms: Synonyms,
        weights: Weights,
    ) -> None:
        self._db = reach.db
        self._reach = reach
        self._request = request
        self._embedding = embedding
        self._synonyms = synonyms
        self._weights = weights
        self._session = cache(partial(sessions.by_number, reach.db))
        self._terms: list[Term] = []
        self._field: Field | None = None
        self.semantic = False

    def run(self) -> list[Ranked]:
        found = [each for query in self._request.queries if (each := self._scored(query))]
        if not any(each.relevant.any() for each in found):
            return []
        self._field = Field(found, partial(queries.repeated, self._db))
        asked = hit_order.topic_words(" ".join(self._request.queries))
        size = self._request.limit * _POOL_PER_HIT + _POOL_EXTRA
        waiting, relevant = self._field.order, self._field.relevant
        pool: list[Ranked] = []
        # Duplicates and penalties thin the pool, so fill it until it has enough.
        while waiting.size and sum(each.relevant for each in pool) < self._request.limit:
            chosen = self._field.candidates(waiting[:size])
            pool += self._labelled(
                self._read([each for each in chosen if each.relevant or not pool])
            )
            pool = hit_order.distinct(sorted(pool, key=lambda each: -each.score), asked)
            waiting = waiting[size:][relevant[waiting[size:]]]
        return hit_order.corrections_first(pool, asked, self._request.limit)

    def leaders(self, count: int) -> list[Features]:
        """The features of the run's best candidates, whether or not they became hits."""
        best = self._field.candidates(self._field.order[:count]) if self._field else []
        return [each.features for each in best]

    def _scored(self, query: str) -> field.Scored | None:
        today = (self._request.as_of or datetime.now(UTC)).astimezone().date()
        asked = question.parse(query, sessions.authors(self._db), self._synonyms, today)
        if self._request.auto and not asked.topic_words:
            return None
        asked = question.with_period_name(asked, self._occurs)
        self._terms += asked.terms
        among = self._reach.scope.digests if self._reach.scope else None
        comparing = self._embedding.compare_soon(
            asked.meaning if asked.terms else "", self._reach.counted, among
        )
        gathered = Gatherer(self._reach, asked, comparing.result).gather(self._request.candidates)
        self.semantic |= comparing.result() is not None
        if not gathered:
            return None
        return field.scored(gathered, self._weights, self._relevant(gathered.evidence))

    def _occurs(self, term: Term) -> bool:
        return any(corpus.postings(self._db, each, term.expression).size for each in PRIMARY)

    def _relevant(self, found: Evidence) -> Flags:
        if not self._request.auto:
            return np.full(found.chosen, not (self._embedding.calibrated and gate.unrelated(found)))
        stored = corpus.passage_count(self._db, MEMORIES)
        relevant = gate.relevant(found, stored, calibrated=self._embedding.calibrated)
        return relevant | gate.familiar(found, self._request.familiar)

    def _read(self, chosen: list[Candidate]) -> list[Ranked]:
        """Those that the audience may have."""
        keys = queries.entry_keys(self._db, [each.num for each in chosen if each.session])
        return [ranked for each in chosen if (ranked := self._ranked(each, keys))]

    def _ranked(self, found: Candidate, keys: dict[int, str]) -> Ranked | None:
        if found.source == ENTRIES.number:
            session = self._session(found.session)
            whole = content.text_of(sessions.blocks(self._db, found.num)[found.piece])
            shown = self._shown(whole, found.start, found.stop)
            hit = evidence.cite(self._db, session, found.position, shown, whole)
            identity = Given(key=keys[found.num])
        elif found.source == OBSERVATIONS.number:
            hit = observations.hit(self._db, observations.by_number(self._db, found.num))
            revision = observations.wordings(self._db, found.num)
            identity = Given(observation=hit.id, revision=revision)
        else:
            memory = memories.by_number(self._db, found.num)
            if memory in self._request.loaded:
                return None
            hit = memory_hit(self._db, memory, self._shown(memory.content, found.start, found.stop))
            identity = Given(id=memory.id, revision=memory.revision)
        if not (cleared := self._request.audience.hit(hit)):
            return None
        relevant = found.relevant and not (self._request.auto and found.penalised)
        return Ranked(cleared, identity, found.score, relevant, found.parts, found.features)

    def _shown(self, text: str, start: int, stop: int) -> str:
        return passages.excerpt(text, start, stop, self._terms, _WHOLE_CHARS_MAX)

    def _labelled(self, pool: list[Ranked]) -> list[Ranked]:
        """Mark the entries that say what a retired memory said."""
        entries = [each for each in pool if each.hit.kind == "entry"]
        for retired in (
            memories.retired(self._db, _RETIRED_CHECKED, self._request.as_of) if entries else ()
        ):
            successor = (
                memories.find(self._db, retired.superseded_by) if retired.superseded_by else None
            )
            for each in entries:
                if "superseded" not in each.parts and hit_order.repeats_retired(
                    each.hit, each.words, retired, successor
                ):
                    each.hit = replace(each.hit, labels=[*each.hit.labels, "superseded"])
                    each.parts["superseded"] = ranker.PENALTIES["superseded"]
                    each.features["superseded"] = 1.0
                    each.score += ranker.PENALTIES["superseded"]
                    each.relevant &= not self._request.auto
        return pool


def memory_hit(db: apsw.Connection, memory: Memory, text: str) -> Hit:
    project = None if memory.scope == "global" else memory.project
    return Hit(
        text=text,
        kind=memory.kind,
        at=memory.updated_at,
        id=memory.id,
        project=project,
        classification=markers.level_within(
            text, memory.content, memories.classification(db, memory)
        ),
    )
