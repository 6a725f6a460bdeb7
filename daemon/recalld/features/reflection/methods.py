from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

import apsw
import trio
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.privacy import audience, markers
from recalld.core.privacy.gate import Privacy
from recalld.core.server.calls import Call, Router, serves
from recalld.core.service import Service
from recalld.core.store.events import Event
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.core.text import fence
from recalld.core.text.tokens import TokenCounter
from recalld.features.bank.settings import BankSettings
from recalld.features.jobs import queries as jobs
from recalld.features.jobs.board import Board
from recalld.features.jobs.endpoint import Endpoint
from recalld.features.jobs.events import JobQueued, new_id
from recalld.features.jobs.recipes import Answer, ModelRequest, Sieve, Unusable
from recalld.features.jobs.settings import JobSettings
from recalld.features.recall.settings import EFFORTS
from recalld.features.reflection import prompts
from recalld_protocol import recall, reflection
from recalld_protocol.common import Classification
from recalld_protocol.entries import Hit
from recalld_protocol.errors import Refusal
from recalld_protocol.observations import DerivedKind

_OUTPUT_TOKENS = 500
_OVERHEAD_TOKENS = 1000
_DERIVED_SHARE = 4
# An agent that works off jobs is already waiting for one.
_PICK_UP_SECONDS = 2


@dataclass
class _Question:
    """Neither it nor its answer is ever stored, so its job ends with the request."""

    text: str
    evidence: list[Hit]
    purge: trio.Event
    answer: str | None = None
    cited: Sequence[int] = ()
    model: str | None = None
    level: Classification = "normal"


class Reflections(Service):
    """It is also the recipe of the jobs of kind `reflection`."""

    def __init__(
        self,
        store: Store,
        config: Config,
        privacy: Privacy,
        router: Router,
        board: Board,
        endpoint: Endpoint,
        tokens: TokenCounter,
    ) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._router = router
        self._board = board
        self._endpoint = endpoint
        self._tokens = tokens
        self._questions: dict[str, _Question] = {}
        board.recipes["reflection"] = self

    @serves(reflection.Reflect)
    async def reflect(self, call: Call, params: reflection.Reflect) -> reflection.Reflection:
        if not params.query.strip():
            raise Refusal("invalid_params", "The question is empty.", "Ask something.")
        reader, purge = audience.of(self._config.settings, call.provider), self._store.next_purge
        question = _Question(params.query, await self._evidence(call, params), purge)
        if not question.evidence:
            note: str | None = "Nothing in memory bears on the question."
        elif why := await self._ask(call, params, question):
            note = f"There is no written answer, since {why}. Here is the evidence in time order."
        else:
            note = None
        if purge.is_set():
            return await self.reflect(call, params)
        answer = None if note else reader.quoted(question.answer or "", question.level)
        cited = list(question.cited) if answer else []
        return reflection.Reflection(
            answer=answer,
            note=note,
            model=question.model if answer else None,
            evidence=question.evidence,
            cited=cited,
            text=prompts.block(answer, note, question.evidence, cited),
        )

    def prepare(self, db: apsw.Connection, job: JobQueued, sieve: Sieve) -> ModelRequest:
        question = self._questions.get(job.job)
        if not question or question.purge.is_set():
            raise Unusable("nobody waits for it")
        sent = {
            number: replace(hit, text=text, context=hit.context and sieve.masked(hit.context))
            for number, hit in enumerate(question.evidence, start=1)
            if (text := sieve.whole(hit.text, hit.classification))
        }
        if not sent:
            raise Unusable("none of the evidence may be sent to the model")
        asked = sieve.masked(self._privacy.redactor().redact(question.text))

        def conclude(db: apsw.Connection, answer: Answer) -> list[Event]:
            # The level goes on the whole answer, so the model's own markers are noise.
            answer = Answer(markers.bare(answer.text), answer.truncated, answer.model)
            question.answer, question.cited = prompts.checked(answer, sent)
            question.model, question.level = answer.model, sieve.level
            return []

        quoted = fence.block([prompts.numbered(*each) for each in sent.items()])
        return ModelRequest(
            prompts.INSTRUCTIONS, prompts.asking(asked, quoted), _OUTPUT_TOKENS, conclude
        )

    def give_up(self, db: apsw.Connection, job: JobQueued, cause: str) -> Sequence[Event]:
        return ()

    async def _evidence(self, call: Call, params: reflection.Reflect) -> list[Hit]:
        """What was drawn from history has a share of the budget, and the rest is plain recall."""
        tokens = EFFORTS[params.budget].tokens if params.max_tokens is None else params.max_tokens
        if self._board.enabled:
            spare = self._config[JobSettings].request_tokens - _OUTPUT_TOKENS - _OVERHEAD_TOKENS
            tokens = min(tokens, spare)
        shared = ("query", "session", "cwd", "budget", "tags", "tags_match", "tag_groups")
        asked = recall.Recall(**{name: getattr(params, name) for name in shared})
        derived = await self._router.invoke(
            call,
            replace(
                asked,
                kinds=list(get_args(DerivedKind)),
                limit=EFFORTS[params.budget].hits // 2,
                max_tokens=tokens // _DERIVED_SHARE,
                bank_deadline_ms=0,
            ),
        )
        bank_deadline_ms = self._config[BankSettings].reflect_deadline_ms
        rest = replace(asked, max_tokens=tokens - derived.tokens, bank_deadline_ms=bank_deadline_ms)
        plain = await self._router.invoke(call, rest)
        return sorted([*plain.hits, *derived.hits], key=lambda hit: hit.at)

    async def _ask(self, call: Call, params: reflection.Reflect, question: _Question) -> str | None:
        """Have a model fill in the answer, or say why none did."""
        if not self._board.enabled:
            return "no model is in use (model jobs are off)"
        id = new_id()

        def size(db: apsw.Connection) -> int:
            quoted = prompts.block(
                None, prompts.INSTRUCTIONS + question.text, question.evidence, ()
            )
            return self._tokens.count(quoted) + _OUTPUT_TOKENS

        def queue(tx: Transaction, tokens: int) -> bool:
            if affordable := tokens <= self._board.tokens_left(tx.db):
                tx.emit(JobQueued(job=id, kind="reflection", session=params.session, tokens=tokens))
            return affordable

        self._questions[id] = question
        try:
            if not await self._store.derive(size, queue, actor=call.actor):
                return "the day's tokens for model jobs are spent"
            with trio.move_on_after(params.wait_ms / 1000):
                return await self._outcome(id)
            return "the model did not answer in time"
        except Refusal as refusal:
            return f"no job could be queued ({refusal.kind})"
        finally:
            del self._questions[id]
            with trio.CancelScope(shield=True), suppress(Refusal):
                await self._store.maintain(lambda tx: self._board.cancel(tx, id))

    async def _outcome(self, id: str) -> str | None:
        with trio.move_on_after(_PICK_UP_SECONDS):
            await self._board.ended(id)
        job = await self._store.read(lambda db: jobs.find(db, id))
        if job and not (job.ending or job.attempts or self._endpoint.configured):
            return "no endpoint is configured and no agent took the job"
        await self._board.ended(id)
        job = await self._store.read(lambda db: jobs.find(db, id))
        if job and job.ending == "done":
            return None
        return job.cause if job and job.cause else "its job was cancelled"
