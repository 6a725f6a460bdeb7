"""Asking the bank while the local search runs. Whatever goes wrong, recall goes on without it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

import apsw
import structlog
import trio

from recalld.core.config import Config
from recalld.core.privacy.audience import PLACEHOLDER
from recalld.core.privacy.gate import Privacy
from recalld.core.store.store import Store
from recalld.core.text.synonyms import SynonymFile
from recalld.core.text.tokens import TokenCounter
from recalld.features.bank import answers, bank_tags, ranking, sharing
from recalld.features.bank import queries as outbox
from recalld.features.bank.answers import Excerpt
from recalld.features.bank.delivery import Delivery
from recalld.features.bank.hindsight import Results, Trouble
from recalld.features.bank.methods import Bank
from recalld.features.bank.ranking import Frequencies
from recalld.features.bank.settings import BankSettings
from recalld.features.callers.callers import Caller
from recalld.features.corpus import corpus
from recalld.features.corpus.sources import PRIMARY
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.projects.folders import Folder
from recalld.features.recall import question
from recalld.features.recall.hit_order import Ranked
from recalld.features.recall.learning import queries as learning
from recalld.features.recall.question import Question
from recalld.features.recall.ranker import Weights
from recalld.features.recall.requests import Resolved
from recalld.features.retention import retention_terms
from recalld.features.sessions.events import Described
from recalld_protocol.bank import Reply
from recalld_protocol.errors import Refusal
from recalld_protocol.recall import Recall
from recalld_protocol.tags import TagGroup

logger = structlog.get_logger()

_QUERY_CHARS_MAX = 800
# The server refuses over 500, and its versions count with different vocabularies.
_QUERY_TOKENS_MAX = 450
_TOKENS = {True: 3000, False: 8000}
_PASSAGES = {True: 8, False: 48}


@dataclass(frozen=True)
class Inquiry:
    """What is sent to the bank, and what its answer is then measured against."""

    resolved: Resolved
    query: str
    groups: list[TagGroup]
    questions: list[Question]
    weights: Weights


@dataclass
class BankQuery:
    """One inquiry, and what has come of it."""

    search: "BankSearch"
    inquiry: Inquiry
    reply: Reply | None = None
    ranked: list[Ranked] = field(default_factory=list)

    async def send(self, began: float) -> None:
        await self.search.ask(self, began)

    def merged(self, local: list[Ranked]) -> list[Ranked]:
        request = self.inquiry.resolved.request
        return ranking.merged(local, self.ranked, request) if self.ranked else local


@dataclass(frozen=True)
class _Rest:
    """After a miss, requests that can wait no longer than it did leave the bank out."""

    delivery: Delivery | None = None
    misses: int = 0
    missed_ms: int = 0
    until: float = -math.inf


class BankSearch:
    def __init__(
        self,
        store: Store,
        config: Config,
        privacy: Privacy,
        bank: Bank,
        embedding: Embeddings,
        synonyms: SynonymFile,
        tokens: TokenCounter,
    ) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._bank = bank
        self._embedding = embedding
        self._synonyms = synonyms
        self._tokens = tokens
        self._rest = _Rest()

    def query(
        self, db: apsw.Connection, resolved: Resolved, folder: Folder | None
    ) -> BankQuery | None:
        inquiry = self._deadline_ms(resolved.params) and self._inquiry(db, resolved, folder)
        return BankQuery(self, inquiry) if inquiry else None

    def _deadline_ms(self, params: Recall) -> int:
        """0 if the bank is not to be asked. It holds only the present, as facts and entries."""
        settings = self._config[BankSettings]
        if (
            not self._bank.in_use
            or any((params.as_of, params.after, params.before))
            or {*(params.kinds or ["fact"])}.isdisjoint(("fact", "entry"))
        ):
            return 0
        usual = settings.auto_deadline_ms if params.auto else settings.deadline_ms
        return usual if params.bank_deadline_ms is None or not usual else params.bank_deadline_ms

    def _inquiry(
        self, db: apsw.Connection, resolved: Resolved, folder: Folder | None
    ) -> Inquiry | None:
        """None if the query may not leave, or is not worth sending."""
        where, params, tagged = resolved.where, resolved.params, resolved.tagged
        cleared, link = sharing.clearance(self._config.settings), outbox.link(db)
        place = outbox.place_of_request(db, where, folder)
        shared = where.everywhere or self._config[BankSettings].shares(place.name)
        if not (cleared and link and shared) or (params.auto and _off_the_record(db, where)):
            return None
        # Before it is cut, which could part a span from its markers.
        text = self._privacy.redactor().redact(cleared.masked(params.query))
        lines, query = self._shortened(text.replace(PLACEHOLDER, " "), resolved.query_chars)
        today, synonyms = datetime.now().astimezone().date(), self._synonyms.current()
        parsed = (question.parse(line, (), synonyms, today) for line in lines)
        asked = [each for each in parsed if (each.topic_words if params.auto else each.terms)]
        groups = [
            TagGroup(negated=TagGroup(tags=[bank_tags.store_tag(link.store)])),
            *([] if where.everywhere else [place.reach()]),
            # The rest of a filter means something else there, and is applied to the answer.
            *(e for e in (tagged.groups if tagged else ()) if e.tags and e.match != "exact"),
        ]
        groups = cleared.screened(groups)
        weights = learning.choose(db, where.settings).weights
        return Inquiry(resolved, query, groups, asked, weights) if asked else None

    def _shortened(self, text: str, query_chars: int) -> tuple[list[str], str]:
        """The lines that matter, and a query of them that the server takes."""
        chars = _QUERY_CHARS_MAX
        while True:
            lines = question.focus(text, min(query_chars, chars))
            query = "\n".join(lines)[:chars]
            # An estimate can be too low, but no text has more tokens than bytes.
            size = self._tokens.count(query) if self._tokens.is_exact() else len(query.encode())
            if size <= _QUERY_TOKENS_MAX:
                return lines, query
            chars = chars * 3 // 4

    async def ask(self, query: BankQuery, began: float) -> None:
        """Fill in the query's reply by the deadline, which counts from when the request `began`."""
        allowed_ms = self._deadline_ms(query.inquiry.resolved.params)
        query.reply = "late"
        with trio.move_on_at(began + allowed_ms / 1000):
            if not (delivery := await self._bank.ready()):
                query.reply = "failed"
            elif delivery.told_to_wait or self._rests(delivery, allowed_ms):
                query.reply = "resting"
            else:
                await self._ask(delivery, query, allowed_ms)

    async def _ask(self, delivery: Delivery, query: BankQuery, allowed_ms: int) -> None:
        inquiry = query.inquiry
        params, rejected = inquiry.resolved.params, False
        try:
            found = await delivery.server.recall(
                inquiry.query, inquiry.groups, params.budget or "mid", _TOKENS[params.auto]
            )
            if found.results:
                local = await self._store.read(partial(_frequencies, asked=inquiry.questions))
                rank = partial(self._ranked, found, delivery.link.store, inquiry, local)
                query.ranked = await trio.to_thread.run_sync(rank, abandon_on_cancel=True)
            query.reply = "answered"
        except Exception as error:
            query.reply = "failed"
            if isinstance(error, Trouble):
                delivery.respect(error)
                # This query's fault is no reason to leave the bank out of the next.
                rejected = error.status in (400, 413, 422)
            cause = error.cause if isinstance(error, Trouble) else type(error).__name__
            logger.warning("recall went on without the bank", cause=cause)
        finally:
            self._note(delivery, allowed_ms, answered=rejected or query.reply == "answered")

    def _rests(self, delivery: Delivery, allowed_ms: int) -> bool:
        rest = self._rest
        recent = rest.delivery is delivery and trio.current_time() < rest.until
        return recent and allowed_ms <= rest.missed_ms

    def _note(self, delivery: Delivery, allowed_ms: int, *, answered: bool) -> None:
        rest = self._rest if self._rest.delivery is delivery else _Rest()
        if not answered:
            seconds = sharing.backoff(self._config[BankSettings].retry_seconds, rest.misses + 1)
            self._rest = _Rest(delivery, rest.misses + 1, allowed_ms, trio.current_time() + seconds)
        elif allowed_ms <= rest.missed_ms:
            self._rest = _Rest()

    def _ranked(
        self, found: Results, store: str, inquiry: Inquiry, local: Sequence[Frequencies]
    ) -> list[Ranked]:
        params, audience = inquiry.resolved.params, inquiry.resolved.request.audience
        given = answers.excerpts(
            found, store, inquiry.resolved.tagged, self._privacy.redactor(), datetime.now(UTC)
        )
        excerpts: list[Excerpt] = [
            each
            for each in given
            if each.hit.kind in (params.kinds or (each.hit.kind,))
            and audience.admits(each.hit.text, each.hit.classification)
        ]
        ranked = [
            each
            for asked, frequencies in zip(
                inquiry.questions if excerpts else (), local, strict=False
            )
            for each in ranking.rank(
                excerpts,
                asked,
                frequencies,
                partial(self._embedding.cosines, asked.meaning),
                weights=inquiry.weights,
                considered=_PASSAGES[params.auto],
                calibrated=self._embedding.calibrated,
            )
        ]
        for each in ranked:
            each.hit = each.hit if audience.person else audience.screened(each.hit)
        return ranking.best_of_each(ranked)


def _off_the_record(db: apsw.Connection, where: Caller) -> bool:
    """A prompt that is not to be kept here is not sent elsewhere unasked."""
    about = where.session.about if where.session else Described(session="", folder=where.folder)
    try:
        terms = retention_terms.terms(db, where.settings, about)
        terms.check_saving(datetime.now(UTC))
    except Refusal:
        return True
    return about.excluded


def _frequencies(db: apsw.Connection, asked: Sequence[Question]) -> list[Frequencies]:
    def found(expression: str) -> int:
        return sum(corpus.postings(db, source, expression).size for source in PRIMARY)

    total = sum(corpus.passage_count(db, source) for source in PRIMARY)
    return [Frequencies([found(term.expression) for term in each.sought], total) for each in asked]
