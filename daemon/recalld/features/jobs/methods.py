from contextlib import suppress
from datetime import UTC, datetime, timedelta

import apsw
import trio

from recalld.core.config import Config
from recalld.core.privacy import audience
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.erasure import Erasure
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.jobs import queries
from recalld.features.jobs.board import LEASE_PREFIX, Board
from recalld.features.jobs.queries import Job, Wanted
from recalld.features.jobs.settings import JobSettings
from recalld.features.jobs.workers import Failure, Usage, Worker
from recalld_protocol import jobs, limits
from recalld_protocol.common import Fence
from recalld_protocol.errors import Refusal


class Jobs(Service):
    def __init__(self, store: Store, config: Config, board: Board) -> None:
        self._store = store
        self._config = config
        self._board = board

    @serves(jobs.LeaseJob)
    async def lease(self, call: Call, params: jobs.LeaseJob) -> jobs.Offer:
        worker = Worker(
            provider=call.provider or audience.UNKNOWN,
            model=params.model,
            actor=call.actor,
            wanted=Wanted(params.session, params.kinds),
            context_window=params.context_window,
            ttl_ms=params.ttl_ms,
            peer=call.peer,
        )
        deadline = trio.current_time() + params.wait_ms / 1000
        while True:
            change = self._board.change
            taken = await self._board.take(worker)
            left = deadline - trio.current_time()
            if isinstance(taken, jobs.Assignment) or left <= 0 or not self._board.enabled:
                break
            await self._board.rest(change, min(taken, left))
        return jobs.Offer(
            assignment=taken if isinstance(taken, jobs.Assignment) else None,
            open=await self._store.read(lambda db: queries.count_open(db, worker.wanted)),
            enabled=self._board.enabled,
        )

    @serves(jobs.CompleteJob)
    async def complete(self, _: Call, params: jobs.CompleteJob) -> jobs.JobOutcome:
        usage = Usage(params.input_tokens, params.output_tokens)
        fence = Fence(LEASE_PREFIX + params.job, params.token)
        return await self._board.complete(fence, params.text, params.truncated, usage, params)

    @serves(jobs.FailJob)
    async def fail(self, _: Call, params: jobs.FailJob) -> jobs.JobOutcome:
        cause = f"the agent's model {'was not reached' if params.transport else 'gave no answer'}"
        fence = Fence(LEASE_PREFIX + params.job, params.token)
        return await self._board.fail(fence, Failure(cause, params.transport), params)

    @serves(jobs.ListJobs)
    async def list_jobs(self, _: Call, params: jobs.ListJobs) -> jobs.Jobs:
        settings, today = self._config[JobSettings], datetime.now(UTC).date()
        limit = min(params.limit, limits.PAGE_ITEMS_MAX)

        def query(db: apsw.Connection) -> jobs.Jobs:
            return jobs.Jobs(
                enabled=self._board.enabled,
                endpoint=(settings.model or "default") if settings.url else None,
                daily_tokens=settings.daily_tokens,
                spent_today=queries.spent(db, today),
                open=queries.count_open(db, Wanted(params.session)),
                jobs=queries.latest(db, params.session, limit, self._board.running(db)),
                spend=queries.spend(db, today - timedelta(days=params.days - 1)),
            )

        return await self._store.read(query)

    @serves(jobs.CancelJobs)
    async def cancel(self, call: Call, params: jobs.CancelJobs) -> jobs.JobCount:
        def decide(tx: Transaction) -> jobs.JobCount:
            chosen = _chosen(tx.db, params.job, "ending IS NULL")
            for job in chosen:
                self._board.cancel(tx, job.id)
            return jobs.JobCount(len(chosen))

        return await self._store.write(call.actor, params, decide)

    @serves(jobs.RetryJobs)
    async def retry(self, call: Call, params: jobs.RetryJobs) -> jobs.JobCount:
        """The other kinds have had their stand-in, and are asked for anew by their callers."""

        def decide(tx: Transaction) -> jobs.JobCount:
            chosen = _chosen(tx.db, params.job, "ending = 'failed' AND kind = 'distillation'")
            tx.emit(*(job.queued for job in chosen))
            return jobs.JobCount(len(chosen))

        return await self._store.write(call.actor, params, decide)

    async def start(self) -> None:
        """No call survives a restart, and nobody waits for a reflection any more."""

        def decide(tx: Transaction) -> None:
            self._board.release_all(tx)
            for job in queries.open_jobs(tx.db, Wanted(kinds=["reflection"])):
                self._board.cancel(tx, job.id, "the daemon stopped")

        with suppress(Refusal):
            await self._store.maintain(decide)

    async def erase(self, erasure: Erasure) -> None:
        """The answers under way are of prompts from before, so their jobs start over."""
        await self._store.maintain(self._board.release_all)

    def reconfigure(self) -> None:
        self._board.changed()


def _chosen(db: apsw.Connection, job: str | None, condition: str) -> list[Job]:
    if job and not queries.find(db, job):
        raise Refusal("not_found", f"There is no job {job}.", "`recall jobs` lists them.")
    return queries.select(db, f"WHERE {condition} AND coalesce(id = ?, 1) ORDER BY num", (job,))
