"""The store as trio tasks use it: queued writes with group commit, and reads on other threads."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    ExitStack,
    closing,
    contextmanager,
    suppress,
)
from functools import partial
from typing import Any, TypeVar

import apsw
import msgspec
import trio

from recalld.core.concurrency import Activity, Bell
from recalld.core.log.errors import Damaged, StoreLost, SyncFailed
from recalld.core.log.lines import Receipt
from recalld.core.store import sql
from recalld.core.store.batcher import Batcher
from recalld.core.store.early import EarlyModel
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.core.store.readers import Readers
from recalld.core.store.rewriting import Rewrite
from recalld.core.store.writer import (
    Command,
    Repeatable,
    Transaction,
    Writer,
    damage_refusal,
    storage_refusal,
)
from recalld_protocol.common import Fence, Write, result_type
from recalld_protocol.errors import stopping

T = TypeVar("T")
R = TypeVar("R")
E = TypeVar("E", bound=Event)


def repeatable(request: Write[Any], outcome: Any) -> Repeatable | None:
    if request.request_id is None:
        return None
    content = msgspec.structs.replace(request, request_id=None, lease=None)
    return Repeatable(
        hashlib.sha256(request.request_id.encode()).hexdigest()[:32],
        hashlib.sha256(msgspec.json.encode((request.method, content))).hexdigest()[:16],
        outcome,
    )


class Store:
    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.log = writer.log
        # The newest commit that is both durable and visible.
        self.seq = writer.log.seq
        # Until a postponed replay has ended, this answers the few reads that are let through.
        self.early = EarlyModel(writer.catalog, writer.log) if writer.postponed else None
        self.committed = Bell()
        # Take it before a read. Once it is set, what was read may have been erased.
        self.next_purge = trio.Event()
        self.check_fence: Callable[[apsw.Connection, Fence], object] | None = None
        self.foreground = Activity()
        # Somebody waits for these too, but they run behind the foreground.
        self.imports = Activity()
        # Held to rewrite the log, or to copy all of it.
        self.history = trio.Lock()
        self._batcher = Batcher(writer, self.foreground, self._announce)
        self._writing = self._batcher.writing
        self._readers = Readers(writer)
        self._checkpoint_due = Bell()
        self._listeners: dict[type[Event], list[Callable[[Any], None]]] = {}

    def commits_not_by(self, actor: str) -> int:
        """A number that grows with every commit but that actor's."""
        return self.seq - self._batcher.commits[actor]

    def listen(self, kind: type[E], listener: Callable[[E], None]) -> None:
        """Call `listener` for each such event once it is committed, before its reply is sent."""
        self._listeners.setdefault(kind, []).append(listener)

    async def write(self, actor: str, request: Write[R], decide: Callable[[Transaction], R]) -> R:
        """Run a client's write, honouring its request id and its lease."""
        command = self._command(actor, request, decide, result_type(type(request)))
        reply: R = await self._batcher.submit(command)
        return reply

    async def write_and_show(
        self,
        actor: str,
        request: Write[R],
        decide: Callable[[Transaction], T],
        outcome: type[T],
        present: Callable[[apsw.Connection, T], R],
    ) -> R:
        """As `write`, for a reply that holds text and so cannot be the stored outcome."""
        command = self._command(actor, request, decide, outcome)
        command.present = present
        reply: R = await self._batcher.submit(command)
        return reply

    async def maintain(
        self, decide: Callable[[Transaction], T], *, actor: str = "daemon", background: bool = False
    ) -> T:
        """Run a write that no request id covers. A `background` one lets the others go first."""
        if background:
            await self.foreground.stand_back()
        outcome: T = await self._batcher.submit(Command(decide, actor), background=background)
        return outcome

    async def derive(
        self,
        query: Callable[[apsw.Connection], T],
        decide: Callable[[Transaction, T], R],
        *,
        actor: str = "daemon",
        background: bool = False,
    ) -> R:
        """Work something out on a reader, then write it. After a purge in between, start over."""

        def unless_purged(purge: trio.Event, found: T, transaction: Transaction) -> list[R]:
            return [] if purge.is_set() else [decide(transaction, found)]

        while True:
            purge = self.next_purge
            write = partial(unless_purged, purge, await self.read(query, background=background))
            for outcome in await self.maintain(write, actor=actor, background=background):
                return outcome

    async def read(self, query: Callable[[apsw.Connection], T], *, background: bool = False) -> T:
        """Run `query` on one snapshot, on another thread."""
        if background:
            await self.foreground.stand_back()
            return await self._read(query)
        with self.foreground.running():
            return await self._read(query)

    async def refine(self, change: Callable[[apsw.Connection], None]) -> None:
        """Fill in rows of the read model that follow from its others, behind the foreground."""

        def transact() -> None:
            with self.writer.model.db as db:
                change(db)

        await self.foreground.stand_back()
        await self._repair(transact)

    async def read_stale(self, query: Callable[[apsw.Connection], T]) -> T | None:
        """As `read`, from a model that may lack the latest commits. None if there is none."""
        with suppress(apsw.Error):
            if self.writer.model.is_open:
                return await self._readers.query(query)
        return None

    async def catch_up(self) -> None:
        """Bring the read model up to the log. It is refused if the disk has no room for that."""
        if self.writer.behind or self.writer.model.was_replaced():
            await self._repair(self.writer.catch_up)

    async def check_files(self) -> None:
        """Check the log as a write would. Raises only if the daemon must stop."""
        async with self._writing:
            # What cannot be put back now is tried again, and refuses any write meanwhile.
            with suppress(OSError):
                await trio.to_thread.run_sync(self.log.check)

    async def earlier(self, request: Repeatable | None) -> Any:
        """The outcome of a write that was already done, for one whose work precedes its commit."""
        return request and await self.maintain(lambda _: self.writer.earlier_outcome(request))

    async def read_log(self, read: Callable[[], T]) -> T:
        """Run `read` on another thread, while no purge replaces segments or removes blobs."""
        return await self._readers.run(read)

    async def rewrite(
        self,
        actor: str,
        survey: Callable[[apsw.Connection], Erasure],
        intent: Callable[[Erasure], tuple[Event, Receipt | None]],
        around: Callable[[Erasure], AbstractAsyncContextManager[None]],
    ) -> tuple[Erasure, int]:
        """Erase what `survey` finds, and return it with the commit that says so.

        The caller holds `history`. Writes wait only while the last ones are rewritten, unless
        those erase something older: then they wait while it is all done again.
        """
        run, check = trio.to_thread.run_sync, trio.from_thread.check_cancelled
        with self._refusing(), ExitStack() as drafts, trio.CancelScope() as scope:

            def mark() -> tuple[apsw.Connection, int]:
                drafts.close()
                self.writer.catch_up()
                through = self.log.close_segment()
                return drafts.enter_context(closing(self.writer.model.snapshot())), through

            def begin(erasure: Erasure, snapshot: apsw.Connection, through: int) -> Rewrite:
                rewrite = drafts.enter_context(closing(Rewrite(self.writer, erasure, check)))
                rewrite.begin(snapshot, through)
                return rewrite

            # Any refusal comes before a segment is closed for nothing.
            surveyed, erasure = self.seq, await self.read(survey)
            async with self._writing:
                snapshot, through = await run(mark)
            if through != surveyed:
                surveyed, erasure = through, await self.read(survey)
            rewrite = await run(begin, erasure, snapshot, through)
            scope.shield = True
            async with around(rewrite.erasure), self._writing:
                if self.log.seq != surveyed:
                    await run(self.writer.catch_up)
                    erasure = await run(survey, self.writer.model.db)
                    if not await run(rewrite.widen, erasure):
                        rewrite = await run(begin, erasure, *await run(mark))
                    await run(rewrite.advance, await run(self.log.close_segment))
                event, receipt = intent(rewrite.erasure)
                async with self._readers.kept_out():
                    with self._refusing():
                        await run(rewrite.commit, actor, event, receipt)
                    self.next_purge.set()
                    self.next_purge = trio.Event()
                    self._announce([event])
                seq = self.seq
        return rewrite.erasure, seq

    async def run(self) -> None:
        """Commit what is queued, for as long as the daemon lives."""
        await self._batcher.run()

    async def keep_checkpointing(self) -> None:
        """Beside the writes, so that they wait only for the pages that came meanwhile."""
        model = self.writer.model
        while True:
            await self._checkpoint_due.wait()
            with suppress(apsw.Error):
                await self._readers.query(model.checkpoint)
            async with self._writing:
                await trio.to_thread.run_sync(model.checkpoint, model.db)

    def close(self, *, seal: bool) -> None:
        self._readers.close()
        self.writer.close(seal=seal)

    def fenced(
        self, request: Write[Any], decide: Callable[[Transaction], T]
    ) -> Callable[[Transaction], T]:
        """`decide`, refused if the lease that the request names is stale."""

        def checked(transaction: Transaction) -> T:
            if request.lease and self.check_fence:
                self.check_fence(transaction.db, request.lease)
            return decide(transaction)

        return checked

    def _command(
        self, actor: str, request: Write[Any], decide: Callable[[Transaction], Any], outcome: Any
    ) -> Command:
        return Command(self.fenced(request, decide), actor, repeatable(request, outcome))

    def _announce(self, events: list[Event]) -> None:
        self.seq = self.log.seq
        for event in events:
            for listener in self._listeners.get(type(event), ()):
                listener(event)
        self.committed.ring()
        if self.writer.model.wants_checkpoint:
            self._checkpoint_due.ring()

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """A rewrite or a repair fails as any write does: it is refused, or the daemon stops."""
        try:
            yield
        except (OSError, apsw.FullError, apsw.IOError, apsw.CantOpenError) as error:
            raise storage_refusal(error) from error
        except Damaged as damage:
            raise damage_refusal(damage) from damage
        except (SyncFailed, StoreLost) as error:
            self._batcher.fail(error)
            raise stopping() from error

    async def _read(self, query: Callable[[apsw.Connection], T]) -> T:
        if self.early:
            return await self.early.query(query)
        await self.catch_up()
        rebuilds = self.writer.rebuilds
        try:
            result = await self._readers.query(query)
            if self.writer.rebuilds == rebuilds:
                return result
        except apsw.Error as error:
            lost = isinstance(error, sql.DAMAGE) or not self.writer.model.path.exists()
            if not lost and self.writer.rebuilds == rebuilds:
                raise
        # The query met damage, or saw a rebuild that another one began.
        await self._repair(lambda: self._rebuild_once(rebuilds))
        return await self._readers.query(query)

    def _rebuild_once(self, rebuilds: int) -> None:
        if self.writer.rebuilds == rebuilds:
            self.writer.rebuild()

    async def _repair(self, repair: Callable[[], None]) -> None:
        async with self._writing:
            try:
                with self._refusing():
                    await trio.to_thread.run_sync(repair)
            except apsw.Error as error:
                raise storage_refusal(error) from error
