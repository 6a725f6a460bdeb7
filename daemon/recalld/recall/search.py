"""One recall, from its query to its ranked hits, on one snapshot."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import apsw
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from recalld.audience import Audience
from recalld.memory import queries as memories
from recalld.observations import queries as observations
from recalld.recall import features, gate, queries, question, ranker, rules
from recalld.recall.candidates import Gathered, Gatherer, Passage
from recalld.recall.embedding import Embedding
from recalld.recall.events import Features, Given
from recalld.recall.learning import queries as learning
from recalld.recall.queries import MEMORIES, SOURCES, Item, Reach
from recalld.recall.rules import Ranked
from recalld.sessions import content, evidence
from recalld.sessions import queries as sessions
from recalld.sessions.context import Context
from recalld.tags import TagFilter
from recalld.text import markers, passages
from recalld.text.terms import Synonyms, Term
from recalld_protocol.entries import Hit
from recalld_protocol.memory import Memory
from recalld_protocol.recall import Recall

# A text this short is shown whole, and a longer one by its best passage.
_WHOLE_CHARS_MAX = 1000
_RETIRED_CHECKED = 200
_POOL_PER_HIT = 2
_POOL_EXTRA = 10


@dataclass(frozen=True)
class Request:
    queries: list[str]
    limit: int
    candidates: int
    as_of: datetime | None
    auto: bool
    audience: Audience
    # The entries of this session need less to count as relevant.
    familiar: int = 0


@dataclass(frozen=True)
class Resolved:
    """A `recall` request in its context."""

    where: Context
    params: Recall
    request: Request
    tagged: TagFilter | None
    query_chars: int


class _Scored(Struct, frozen=True):
    item: Item
    passage: Passage
    score: float
    relevant: bool
    values: dict[str, features.Floats]
    parts: dict[str, features.Floats]
    index: int


class Search:
    def __init__(
        self, reach: Reach, request: Request, embedding: Embedding, synonyms: Synonyms
    ) -> None:
        self._db = reach.db
        self._reach = reach
        self._request = request
        self._embedding = embedding
        self._synonyms = synonyms
        self._repeated: set[int] = set()
        self._terms: list[Term] = []
        self._weights = learning.choose(reach.db, reach.settings).weights
        self._field: list[_Scored] = []
        self.semantic = False

    def run(self) -> list[Ranked]:
        best: dict[tuple[str, int], _Scored] = {}
        found = [scored for query in self._request.queries for scored in self._scored(query)]
        for scored in sorted(found, key=lambda each: (not each.relevant, _order(each))):
            best.setdefault((scored.item.source.name, scored.item.num), scored)
        if not any(scored.relevant for scored in best.values()):
            return []
        asked = rules.topic_words(" ".join(self._request.queries))
        size = self._request.limit * _POOL_PER_HIT + _POOL_EXTRA
        waiting = self._field = self._penalised(list(best.values()))
        pool: list[Ranked] = []
        # Duplicates and penalties thin the pool, so fill it until it has enough.
        while waiting and (not pool or sum(each.relevant for each in pool) < self._request.limit):
            chosen = [
                scored
                for at, scored in enumerate(waiting)
                if at < size and (scored.relevant or not pool)
            ]
            pool += self._labelled([each for scored in chosen if (each := self._ranked(scored))])
            pool = rules.distinct(sorted(pool, key=lambda each: -each.score), asked)
            waiting = [scored for scored in waiting[size:] if scored.relevant]
        return rules.corrections_first(pool, asked, self._request.limit)

    def leaders(self, count: int) -> list[Features]:
        """The features of the run's best candidates, whether or not they became hits."""
        return [self._features(scored) for scored in self._field[:count]]

    def _features(self, scored: _Scored) -> Features:
        seen = {name: round(float(each[scored.index]), 3) for name, each in scored.values.items()}
        penalties = dict.fromkeys(self._penalties(scored), 1.0)
        return {name: value for name, value in seen.items() if value} | penalties

    def _scored(self, query: str) -> Iterator[_Scored]:
        today = (self._request.as_of or datetime.now(UTC)).astimezone().date()
        asked = question.parse(query, queries.authors(self._db), self._synonyms, today)
        if self._request.auto and not asked.topic_words:
            return
        asked = question.with_period_name(asked, self._occurs)
        self._terms += asked.terms
        among = self._reach.scope.digests if self._reach.scope else None
        comparing = self._embedding.compare_soon(
            asked.meaning if asked.terms else "", self._reach.counted, among
        )
        gatherer = Gatherer(self._reach, asked, comparing.result, self._request.candidates)
        self.semantic |= comparing.result() is not None
        if gathered := gatherer.gather():
            yield from self._weighed(gathered)

    def _occurs(self, term: Term) -> bool:
        return any(queries.postings(self._db, each, term.expression).size for each in SOURCES)

    def _weighed(self, gathered: Gathered) -> Iterator[_Scored]:
        found = gathered.evidence
        values = features.of(found)
        parts = ranker.weighted(values, self._weights, dense=found.asked.dense)
        scores = np.sum(list(parts.values()), axis=0)
        relevant = np.ones(found.chosen, bool)
        if self._request.auto:
            stored = queries.passage_count(self._db, MEMORIES)
            relevant = gate.relevant(found, stored, calibrated=self._embedding.calibrated)
            relevant |= gate.familiar(found, self._request.familiar)
        for index, (score, passes) in enumerate(
            zip(scores.tolist(), relevant.tolist(), strict=True)
        ):
            item, passage = found.items[index], gathered.passages[index]
            yield _Scored(item, passage, score, passes, values, parts, index)

    def _penalised(self, scored: list[_Scored]) -> list[_Scored]:
        counts = queries.repeats(
            self._db, {each.passage.digest for each in scored if each.item.session}
        )
        self._repeated = {
            digest for digest, count in counts.items() if count >= queries.REPEATS_COUNTED
        }
        return sorted(scored, key=lambda each: _order(each, sum(self._penalties(each).values())))

    def _penalties(self, scored: _Scored) -> dict[str, float]:
        faults = {
            "repeated": scored.item.session and scored.passage.digest in self._repeated,
            "abandoned": not scored.item.active,
        }
        return {name: ranker.PENALTIES[name] for name, holds in faults.items() if holds}

    def _ranked(self, scored: _Scored) -> Ranked | None:
        item, passage = scored.item, scored.passage
        if item.session:
            blocks = sessions.blocks(self._db, item.num)
            session = sessions.by_number(self._db, item.session)
            whole = content.text_of(blocks[passage.piece])
            hit = evidence.cite(
                self._db, session, item.position, self._shown(whole, passage), whole
            )
            identity = Given(key=sessions.at_position(self._db, session, item.position)[1])
        elif item.derived:
            hit = observations.hit(self._db, observations.by_number(self._db, item.num))
            identity = Given(observation=hit.id, revision=observations.wordings(self._db, item.num))
        else:
            memory = memories.by_number(self._db, item.num)
            hit = memory_hit(self._db, memory, self._shown(memory.content, passage))
            identity = Given(id=memory.id, revision=memory.revision)
        if not (cleared := self._request.audience.hit(hit)):
            return None
        penalties = self._penalties(scored)
        parts = {
            name: value
            for name, values in scored.parts.items()
            if (value := float(values[scored.index]))
        }
        relevant = scored.relevant and not (self._request.auto and penalties)
        score = scored.score + sum(penalties.values())
        return Ranked(cleared, identity, score, relevant, parts | penalties, self._features(scored))

    def _shown(self, text: str, passage: Passage) -> str:
        return passages.excerpt(text, passage.start, passage.stop, self._terms, _WHOLE_CHARS_MAX)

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
                if "superseded" not in each.parts and rules.repeats_retired(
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


def _order(scored: _Scored, penalty: float = 0) -> tuple[float, int, int]:
    """Ties go to the newer, so that the same store always gives the same order."""
    return -round(scored.score + penalty, 9), -scored.item.at, -scored.item.num
