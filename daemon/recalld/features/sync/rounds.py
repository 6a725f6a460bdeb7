"""When to exchange with a space, and what to say when that fails."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime

import structlog
import trio
from msgspec.structs import replace

from recalld.core.concurrency import Bell
from recalld.core.config import Config
from recalld.core.places import Place, PlaceError, open_place
from recalld.core.store.store import Store
from recalld.features.sync.settings import SyncSettings
from recalld_protocol.errors import Kind, Refusal
from recalld_protocol.paths import Paths
from recalld_protocol.sync import SyncProblem

logger = structlog.get_logger()

BUSY_SECONDS = 1.5
REST_SECONDS = 60
# It is at rest once nothing has been written to the store for this long.
REST_AFTER_SECONDS = 120
# Its commits are no work here: a large team always has news, and no machine would ever rest.
TEAM_ACTOR = "team"


class Stopped(Exception):
    def __init__(self, problem: SyncProblem) -> None:
        self.problem = problem


class Rounds:
    """The loop of one space. Whoever holds `_turn` keeps it from exchanging."""

    starts_at_rest = True

    def __init__(self, store: Store, config: Config, paths: Paths) -> None:
        self._store = store
        self._config = config
        self._paths = paths
        self._turn = trio.Lock()
        self._exchanging = trio.CancelScope()
        self._reopen = False
        self._wake = trio.Event()
        self._exchanged = Bell()
        self._asked = self._answered = 0
        self.exchanged_at: datetime | None = None
        self.problems: list[SyncProblem] = []

    async def _exchange(self, *, asked: bool) -> None:
        raise NotImplementedError

    def _close(self) -> None:
        raise NotImplementedError

    async def run(self) -> None:
        work, failures = self._work(), 0
        busy_at = -float("inf") if self.starts_at_rest else trio.current_time()
        try:
            while True:
                self._wake, asked = trio.Event(), self._asked
                async with self._turn:
                    with trio.CancelScope() as self._exchanging:
                        worked = await self.attempt(asked=asked > self._answered)
                        failures = 0 if worked else failures + 1
                if self._exchanging.cancelled_caught:
                    continue
                self._answered = asked
                self._exchanged.ring()
                if work != self._work():
                    busy_at, work = trio.current_time(), self._work()
                resting = trio.current_time() - busy_at > REST_AFTER_SECONDS
                await self._pause(failures, resting=resting)
        finally:
            self._close()

    def wake(self) -> None:
        self._wake.set()

    def reconfigure(self) -> None:
        """Nothing more may go by the settings that were in force."""
        self._reopen = True
        self._exchanging.cancel()
        self.wake()

    async def next_exchange(self) -> None:
        """Returns once one that began after this call has ended."""
        self._asked = ticket = self._asked + 1
        self.wake()
        while self._answered < ticket:
            await self._exchanged.wait()

    async def attempt(self, *, asked: bool) -> bool:
        """No failure here may stop the daemon."""
        try:
            await self._exchange(asked=asked)
            return True
        except Stopped as stopped:
            problem = stopped.problem
        except PlaceError as error:
            problem = SyncProblem("place", error.message, error.remedy)
            if error.kind == "missing":
                again = " If it was emptied, the same `recall sync create` as at first refills it."
                problem = replace(problem, remedy=error.remedy + again)
        except Refusal as refusal:
            problem = SyncProblem("failed", refusal.message, refusal.hint)
        except Exception as error:
            message = f"The exchange failed with {type(error).__name__}."
            problem = SyncProblem("failed", message, f"See {self._paths.diagnostics}.")
            if self.problems != [problem]:
                logger.exception("an exchange failed")
        self.problems = [problem]
        return False

    def _settings(self) -> SyncSettings:
        if mistake := self._config.settings.closed.get(SyncSettings.table):
            message = f"Nothing is exchanged while the sync settings are wrong: {mistake}."
            remedy = "Correct them, then run `recall config --reload`."
            raise Stopped(SyncProblem("settings", message, remedy))
        return self._config[SyncSettings]

    def _work(self) -> int:
        return self._store.commits_not_by(TEAM_ACTOR)

    async def _pause(self, failures: int, *, resting: bool) -> None:
        async def wake_on_work(work: int) -> None:
            while self._work() == work:
                await self._store.committed.wait()
            self.wake()

        seconds = REST_SECONDS if resting else BUSY_SECONDS * 2 ** min(failures, 6)
        with trio.move_on_after(min(seconds, REST_SECONDS)):
            async with trio.open_nursery() as nursery:
                if resting:
                    nursery.start_soon(wake_on_work, self._work())
                await self._wake.wait()
                nursery.cancel_scope.cancel()


def place_at(address: str, config: Config) -> Place:
    return open_place(address, endpoint=config[SyncSettings].endpoint)


@contextmanager
def visit(address: str, config: Config) -> Iterator[Place]:
    """For a request, which is refused if the place fails."""
    try:
        with closing(place_at(address, config)) as place:
            yield place
    except PlaceError as error:
        kind: Kind = "invalid_params" if error.kind == "invalid" else "unavailable"
        raise Refusal(kind, error.message, error.remedy) from error


def unfinished() -> Refusal:
    hint = "It goes on, and `recall sync status` shows how far it is."
    return Refusal("unavailable", "The exchange has not finished yet.", hint)
