"""Handing jobs to workers and taking their answers, for agents and the endpoint alike.

A prompt is made when its job is leased, for that worker's provider, and is never stored.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import apsw
import structlog
import trio

from recalld.core.config import Config, Settings
from recalld.core.privacy import audience
from recalld.core.privacy.audience import Audience
from recalld.core.store.events import Event
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.core.text.tokens import TokenCounter
from recalld.features.jobs import queries, recipes, truncation
from recalld.features.jobs.events import Billed, Deferred, JobFinished, JobQueued, Started
from recalld.features.jobs.queries import Job
from recalld.features.jobs.recipes import Answer, ModelRequest, Recipe, Sieve, Unusable
from recalld.features.jobs.settings import JobSettings, switched_on
from recalld.features.jobs.workers import Failure, Usage, Worker
from recalld.features.leases import grants as lease_rules
from recalld.features.leases import queries as leases
from recalld.features.leases.events import Ended
from recalld.features.leases.keeper import Keeper
from recalld_protocol import jobs
from recalld_protocol.common import Fence, Write
from recalld_protocol.errors import Refusal
from recalld_protocol.jobs import JobKind, JobOutcome
from recalld_protocol.leases import RESERVED_PREFIX
from recalld_protocol.privacy import USER

logger = structlog.get_logger()

LEASE_PREFIX = f"{RESERVED_PREFIX}job/"
_BACK_OFF_SECONDS_MAX = 3600
# A new day brings new tokens, and no event tells of it.
_LOOK_AGAIN_SECONDS = 60
_STARVED = "the model spent its output limit on reasoning"


@dataclass(frozen=True)
class _Call:
    job: Job
    worker: Worker
    prompt: ModelRequest
    sieve: Sieve
    input_tokens: int
    purge: trio.Event
    reasoning_tokens: int

    @property
    def output_tokens(self) -> int:
        return self.prompt.max_output_tokens + self.reasoning_tokens

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Board:
    def __init__(self, store: Store, config: Config, keeper: Keeper, tokens: TokenCounter) -> None:
        self._store = store
        self._config = config
        self._keeper = keeper
        self._tokens = tokens
        self._calls: dict[int, _Call] = {}
        # What each model has shown that it needs for reasoning, on top of a prompt's output limit.
        self._reasoning_tokens: dict[tuple[str, str | None], int] = {}
        self.recipes: dict[JobKind, Recipe] = {}
        # Set and replaced at each change, so that none is missed while a waiter reads.
        self.change = trio.Event()
        for kind in (JobQueued, Started, Deferred, JobFinished):
            store.listen(kind, lambda _: self.changed())
        store.listen(Ended, self._lease_ended)

    @property
    def enabled(self) -> bool:
        return switched_on(self._config.settings)

    def changed(self) -> None:
        self.change.set()
        self.change = trio.Event()

    def tokens_left(self, db: apsw.Connection) -> int:
        return self._config[JobSettings].daily_tokens - queries.spent(db, datetime.now(UTC).date())

    def running(self, db: apsw.Connection) -> set[str]:
        held = leases.with_prefix(db, LEASE_PREFIX)
        live = (each for each in held if self._keeper.remaining(each) > 0)
        return {each.name.removeprefix(LEASE_PREFIX) for each in live}

    def release_all(self, tx: Transaction, job: str = "") -> None:
        """Of one job, or of all."""
        name = LEASE_PREFIX + job
        for lease in leases.named(tx.db, name) if job else leases.with_prefix(tx.db, name):
            self._keeper.release(tx, lease)

    async def ended(self, job: str) -> None:
        while True:
            change = self.change
            if not await self._store.read(lambda db: queries.is_open(db, job)):
                return
            await change.wait()

    async def take(
        self, worker: Worker, pause_seconds: Callable[[], float] = lambda: 0
    ) -> jobs.Assignment | float:
        """A job, or else the seconds until one is due: infinite if none is.

        It gives none after a reload, since the worker may stand for an endpoint that was replaced.
        """
        settings, passed = self._config.settings, set[str]()
        while self.enabled:
            if settings is not self._config.settings:
                return 0
            found = await self._store.read(lambda db: self._next(db, worker, passed))
            if not isinstance(found, Job):
                return (found - datetime.now(UTC)).total_seconds() if found else math.inf
            # Asked only now, since a reply may have begun a pause during the read.
            if (pause := pause_seconds()) > 0:
                return pause
            passed.add(found.id)
            try:
                if assignment := await self._start(found, worker, settings):
                    return assignment
            except Unusable as why:
                await self._abandon(found, str(why))
        return math.inf

    async def rest(self, change: trio.Event, seconds: float) -> None:
        with trio.move_on_after(max(0, min(seconds, _LOOK_AGAIN_SECONDS))):
            await change.wait()

    async def complete(
        self,
        fence: Fence,
        text: str,
        truncated: bool,
        usage: Usage,
        request: Write[JobOutcome] | None = None,
    ) -> JobOutcome:
        """`text` has been redacted."""
        call = self._calls.get(fence.token)

        def conclude(db: apsw.Connection) -> list[Event]:
            if not call or not self._stands(db, call):
                return []
            read = usage.input_tokens or call.input_tokens
            written = usage.output_tokens or self._tokens.count(text)
            billed = Billed(token=fence.token, input_tokens=read, output_tokens=written)
            model = call.worker.model or call.worker.provider
            said, limit = recipes.without_thoughts(text), call.prompt.max_output_tokens
            size = self._tokens.count(said)
            if truncated and truncation.spent_on_reasoning(
                written=written, answer=size, answer_limit=limit
            ):
                if self._allow_more_reasoning(db, call):
                    now = datetime.now(UTC)
                    return [billed, Deferred(job=call.job.id, until=now, cause=_STARVED)]
                if not said:
                    return [billed, *self._failed(db, call.job, _STARVED)]
            # The room for reasoning is not for a longer answer.
            overlong = call.reasoning_tokens > 0 and size > limit and self._tokens.is_exact()
            answer = Answer(said, truncated or overlong, model)
            try:
                with recipes.contained():
                    results = call.prompt.conclude(db, answer)
            except Unusable as why:
                return [billed, *self._failed(db, call.job, str(why))]
            return [billed, *results, JobFinished(job=call.job.id, state="done")]

        return await self._close(fence, call, await self._store.read(conclude), request)

    async def fail(
        self, fence: Fence, failure: Failure, request: Write[JobOutcome] | None = None
    ) -> JobOutcome:
        call, settings = self._calls.get(fence.token), self._config[JobSettings]

        def conclude(db: apsw.Connection) -> list[Event]:
            if not call or not self._stands(db, call):
                return []
            free = Billed(token=fence.token, input_tokens=0, output_tokens=0)
            billed: list[Event] = [] if failure.sent else [free]
            if not failure.transport and not failure.sent:
                # It may be the raised output limit that the server refuses.
                self._reasoning_tokens.pop(call.worker.model_key, None)
            if not failure.transport or call.job.attempts + 1 >= settings.max_attempts:
                return [*billed, *self._failed(db, call.job, failure.cause)]
            own = min(settings.retry_seconds * 2**call.job.attempts, _BACK_OFF_SECONDS_MAX)
            until = datetime.now(UTC) + timedelta(seconds=max(own, failure.retry_seconds))
            return [*billed, Deferred(job=call.job.id, until=until, cause=failure.cause)]

        return await self._close(fence, call, await self._store.read(conclude), request)

    def cancel(self, tx: Transaction, job: str, cause: str | None = None) -> None:
        if queries.is_open(tx.db, job):
            self.release_all(tx, job)
            tx.emit(JobFinished(job=job, state="cancelled", cause=cause))

    def _audience(self, worker: Worker) -> Audience:
        """A job is always for a model, whoever asks for it."""
        provider = None if worker.provider == USER else worker.provider
        return audience.of(self._config.settings, provider)

    def _room(self, db: apsw.Connection, worker: Worker) -> int:
        left = self.tokens_left(db)
        return min(left, worker.context_window or left)

    def _next(self, db: apsw.Connection, worker: Worker, passed: set[str]) -> Job | datetime | None:
        self._audience(worker)
        taken = self.running(db) | passed
        return queries.next_free(
            db, worker.wanted, self._room(db, worker), taken, datetime.now(UTC)
        )

    async def _start(self, job: Job, worker: Worker, settings: Settings) -> jobs.Assignment | None:
        if job.attempts >= self._config[JobSettings].max_attempts:
            raise Unusable("every worker that took it went away")
        purge = self._store.next_purge
        call = await self._store.read(lambda db: self._prepared(db, job, worker, purge))

        def decide(tx: Transaction) -> int | None:
            unchanged = queries.find(tx.db, job.id) == job and settings is self._config.settings
            name = LEASE_PREFIX + job.id
            if not unchanged or not self._stands(tx.db, call) or self._keeper.live(tx.db, name):
                return None
            if call.tokens > self._room(tx.db, worker):
                return None
            token = self._keeper.grant(
                tx, name, "exclusive", worker.actor, worker.ttl_ms, worker.peer
            )
            tx.emit(
                Started(
                    job=job.id,
                    token=token,
                    provider=worker.provider,
                    model=worker.model,
                    input_tokens=call.input_tokens,
                    output_tokens=call.output_tokens,
                )
            )
            return token

        if not (token := await self._store.maintain(decide, actor=worker.actor)):
            return None
        self._calls[token] = call
        return jobs.Assignment(
            job=job.id,
            kind=job.queued.kind,
            lease=LEASE_PREFIX + job.id,
            token=token,
            system=call.prompt.system,
            prompt=call.prompt.text,
            max_output_tokens=call.output_tokens,
            classification=call.sieve.level,
        )

    def _prepared(self, db: apsw.Connection, job: Job, worker: Worker, purge: trio.Event) -> _Call:
        if not queries.is_open(db, job.id):
            raise Unusable("it has ended")
        cleared = self._audience(worker)
        sieve = Sieve(cleared)
        with recipes.contained():
            prompt = self.recipes[job.queued.kind].prepare(db, job.queued, sieve)
        if not cleared.admits(prompt.text, sieve.level):
            raise Unusable("its prompt failed the last privacy check")
        tokens = self._tokens.count(prompt.system + prompt.text)
        spare = max(0, self._room(db, worker) - tokens - prompt.max_output_tokens)
        reasoning = min(self._reasoning_tokens.get(worker.model_key, 0), spare)
        return _Call(job, worker, prompt, sieve, tokens, purge, reasoning)

    def _allow_more_reasoning(self, db: apsw.Connection, call: _Call) -> bool:
        """Raise the limit of this model's later calls. Says whether this job can have one."""
        key, more = call.worker.model_key, truncation.more_reasoning(call.reasoning_tokens)
        self._reasoning_tokens[key] = max(more, self._reasoning_tokens.get(key, 0))
        has_attempts = call.job.attempts + 1 < self._config[JobSettings].max_attempts
        has_room = self._room(db, call.worker) > call.tokens
        return more > call.reasoning_tokens and has_attempts and has_room

    def _stands(self, db: apsw.Connection, call: _Call) -> bool:
        """A prompt from before a purge may hold what was erased, and so may its answer."""
        return not call.purge.is_set() and queries.is_open(db, call.job.id)

    def _failed(self, db: apsw.Connection, job: Job, cause: str) -> list[Event]:
        logger.warning("a model job failed", job=job.id, cause=cause)
        stand_in: Sequence[Event] = ()
        with suppress(Unusable), recipes.contained():
            stand_in = self.recipes[job.queued.kind].give_up(db, job.queued, cause)
        return [*stand_in, JobFinished(job=job.id, state="failed", cause=cause)]

    async def _abandon(self, job: Job, cause: str) -> None:
        def stand_in(db: apsw.Connection) -> list[Event]:
            return self._failed(db, job, cause) if queries.is_open(db, job.id) else []

        def decide(tx: Transaction, events: list[Event]) -> None:
            if queries.find(tx.db, job.id) == job and job.id not in self.running(tx.db):
                tx.emit(*events)

        await self._store.derive(stand_in, decide)

    async def _close(
        self,
        fence: Fence,
        call: _Call | None,
        events: Sequence[Event],
        request: Write[JobOutcome] | None,
    ) -> JobOutcome:
        """Even without a `call` this asks the writer, which answers a repeat from its receipt."""

        def decide(tx: Transaction) -> JobOutcome:
            lease = self._keeper.check(tx.db, fence)
            if not call or not self._stands(tx.db, call):
                raise lease_rules.stale(fence.name, fence.token)
            self._keeper.release(tx, lease)
            tx.emit(*events)
            (job,) = queries.select(tx.db, "WHERE id = ?", (call.job.id,))
            return JobOutcome(state=job.ending or "queued", cause=job.cause)

        actor = call.worker.actor if call else "daemon"
        try:
            if request:
                return await self._store.write(actor, request, decide)
            return await self._store.maintain(decide)
        except Refusal as refusal:
            if refusal.kind == "stale_token":
                refusal.hint = "The job was cancelled or passed on. Drop it, and lease another."
            raise

    def _lease_ended(self, event: Ended) -> None:
        if event.name.startswith(LEASE_PREFIX):
            self._calls.pop(event.token, None)
            self.changed()
