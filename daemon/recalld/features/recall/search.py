"""One recall, from its query to its ranked hits, on one snapshot."""

from datetime import UTC, datetime
from functools import cache, cached_property, partial

import apsw
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.text import passages, traits
from recalld.core.text.terms import Synonyms, Term
from recalld.features.corpus import corpus
from recalld.features.corpus.columns import Flags
from recalld.features.corpus.sources import ENTRIES, MEMORIES, OBSERVATIONS, PRIMARY
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.history import evidence
from recalld.features.memory import queries as memories
from recalld.features.observations import queries as observations
from recalld.features.recall import field, gate, hit_order, queries, question, ranker
from recalld.features.recall.asking import Requests
from recalld.features.recall.candidates import Gatherer
from recalld.features.recall.events import Features, Given
from recalld.features.recall.features import Evidence
from recalld.features.recall.field import Candidate, Field
from recalld.features.recall.hit_order import Ranked, Span
from recalld.features.recall.ranker import Weights
from recalld.features.recall.reach import Reach
from recalld.features.recall.requests import SearchRequest
from recalld.features.sessions import content
from recalld.features.sessions import queries as sessions
from recalld_protocol.entries import Hit
from recalld_protocol.memory import Memory

# A memory or a tool's text this short is shown whole, and a longer one by its best passage.
_WHOLE_CHARS_MAX = 1000
_RETIRED_CHECKED = 200
_INDENT_CHARS_MAX = 80
_SCORED_PER_CANDIDATE = 3
_POOL_PER_HIT = 2
_POOL_EXTRA = 4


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
        self._blocks = cache(partial(sessions.blocks, reach.db))
        self._found: dict[Ranked, Candidate] = {}
        self._terms: list[Term] = []
        self._field: Field | None = None
        self.semantic = False
        # What would have been a hit, if the audience were allowed it.
        self.withheld: list[Ranked] = []

    def run(self) -> list[Ranked]:
        found = [each for query in self._request.queries if (each := self._scored(query))]
        if not any(each.relevant.any() for each in found):
            return []
        self._field = Field(found, self._reach.held, partial(queries.repeated, self._db))
        limit = self._request.limit
        asked = hit_order.topic_words(" ".join(self._request.queries))
        size = limit * _POOL_PER_HIT + _POOL_EXTRA
        waiting, relevant = self._field.order, self._field.relevant
        pool: list[Ranked] = []
        owners: list[Ranked] = []
        # Duplicates and penalties thin the pool, so fill it until it has enough.
        while waiting.size and sum(each.relevant for each in owners) < limit:
            chosen = self._field.candidates(waiting[:size])
            pool += self._labelled(
                self._read([each for each in chosen if each.relevant or not pool])
            )
            pool = hit_order.distinct(sorted(pool, key=lambda each: -each.score), asked)
            owners = hit_order.by_owner(pool, limit)
            waiting = waiting[size:][relevant[waiting[size:]]]
        hits = hit_order.corrections_first(owners, asked, limit)
        places = [(at.session, at.position) for each in hits if (at := self._found[each]).session]
        requests = Requests(self._reach, places) if places else None
        return [self._completed(each, requests) for each in hits]

    def leaders(self, count: int) -> list[Features]:
        """The features of the run's best candidates, whether or not they became hits."""
        return self._field.leaders(count) if self._field else []

    def evidence(self, query: str) -> Evidence | None:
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
        calibrated = self._embedding.calibrated
        gatherer = Gatherer(self._reach, asked, comparing.result, calibrated=calibrated)
        found = gatherer.gather(self._request.candidates)
        self.semantic |= comparing.result() is not None
        return found

    def _scored(self, query: str) -> field.Scored | None:
        if not (found := self.evidence(query)):
            return None
        weak = gate.weak(found) & (not self._request.auto)
        count = self._request.candidates * _SCORED_PER_CANDIDATE
        return field.scored(found, self._weights, self._relevant(found, weak), weak, count)

    def _occurs(self, term: Term) -> bool:
        return any(corpus.postings(self._db, each, term.expression).size for each in PRIMARY)

    def _relevant(self, found: Evidence, weak: Flags) -> Flags:
        if not self._request.auto:
            return ~(weak & gate.unrelated(found))
        relevant = gate.relevant(found, corpus.passage_count(self._db, MEMORIES))
        return relevant | gate.familiar(found, self._request.familiar)

    def _read(self, chosen: list[Candidate]) -> list[Ranked]:
        """Those that the audience may have."""
        keys = queries.entry_keys(self._db, [each.num for each in chosen if each.session])
        return [ranked for each in chosen if (ranked := self._ranked(each, keys))]

    def _ranked(self, found: Candidate, keys: dict[int, str]) -> Ranked | None:
        span = None
        if found.source == ENTRIES.number:
            whole = content.text_of(self._blocks(found.num)[found.piece])
            if found.traits & traits.SAID:
                end = passages.overlap_end(whole, found.stop, prose=True)
                shown = passages.marked(whole, found.start, end)
                # Joining passages must not repeat words, or hide a text's markers.
                span = None if end > found.stop or markers.present(whole) else _span(found, whole)
            else:
                shown = self._shown(whole, found.start, found.stop)
            hit = evidence.cite(
                self._db, self._session(found.session), found.position, shown, whole
            )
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
        relevant = found.relevant and not (self._request.auto and found.penalised)
        if not (cleared := self._request.audience.hit(hit)):
            self.withheld += [Ranked(hit, identity, found.score)] * relevant
            return None
        ranked = Ranked(cleared, identity, found.score, relevant, found.parts, found.features, span)
        self._found[ranked] = found
        return ranked

    def _completed(self, ranked: Ranked, requests: Requests | None) -> Ranked:
        """With its request, and a warning if it is weak."""
        found = self._found[ranked]
        if self._request.auto and not self._request.familiar:
            ranked.others = []
        if all(self._found[each].weak for each in (ranked, *ranked.others)):
            ranked.hit = replace(ranked.hit, labels=[*ranked.hit.labels, "weak"])
        if requests and found.session and (asked := requests.before(found.session, found.position)):
            position, line = asked
            ranked.task, ranked.position = (found.session, position), found.position
            if position < found.position or found.start:
                ranked.hit = replace(ranked.hit, request=line)
        return ranked

    def _shown(self, text: str, start: int, stop: int) -> str:
        return passages.excerpt(text, start, stop, self._terms, _WHOLE_CHARS_MAX)

    def _labelled(self, pool: list[Ranked]) -> list[Ranked]:
        """Mark the entries that say what a retired memory said."""
        entries = [each for each in pool if each.hit.kind == "entry"]
        for retired, successor in self._outdated if entries else ():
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

    @cached_property
    def _outdated(self) -> list[tuple[Memory, Memory | None]]:
        """Retired memories and earlier wordings, each with what took its place."""
        db, as_of = self._db, self._request.as_of
        retired = [
            (each, memories.find(db, each.superseded_by) if each.superseded_by else None)
            for each in memories.retired(db, _RETIRED_CHECKED, as_of)
        ]
        edited = [
            (old, new)
            for old, new in memories.reworded(db, _RETIRED_CHECKED, as_of)
            if not hit_order.topic_words(old.content) <= hit_order.topic_words(new.content)
        ]
        return [*retired, *edited]


def _span(found: Candidate, whole: str) -> Span:
    text = whole[found.start : found.stop]
    following = whole[found.stop : found.stop + _INDENT_CHARS_MAX]
    gap = text[len(text.rstrip()) :] + following[: len(following) - len(following.lstrip())]
    return Span(found.piece, found.start, found.stop, gap)


def memory_hit(db: apsw.Connection, memory: Memory, text: str) -> Hit:
    project = None if memory.scope == "global" else memory.project
    return Hit(
        text=text,
        kind=memory.kind,
        at=memory.updated_at,
        id=memory.id,
        author=memory.author,
        project=project,
        classification=markers.level_within(
            text, memory.content, memories.classification(db, memory)
        ),
    )
