"""The daemon's own worker, which runs jobs on the configured endpoint."""

import math

import trio

from recalld.core.config import Config
from recalld.core.privacy import audience
from recalld.core.privacy.gate import Privacy
from recalld.core.service import Service
from recalld.features.jobs import chat
from recalld.features.jobs.board import Board
from recalld.features.jobs.settings import JobSettings
from recalld.features.jobs.workers import Failure, Worker
from recalld_protocol.common import Fence
from recalld_protocol.errors import Refusal
from recalld_protocol.jobs import Assignment
from recalld_protocol.privacy import USER

_RETRY_SECONDS = 5
_PAUSE_SECONDS_MAX = 600


class Endpoint(Service):
    def __init__(self, config: Config, privacy: Privacy, board: Board) -> None:
        self._config = config
        self._privacy = privacy
        self._board = board
        self._calls = 0
        # The change that it has seen to leave nothing to do.
        self._idle_until: trio.Event | None = None
        self._problem: str | None = None
        self._busy_replies = 0
        self._paused_until = -math.inf

    @property
    def configured(self) -> bool:
        return self._board.enabled and bool(self._config[JobSettings].url)

    async def run(self) -> None:
        async with trio.open_nursery() as calls:
            while True:
                change, seconds = self._board.change, math.inf
                settings = self._config[JobSettings]
                if self.configured and self._calls < settings.parallel:
                    self._idle_until = None
                    seconds = await self._start_next(calls, settings)
                self._idle_until = change if seconds == math.inf else None
                await self._board.rest(change, seconds)

    def reconfigure(self) -> None:
        self._problem, self._busy_replies, self._paused_until = None, 0, -math.inf

    def backlog(self) -> int:
        """Jobs that wait for an agent or for tomorrow's tokens are not the daemon's to finish."""
        looking = self.configured and (self._idle_until is None or self._idle_until.is_set())
        return self._calls + looking

    def warnings(self) -> list[str]:
        return [f"The last model job failed: {self._problem}."] if self._problem else []

    async def _start_next(self, calls: trio.Nursery, settings: JobSettings) -> float:
        """Returns how long to rest."""
        named = settings.provider not in ("", USER)
        worker = Worker(settings.provider if named else audience.UNKNOWN, settings.model or None)
        try:
            local = audience.of(self._config.settings, worker.provider).local
            taken = await self._board.take(worker, lambda: self._paused_until - trio.current_time())
        except Refusal as refusal:
            self._problem = refusal.message.rstrip(".")
            return math.inf
        if not isinstance(taken, Assignment):
            return taken
        self._calls += 1
        calls.start_soon(self._work, taken, settings, local)
        return 0

    async def _work(self, assignment: Assignment, settings: JobSettings, local: bool) -> None:
        try:
            reply = await chat.ask(settings, assignment, local=local)
            self._problem = reply.cause if isinstance(reply, Failure) else None
            if settings == self._config[JobSettings]:
                self._pace(reply, settings)
            while not await self._hand_in(Fence(assignment.lease, assignment.token), reply):
                await self._board.rest(self._board.change, _RETRY_SECONDS)
        finally:
            self._calls -= 1
            self._board.changed()

    def _pace(self, reply: chat.Reply | Failure, settings: JobSettings) -> None:
        """A busy endpoint is spared every job, or each would use up its attempts on it."""
        if not isinstance(reply, Failure):
            self._busy_replies = 0
            return
        seconds = reply.retry_seconds if reply.transport else 0
        if reply.busy:
            own = settings.retry_seconds * 2 ** min(self._busy_replies, 20)
            seconds = max(seconds, min(own, _PAUSE_SECONDS_MAX))
            self._busy_replies += 1
        self._paused_until = max(self._paused_until, trio.current_time() + seconds)

    async def _hand_in(self, fence: Fence, reply: chat.Reply | Failure) -> bool:
        """An answer has been paid for, so it is kept until the store can take it."""
        try:
            if isinstance(reply, Failure):
                await self._board.fail(fence, reply)
            else:
                text = await trio.to_thread.run_sync(self._privacy.redactor().redact, reply.text)
                await self._board.complete(fence, text, reply.truncated, reply.usage)
        except Refusal as refusal:
            return refusal.kind == "stale_token"
        return True
