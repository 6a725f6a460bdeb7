"""This store as a member of a space: joining, leaving, and when to exchange."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import structlog
import trio
from msgspec.structs import replace

from recalld.core.concurrency import Bell
from recalld.core.config import Config
from recalld.core.places import Place, PlaceError, open_place
from recalld.core.privacy.gate import Privacy
from recalld.core.privacy.settings import PrivacySettings
from recalld.core.store.events import Event
from recalld.core.store.store import Store
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.sync import keys, queries, reports, sealing
from recalld.features.sync.events import Joined, Left, Noticed
from recalld.features.sync.exchange import Cloned, Exchanger
from recalld.features.sync.keys import Keys
from recalld.features.sync.pages import Farewell
from recalld.features.sync.receiving import ACTOR, Purge
from recalld.features.sync.sealing import Unreadable
from recalld.features.sync.settings import SyncSettings
from recalld.features.sync.shelf import Absent, Shelf, blocking
from recalld_protocol.errors import Kind, Refusal
from recalld_protocol.paths import Paths
from recalld_protocol.sync import SpaceStatus, SyncProblem

logger = structlog.get_logger()

BUSY_SECONDS = 1.5
REST_SECONDS = 60
# It is at rest once nothing has been written to the store for this long.
REST_AFTER_SECONDS = 120
_PAGES_TRIED_FOR_KEY = 3


class _Stopped(Exception):
    def __init__(self, problem: SyncProblem) -> None:
        self.problem = problem


class Member:
    def __init__(
        self,
        store: Store,
        config: Config,
        privacy: Privacy,
        paths: Paths,
        purge: Purge,
        embeddings: Embeddings,
    ) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._paths = paths
        self._purge = purge
        self._embeddings = embeddings
        self._turn = trio.Lock()
        self._exchanger: Exchanger | None = None
        self._exchanging = trio.CancelScope()
        self._reopen = False
        self._wake = trio.Event()
        self._exchanged = Bell()
        self._asked = self._answered = 0
        self._exchanged_at: datetime | None = None
        self.problems: list[SyncProblem] = []

    async def run(self) -> None:
        seq, busy_at, failures = self._store.seq, -float("inf"), 0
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
                if seq != self._store.seq:
                    seq, busy_at = self._store.seq, trio.current_time()
                resting = trio.current_time() - busy_at > REST_AFTER_SECONDS
                await self._pause(failures, resting=resting)
        finally:
            self._close()

    def reconfigure(self) -> None:
        """Nothing more may go by the settings that were in force."""
        self._reopen = True
        self._exchanging.cancel()
        self._wake.set()

    async def now(self, seconds: float) -> SpaceStatus:
        await self._require_space()
        with trio.move_on_after(seconds):
            self._asked = ticket = self._asked + 1
            self._wake.set()
            while self._answered < ticket:
                await self._exchanged.wait()
            return await self.status()
        hint = "It goes on, and `recall sync status` shows how far it is."
        raise Refusal("unavailable", "The exchange has not finished yet.", hint)

    async def status(self) -> SpaceStatus:
        space = await self._store.read(reports.space)
        if self._exchanger:
            space = replace(space, **vars(self._exchanger.shelf.place.usage))
        return replace(space, exchanged_at=self._exchanged_at, problems=self.problems)

    async def create(self, address: str) -> str:
        async with self._turn:
            joined, own = await self._store.read(queries.joined), keys.load(self._paths)
            if joined and not own:
                raise _already_joined(joined)
            mine = own if joined and own else self._fresh(sealing.new_key())
            with self._visit(address) as place:
                if joined and joined.place != place.address:
                    raise _already_joined(joined)
                await blocking(place.create)
                if not joined and await Shelf(place, mine.seal()).bells():
                    raise Refusal(
                        "conflict",
                        f"There is a space at {place.address} already.",
                        "Use `recall sync join`, or choose an empty place.",
                    )
                await self._enter(place.address, mine)
        return mine.key

    async def join(self, address: str, key: str) -> None:
        if not sealing.is_key(key):
            hint = "It is the last line that `recall sync create` printed: recalld-key-…"
            raise Refusal("invalid_params", "That is not the key of a space.", hint)
        async with self._turn:
            joined, own = await self._store.read(queries.joined), keys.load(self._paths)
            mine = own if joined and own and own.key == key else self._fresh(key)
            with self._visit(address) as place:
                await _check_key(Shelf(place, mine.seal()))
                if joined and joined.space != mine.seal().space:
                    raise _already_joined(joined)
                await self._enter(place.address, mine)

    async def forget(self, machine: str) -> None:
        own = (await self._require_space()).origin
        known = await self._store.read(queries.origins)
        # One whose pages cannot be read has only an id.
        rung = self._exchanger.bells if self._exchanger else {}
        others = [
            Farewell.to(each.id, each.pages)
            for each in ({id: queries.Origin(id) for id in rung} | known).values()
            if machine in (each.machine, each.id[: reports.ID_CHARS])
            and not (each.forgotten or each.id == own)
        ]
        if len(others) != 1:
            message = f"{len(others)} other machines have the name or id {machine}."
            hint = "Give an id from `recall sync status`."
            raise Refusal("conflict" if others else "not_found", message, hint)
        await self._emit(Noticed(notice=others[0]))
        if self._exchanger:
            self._exchanger.audit_due = True
        self._wake.set()

    async def leave(self) -> None:
        self._exchanging.cancel()
        async with self._turn:
            if await self._store.read(queries.joined):
                await self._emit(Left())
            await trio.to_thread.run_sync(keys.remove, self._paths)
            self._close()
            self.problems, self._exchanged_at = [], None

    async def _pause(self, failures: int, *, resting: bool) -> None:
        async def wake_on_commit(seq: int) -> None:
            if self._store.seq == seq:
                await self._store.committed.wait()
            self._wake.set()

        seconds = REST_SECONDS if resting else BUSY_SECONDS * 2 ** min(failures, 6)
        with trio.move_on_after(min(seconds, REST_SECONDS)):
            async with trio.open_nursery() as nursery:
                if resting:
                    nursery.start_soon(wake_on_commit, self._store.seq)
                await self._wake.wait()
                nursery.cancel_scope.cancel()

    async def attempt(self, *, asked: bool) -> bool:
        """No failure here may stop the daemon."""
        try:
            if joined := await self._store.read(queries.joined, background=True):
                await self._exchange(joined, asked=asked)
            return True
        except _Stopped as stopped:
            problem = stopped.problem
        except PlaceError as error:
            problem = SyncProblem("place", error.message, error.remedy)
            if error.kind == "missing":
                again = " If it was emptied, `recall sync create` with the same place refills it."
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

    async def _exchange(self, joined: Joined, *, asked: bool) -> None:
        settings, redactor = self._config[SyncSettings], self._privacy.redactor()
        if mistake := self._config.settings.closed.get(SyncSettings.table):
            message = f"Nothing is exchanged while the sync settings are wrong: {mistake}."
            remedy = "Correct them, then run `recall config --reload`."
            raise _Stopped(SyncProblem("settings", message, remedy))
        muted = self._config[PrivacySettings].default_classification == "local-only"
        exchanger = await self._open(joined)
        try:
            news = await exchanger.run(settings, redactor, muted=muted, asked=asked)
        except Cloned:
            exchanger = await self._open(joined, cloned=True)
            news = await exchanger.run(settings, redactor, muted=muted, asked=asked)
        origins = await self._store.read(queries.origins, background=True)
        self._exchanged_at = datetime.now(UTC)
        self.problems = list(reports.problems(news, origins, self._exchanged_at))

    async def _open(self, joined: Joined, *, cloned: bool = False) -> Exchanger:
        if self._exchanger and not (cloned or self._reopen):
            return self._exchanger
        self._close()
        own = keys.load(self._paths)
        if not own or own.seal().space != joined.space:
            message = f"The key of the space is not in {keys.path_of(self._paths)}."
            remedy = f"Run `recall sync join {joined.place}`, and give it the key."
            raise _Stopped(SyncProblem("key", message, remedy))
        copied = cloned or own.folder != keys.folder_mark(self._paths)
        if copied or own.epoch != self._store.log.epoch or own.seal().origin != joined.origin:
            own = self._fresh(own.key)
            await self._enter(joined.place, own)
        self._reopen = False
        shelf = Shelf(self._place(joined.place), own.seal())
        self._exchanger = Exchanger(self._store, shelf, self._purge, self._embeddings)
        return self._exchanger

    async def _enter(self, address: str, mine: Keys) -> None:
        seal = mine.seal()
        await trio.to_thread.run_sync(keys.save, self._paths, mine)
        event = Joined(space=seal.space, place=address, origin=seal.origin)
        if event != await self._store.read(queries.joined):
            await self._emit(event)
        self._close()

    async def _emit(self, event: Event) -> None:
        await self._store.maintain(lambda tx: tx.emit(event), actor=ACTOR)

    async def _require_space(self) -> Joined:
        if joined := await self._store.read(queries.joined):
            return joined
        hint = "Run `recall sync create PLACE` or `recall sync join PLACE`."
        raise Refusal("not_found", "This store is in no space.", hint)

    def _fresh(self, key: str) -> Keys:
        return keys.fresh(self._paths, key, self._store.log.epoch)

    def _place(self, address: str) -> Place:
        return open_place(address, endpoint=self._config[SyncSettings].endpoint)

    @contextmanager
    def _visit(self, address: str) -> Iterator[Place]:
        try:
            with closing(self._place(address)) as place:
                yield place
        except PlaceError as error:
            kind: Kind = "invalid_params" if error.kind == "invalid" else "unavailable"
            raise Refusal(kind, error.message, error.remedy) from error

    def _close(self) -> None:
        if self._exchanger:
            self._exchanger.shelf.place.close()
        self._exchanger = None


async def _check_key(shelf: Shelf) -> None:
    """Any one page that the key opens is proof."""
    refused = False
    for origin, pages in (await shelf.bells()).items():
        for number in range(1, min(pages, _PAGES_TRIED_FOR_KEY) + 1):
            page = await shelf.page(origin, number)
            if not isinstance(page, Absent | Unreadable):
                return
            refused |= isinstance(page, Unreadable)
    if refused:
        message = f"The key does not open the space at {shelf.place.address}."
        hint = "`recall sync create PLACE` prints it again on a machine that is in the space."
        raise Refusal("forbidden", message, hint)
    hint = "Check the address. A folder that another program copies may not have arrived yet."
    raise Refusal("not_found", f"There is no space at {shelf.place.address}.", hint)


def _already_joined(joined: Joined) -> Refusal:
    message = f"This store is in the space at {joined.place}."
    return Refusal("conflict", message, "To use another, run `recall sync leave` first.")
