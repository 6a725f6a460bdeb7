"""The background work after a flush, in slices: queue distillation, read, then consolidate."""

from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import apsw
import structlog
import trio

from recalld.core.config import Config
from recalld.core.service import Service
from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.core.store.model import is_disk_full
from recalld.core.store.store import Store
from recalld.core.store.text_index import digest
from recalld.core.store.writer import Transaction
from recalld.core.text.tokens import TokenCounter
from recalld.features.jobs.board import Board
from recalld.features.jobs.events import JobQueued
from recalld.features.memory.events import MEMORIES
from recalld.features.observations import consolidation, queries, statements
from recalld.features.observations.distillation import Distiller
from recalld.features.observations.events import Observed, Switched
from recalld.features.observations.ledger import Ledger, Mark
from recalld.features.observations.settings import ObservationSettings
from recalld.features.sessions import corrections
from recalld.features.sessions.erasable import ALTERED_SESSIONS, SESSIONS
from recalld.features.sessions.events import Corrected, Described, Flushed, Moved
from recalld_protocol.errors import Refusal

logger = structlog.get_logger()

_SLICE_MENTIONS = 200
_RETRY_SECONDS = 30


class Observer(Service):
    def __init__(
        self, store: Store, config: Config, board: Board, tokens: TokenCounter, derived: Path
    ) -> None:
        self._store = store
        self._config = config
        self._board = board
        self._path = derived / "statements.db"
        self._distiller = board.recipes["distillation"] = Distiller(config, tokens.count)
        self._ledger: Ledger | None = None
        self._recipe = ""
        self._purge = store.next_purge
        self._marks: dict[str, Mark] = {}
        # Each with the number of its latest change, so that one during a slice is not lost.
        self._unread: dict[str, int] = {}
        self._undistilled: dict[str, int] = {}
        self._changes = 0
        self._correction = 0
        self._distilling = False
        self._switching = trio.Lock()
        self._stirred = trio.Event()
        self._working = False
        self._slice = trio.Lock()
        self._problem: str | None = None
        store.listen(Flushed, lambda event: self._note(event.session))
        store.listen(Described, self._session_changed)
        store.listen(Moved, self._session_changed)
        store.listen(Corrected, lambda _: self._stirred.set())
        store.listen(Observed, self._observed)
        self._stirred.set()

    async def start(self) -> None:
        """Before the first flush, which must find the log saying whether it is distilled."""
        self._distilling = await self._store.read(queries.is_distilling)
        await self.reconfigured()

    async def run(self) -> None:
        try:
            await self._work()
        finally:
            self._close()

    def reconfigure(self) -> None:
        self._stirred.set()

    async def reconfigured(self) -> None:
        with suppress(Refusal):
            await self._switch()

    async def erase(self, erasure: Erasure) -> None:
        """The ledger holds nothing of memories, so a purge of those alone leaves it."""
        async with self._slice:
            self._close()
            if not erasure[MEMORIES] or erasure[SESSIONS] or erasure[ALTERED_SESSIONS]:
                sql.remove(self._path)
        self._stirred.set()

    def backlog(self) -> int:
        busy = self._working or self._stirred.is_set()
        return 1 + len(self._unread) if busy else 0

    def warnings(self) -> list[str]:
        return [f"Observations are behind: {self._problem}."] if self._problem else []

    async def _work(self) -> None:
        while True:
            await self._stirred.wait()
            self._stirred, self._working = trio.Event(), True
            await self._catch_up()
            self._working = False
            if self._problem:
                with trio.move_on_after(_RETRY_SECONDS):
                    await self._stirred.wait()
                self._stirred.set()

    async def _catch_up(self) -> None:
        """Whatever fails here, recording and recall go on."""
        try:
            more = True
            while more:
                await self._store.imports.finished()
                async with self._slice:
                    more = await self._step(self._config[ObservationSettings])
            self._problem = None
        except Refusal as refusal:
            self._problem = refusal.message.rstrip(".")
        except Exception as error:
            logger.exception("observations are behind")
            full = is_disk_full(error)
            self._problem = "the disk is full" if full else f"they met a {type(error).__name__}"
            self._close()
            with suppress(OSError):
                sql.remove(self._path)

    async def _step(self, settings: ObservationSettings) -> bool:
        """One slice. False if there was nothing to do."""
        await self._switch()
        if not settings.enabled:
            self._close()
            return False
        basis = (statements.REVISION, self._store.log.epoch, settings.scopes, settings.min_support)
        # Hashed, since a scope's tag is text that a purge may look for.
        self._correction = await self._store.read(corrections.latest, background=True)
        recipe = str(digest(repr((*basis, self._correction))))
        if not self._ledger or self._recipe != recipe:
            await self._open(recipe)
        elif self._distilling and self._undistilled:
            await self._distil(*next(iter(self._undistilled.items())))
        elif self._unread:
            await self._read(self._ledger)
        else:
            return await self._consolidate(self._ledger, settings)
        return True

    async def _switch(self) -> None:
        """One at a time, or a switch that began before a reload could undo the reload's own."""

        def decide(tx: Transaction) -> None:
            if wanted != queries.is_distilling(tx.db):
                tx.emit(Switched(distilling=wanted))

        async with self._switching:
            settings = self._config[ObservationSettings]
            wanted = self._board.enabled and settings.enabled and settings.distil
            if wanted != self._distilling:
                await self._store.maintain(decide)
                self._distilling = wanted

    async def _open(self, recipe: str) -> None:
        def query(db: apsw.Connection) -> tuple[list[str], list[int]]:
            ids = db.execute("SELECT id FROM sessions WHERE flushed ORDER BY num")
            subjects = (
                "SELECT DISTINCT subject FROM observation_rows WHERE current AND subject NOT NULL"
            )
            return [id for (id,) in ids], [subject for (subject,) in db.execute(subjects)]

        self._close()
        self._purge = self._store.next_purge
        ids, subjects = await self._store.read(query, background=True)
        self._ledger = await trio.to_thread.run_sync(Ledger, self._path, recipe, subjects)
        self._recipe, self._marks = recipe, await trio.to_thread.run_sync(self._ledger.marks)
        for id in ids:
            self._note(id)

    async def _distil(self, session: str, change: int) -> None:
        def decide(tx: Transaction, job: JobQueued | None) -> bool:
            tx.emit(*filter(None, [job]))
            return bool(job)

        next_job = partial(self._distiller.next_job, session=session)
        if not await self._store.derive(next_job, decide, background=True):
            _tick_off(self._undistilled, session, change)

    async def _read(self, ledger: Ledger) -> None:
        waiting = dict(islice(self._unread.items(), consolidation.SLICE_ENTRIES))
        marks, rows, finished = await self._store.read(
            lambda db: consolidation.scan(db, waiting, self._marks), background=True
        )
        if marks:
            await trio.to_thread.run_sync(ledger.add, marks, rows)
        self._marks |= marks
        for session in finished:
            _tick_off(self._unread, session, waiting[session])

    async def _consolidate(self, ledger: Ledger, settings: ObservationSettings) -> bool:
        if not (due := await trio.to_thread.run_sync(ledger.due, _SLICE_MENTIONS)):
            return False

        def query(db: apsw.Connection) -> list[Event]:
            # After a purge or a correction the ledger is of other text, and about to go.
            if self._purge.is_set() or corrections.latest(db) != self._correction:
                return []
            settling = consolidation.Settling(db, settings)
            return [
                event for subject, rows in due.items() for event in settling.events(subject, rows)
            ]

        await self._store.derive(query, lambda tx, events: tx.emit(*events), background=True)
        await trio.to_thread.run_sync(ledger.done, due)
        return True

    def _session_changed(self, event: Described | Moved) -> None:
        if event.session in self._marks or event.session in self._unread:
            self._note(event.session)

    def _observed(self, event: Observed) -> None:
        if event.kind != "observation":
            self._note(event.sources[0].session)

    def _note(self, session: str) -> None:
        if self._config[ObservationSettings].enabled:
            self._changes += 1
            self._unread[session] = self._undistilled[session] = self._changes
            self._stirred.set()

    def _close(self) -> None:
        if self._ledger:
            self._ledger.close()
        self._ledger = None


def _tick_off(waiting: dict[str, int], session: str, change: int) -> None:
    if waiting[session] == change:
        del waiting[session]
