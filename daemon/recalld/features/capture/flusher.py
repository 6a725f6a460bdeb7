"""When sessions are flushed without being asked."""

import math
from contextlib import suppress
from typing import Annotated, Literal

import apsw
import structlog
import trio
from msgspec import Meta

from recalld.core.concurrency import Bell
from recalld.core.config import Config, Section
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.capture import recording
from recalld.features.leases.events import Ended
from recalld.features.sessions import queries, session_holds
from recalld.features.sessions.events import Appended, Flushed
from recalld.features.sessions.queries import Session
from recalld.features.sessions.session_holds import Holds
from recalld_protocol import sessions
from recalld_protocol.errors import Refusal

logger = structlog.get_logger()

_RETRY_SECONDS = 5

SessionTrigger = Literal["switch", "fork", "reload", "compact", "tree", "quit", "idle", "lost"]
PendingTrigger = Literal["quit", "start", "stop"]


class FlushSettings(Section):
    table = "flush"
    session_on: tuple[SessionTrigger, ...] = (
        "switch",
        "fork",
        "reload",
        "compact",
        "quit",
        "idle",
        "lost",
    )
    """What flushes a session. `lost` is a closed connection, ended process or expired hold."""
    pending_on: tuple[PendingTrigger, ...] = ("quit", "start", "stop")
    """Flushes all that no agent holds: when any agent quits, or the daemon starts or stops."""
    idle_seconds: Annotated[float, Meta(gt=0, le=86_400)] = 60
    """How long without a new entry is `idle`."""


class Flusher(Service):
    def __init__(self, store: Store, config: Config, holds: Holds) -> None:
        self._store = store
        self._config = config
        self._holds = holds
        self._last_append: dict[str, float] = {}
        self._lost: set[str] = set()
        self._changed = Bell()
        store.listen(Appended, lambda event: self._touch(event.session))
        store.listen(Flushed, self._flushed)
        store.listen(Ended, self._lease_ended)

    def on_late_entries(self, tx: Transaction, session: Session) -> sessions.Flushed:
        """A transcript gained entries. If its agent has gone, no other trigger would come."""
        gone = not self._holds.is_held(tx.db, session.about.session)
        chosen = [session] if gone and "lost" in self._config[FlushSettings].session_on else []
        return recording.flush(tx, self._config.settings, chosen, "lost")

    def on_event(
        self, tx: Transaction, session: Session, event: sessions.Lifecycle
    ) -> sessions.Flushed:
        settings = self._config[FlushSettings]
        chosen = {session.num: session} if event in settings.session_on else {}
        if event in settings.pending_on:
            chosen |= {other.num: other for other in self._unheld(tx.db)}
        return recording.flush(tx, self._config.settings, list(chosen.values()), event)

    async def after_start(self) -> None:
        with suppress(Refusal):
            await self._flush_unheld("start")
        for session in await self._store.read(queries.pending):
            self._touch(session.about.session)

    async def run(self) -> None:
        while True:
            with trio.move_on_at(-math.inf if self._lost else self._next_idle()):
                await self._changed.wait()
            try:
                await self._flush_due()
            except Refusal:
                await trio.sleep(_RETRY_SECONDS)

    async def stop(self) -> None:
        await self._flush_due()
        await self._flush_unheld("stop")

    def reconfigure(self) -> None:
        self._changed.ring()

    def backlog(self) -> int:
        return len(self._lost) + len(self._idle())

    async def _flush_due(self) -> None:
        lost, idle = set(self._lost), self._idle()
        if not lost and not idle:
            return

        def decide(tx: Transaction) -> None:
            for id in sorted(lost | idle.keys()):
                session = queries.find(tx.db, id)
                if session and (id in idle or not self._holds.is_held(tx.db, id)):
                    self._flush(tx, [session], "idle" if id in idle else "lost")

        await self._store.maintain(decide)
        self._lost -= lost
        for id, appended in idle.items():
            if self._last_append.get(id) == appended:
                del self._last_append[id]

    async def _flush_unheld(self, trigger: PendingTrigger) -> None:
        if trigger in self._config[FlushSettings].pending_on:
            await self._store.maintain(lambda tx: self._flush(tx, self._unheld(tx.db), trigger))

    def _flush(self, tx: Transaction, chosen: list[Session], trigger: str) -> None:
        if blocked := recording.flush(tx, self._config.settings, chosen, trigger).blocked:
            logger.warning("a flush is blocked", trigger=trigger, sessions=len(blocked))

    def _unheld(self, db: apsw.Connection) -> list[Session]:
        return [
            each for each in queries.pending(db) if not self._holds.is_held(db, each.about.session)
        ]

    def _idle_seconds(self) -> float:
        settings = self._config[FlushSettings]
        return settings.idle_seconds if "idle" in settings.session_on else math.inf

    def _next_idle(self) -> float:
        return min(self._last_append.values(), default=math.inf) + self._idle_seconds()

    def _idle(self) -> dict[str, float]:
        before = trio.current_time() - self._idle_seconds()
        return {id: at for id, at in self._last_append.items() if at <= before}

    def _touch(self, session: str) -> None:
        if not self._last_append:
            self._changed.ring()
        self._last_append[session] = trio.current_time()

    def _flushed(self, event: Flushed) -> None:
        self._last_append.pop(event.session, None)

    def _lease_ended(self, event: Ended) -> None:
        session, lost = session_holds.session_of(event), event.reason in ("expired", "disconnected")
        if session and lost and "lost" in self._config[FlushSettings].session_on:
            self._lost.add(session)
            self._changed.ring()
