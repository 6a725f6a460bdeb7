"""Working off the outbox.

An item has one operation at a time, so its changes reach the bank in order. The operation is
logged before it is requested, so that after any crash the store knows what the bank may hold.
A failure counts against an item only if the bank is answering otherwise.
"""

import math
import uuid
from datetime import UTC, datetime, timedelta
from functools import partial

import apsw
import structlog
import trio

from recalld.core.concurrency import Bell
from recalld.core.config import Config
from recalld.core.privacy.gate import Privacy
from recalld.core.privacy.secrets import Redactor
from recalld.core.store import sql
from recalld.core.store.events import Event
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.bank import queries, sharing
from recalld.features.bank.documents import Composer
from recalld.features.bank.events import DeliveryFailed, Sending, Settled
from recalld.features.bank.hindsight import BankDocument, Hindsight, Trouble
from recalld.features.bank.queries import BankLink, Waiting
from recalld.features.bank.settings import BankSettings
from recalld_protocol.errors import Refusal

logger = structlog.get_logger()

OPERATIONS_MAX = 16
# An operation that takes longer than this many first retries no longer keeps others waiting.
_STUCK_RETRIES = 60
_POLL_SECONDS_MIN = 0.05


class Delivery:
    """One connection to one bank, for as long as the settings stay the same."""

    def __init__(
        self, store: Store, config: Config, privacy: Privacy, link: BankLink, server: Hindsight
    ) -> None:
        self._store = store
        self._privacy = privacy
        self._settings = config[BankSettings]
        self._audience = sharing.clearance(config.settings)
        self._woken = trio.Event()
        self._hurried = Bell()
        self._stumbled: set[str] = set()
        self._failures = 0
        # Whether the bank has taken a document in this round.
        self._accepted = False
        self._quiet_until = -math.inf
        self.link = link
        self.server = server
        self.problem: str | None = None
        self.retry_at: datetime | None = None

    @property
    def told_to_wait(self) -> float:
        return max(0, self._quiet_until - trio.current_time())

    def respect(self, trouble: Trouble) -> None:
        self._quiet_until = max(self._quiet_until, trio.current_time() + trouble.wait)

    def wake(self) -> None:
        self._woken.set()

    def hurry(self) -> None:
        """End our own backing off, though not a wait that the server asked for."""
        if not self.told_to_wait:
            self.problem = self.retry_at = None
        self._hurried.ring()
        self.wake()

    async def run(self) -> None:
        poll = _POLL_SECONDS_MIN
        while True:
            await trio.sleep(self.told_to_wait)
            self._woken = trio.Event()
            try:
                moved = await self._round()
                poll = _POLL_SECONDS_MIN if moved else min(poll * 2, self._settings.retry_seconds)
                pause = 0 if moved else await self._store.read(partial(_pause, poll=poll))
            except Exception as error:
                self._failures += 1
                await self._back_off(error, self._failures)
                continue
            self._failures, self.problem, self.retry_at = 0, None, None
            with trio.move_on_after(pause):
                await self._woken.wait()

    async def _back_off(self, error: Exception, failures: int) -> None:
        if isinstance(error, Trouble):
            self.respect(error)
            self.problem = error.cause
        else:
            self.problem = error.message if isinstance(error, Refusal) else type(error).__name__
        seconds = max(sharing.backoff(self._settings.retry_seconds, failures), self.told_to_wait)
        self.retry_at = datetime.now(UTC) + timedelta(seconds=seconds)
        logger.warning("the bank's backlog waits", cause=self.problem, seconds=round(seconds))
        with trio.move_on_after(seconds):
            await self._hurried.wait()

    async def _round(self) -> bool:
        """Whether anything moved."""
        now = sql.micros(datetime.now(UTC))
        stuck = now - self._settings.retry_seconds * _STUCK_RETRIES * 10**6
        processing = await self._store.read(queries.processing, background=True)
        room = max(0, OPERATIONS_MAX - sum(each.sent_at > stuck for each in processing))
        ready = await self._store.read(partial(queries.ready, now=now, limit=room), background=True)
        # After an outage, one question finds out whether it is over without touching the log.
        if ready and self.problem:
            await self.server.check()
        moved = self._accepted = False
        # What met an outage goes last, since it may have been the cause.
        for each in sorted((*processing, *ready), key=lambda each: each.item in self._stumbled):
            if self.told_to_wait:
                return True
            suspect = each.item in self._stumbled and self._accepted
            self._stumbled.add(each.item)
            try:
                moved |= await (self._follow(each) if each.operation else self._send(each))
            except Trouble as trouble:
                if not suspect or trouble.wait or not await self._blame(each, trouble):
                    raise
            self._stumbled.remove(each.item)
        return moved

    async def _blame(self, waiting: Waiting, trouble: Trouble) -> bool:
        """Count a second 503 against the item, since the bank has just accepted another."""
        if trouble.status != 503 or not waiting.operation:
            return False
        if (await self.server.operation(waiting.operation)).status != "not_found":
            return False
        await self._fail(waiting, waiting.changed, trouble.cause)
        return True

    async def _follow(self, waiting: Waiting) -> bool:
        id = str(waiting.operation)
        operation = await self.server.operation(id)
        if operation.status in ("pending", "processing"):
            return False
        if operation.status == "not_found":
            return await self._send(waiting)
        await self.server.forget_operation(id, operation)
        if operation.status == "completed":
            await self._log(Settled(item=waiting.item, through=waiting.sent, holds=True))
        else:
            await self._fail(waiting, waiting.sent, f"the operation ended as {operation.status}")
        return True

    async def _send(self, waiting: Waiting) -> bool:
        composing = partial(self._composed, waiting=waiting, redactor=self._privacy.redactor())
        try:
            unchanged, document = await self._store.read(composing, background=True)
        except Exception as error:
            await self._fail(
                waiting, waiting.changed, f"it cannot be read ({type(error).__name__})"
            )
            return True
        if unchanged:
            await self._hand_over(waiting, document)
        return True

    async def _hand_over(self, waiting: Waiting, document: BankDocument | None) -> None:
        item, operation = waiting.item, waiting.operation or str(uuid.uuid4())
        # A copy that cannot be replaced is not left to say what is no longer so.
        last_attempt = waiting.attempts + 1 >= sharing.ATTEMPTS_MAX
        try:
            if waiting.held and (not document or waiting.purged or last_attempt):
                await self.server.delete(sharing.document_id(self.link.store, item))
            if not document:
                await self._log(Settled(item=item, through=waiting.changed, holds=False))
            elif waiting.operation or await self._announce(waiting, operation):
                await self.server.retain(document, operation)
                self._failures, self._accepted = 0, True
        except Trouble as trouble:
            if trouble.busy or trouble.wait:
                raise
            if (await self.server.operation(operation)).status == "not_found":
                await self._fail(waiting, waiting.changed, trouble.cause)

    def _composed(
        self, db: apsw.Connection, waiting: Waiting, redactor: Redactor
    ) -> tuple[bool, BankDocument | None]:
        """Whether the item is still as it was listed, and if so what the bank should hold."""
        unchanged = queries.waiting(db, waiting.item) == waiting
        if not unchanged or not self._audience:
            return unchanged, None
        composer = Composer(db, self._settings, self._audience, redactor, self.link.store)
        return True, composer.compose(waiting.item)

    async def _announce(self, waiting: Waiting, operation: str) -> bool:
        """False if the item has changed since it was read: it may have been purged."""

        def decide(tx: Transaction) -> bool:
            current = queries.link(tx.db), queries.waiting(tx.db, waiting.item)
            if unchanged := current == (self.link, waiting):
                tx.emit(Sending(item=waiting.item, through=waiting.changed, operation=operation))
            return unchanged

        return await self._store.maintain(decide, background=True)

    async def _fail(self, waiting: Waiting, through: int, cause: str) -> None:
        attempts = waiting.attempts + 1
        wait = timedelta(seconds=sharing.backoff(self._settings.retry_seconds, attempts))
        retry_at = datetime.now(UTC) + wait if attempts < sharing.ATTEMPTS_MAX else None
        await self._log(
            DeliveryFailed(item=waiting.item, through=through, cause=cause, retry_at=retry_at)
        )

    async def _log(self, event: Event) -> None:
        def decide(tx: Transaction) -> None:
            # The settings may have come to name another bank while this was queued.
            if queries.link(tx.db) == self.link:
                tx.emit(event)

        await self._store.maintain(decide, background=True)


def _pause(db: apsw.Connection, poll: float) -> float:
    if queries.processing(db):
        return poll
    at = queries.next_attempt(db)
    return math.inf if at is None else max(0, (at - sql.micros(datetime.now(UTC))) / 10**6)
