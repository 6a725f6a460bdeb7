import secrets
from typing import Any

import apsw
import trio
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.host import outbound
from recalld.core.privacy.gate import Privacy
from recalld.core.privacy.settings import PrivacySettings
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.erasure import Erasure
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.bank import queries, sharing, tables
from recalld.features.bank.delivery import Delivery
from recalld.features.bank.events import Connected, Disconnected, Queued
from recalld.features.bank.hindsight import Hindsight, Trouble
from recalld.features.bank.queries import BankLink
from recalld.features.bank.settings import BankSettings, in_force
from recalld.features.callers import callers
from recalld.features.projects.methods import probe
from recalld.features.sessions import queries as sessions
from recalld_protocol import bank
from recalld_protocol.errors import Refusal

_RELINK_SECONDS = 5
_PROBE_SECONDS = 3
_SYNC_POLL_SECONDS = 0.05


class Bank(Service):
    """It adds nothing to `status.backlog`, which a dead bank would keep from ever settling."""

    def __init__(self, store: Store, config: Config, privacy: Privacy) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._link: BankLink | None = None
        self._running = trio.CancelScope()
        self._prepared = trio.Event()
        self._obstacle: str | None = None
        # None while no bank is in use.
        self.delivery: Delivery | None = None
        for kind in tables.PROJECTION.appliers:
            store.listen(kind, lambda _: self.delivery.wake() if self.delivery else None)

    @serves(bank.Status)
    async def status(self, _call: Call, params: bank.Status) -> bank.Outbox:
        outbox = await self._store.read(self._required_outbox)
        if params.probe and not outbox.problem:
            return replace(outbox, problem=await self._probe())
        return outbox

    @serves(bank.Sync)
    async def sync(self, call: Call, params: bank.Sync) -> bank.Outbox:
        def decide(tx: Transaction) -> None:
            self._required_outbox(tx.db)
            if items := queries.given_up(tx.db):
                tx.emit(Queued(items=items))

        await self._store.maintain(decide, actor=call.actor)
        if self.delivery:
            self.delivery.hurry()
        with trio.move_on_after(params.wait_ms / 1000):
            while True:
                outbox = await self._store.read(self._required_outbox)
                if outbox.problem or outbox.backlog == outbox.failed:
                    break
                await trio.sleep(_SYNC_POLL_SECONDS)
        return await self._store.read(self._required_outbox)

    @serves(bank.Send)
    async def send(self, call: Call, params: bank.Send) -> bank.Queued:
        folder = await probe(params.cwd)

        def decide(tx: Transaction) -> bank.Queued:
            self._required_outbox(tx.db)
            if params.session:
                sessions.require(tx.db, params.session)
            where = callers.resolve(tx.db, self._config.settings, params.session, folder)
            facts, talks = queries.history(tx.db, where, again=params.again)
            if (facts or talks) and not params.preview:
                tx.emit(Queued(items=[*facts, *talks]))
            return bank.Queued(memories=len(facts), sessions=len(talks))

        return await self._store.write(call.actor, params, decide)

    async def start(self) -> None:
        self._link = await self._store.read(queries.link)
        await self._relink()

    async def run(self) -> None:
        while True:
            with trio.CancelScope() as self._running:
                if not await self._relink():
                    await trio.sleep(_RELINK_SECONDS)
                    continue
                if self._link and self.in_use:
                    await self._deliver(self._link, self._config[BankSettings])
                self._prepared.set()
                await trio.sleep_forever()

    def reconfigure(self) -> None:
        self.delivery = None
        self._prepared.set()
        self._prepared = trio.Event()
        self._running.cancel()

    async def reconfigured(self) -> None:
        await self._relink()

    @property
    def in_use(self) -> bool:
        return bool(in_force(self._config.settings)) and not self._doubt()

    async def ready(self) -> Delivery | None:
        """The client takes a moment to load after a start or a reload."""
        await self._prepared.wait()
        return self.delivery

    async def erase(self, erasure: Erasure) -> None:
        if self.delivery:
            self.delivery.wake()

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        return {"bank": self._outbox(db)}

    async def _probe(self) -> str | None:
        with trio.move_on_after(_PROBE_SECONDS):
            if not (delivery := await self.ready()):
                return self._obstacle
            try:
                await delivery.server.check()
            except Trouble as trouble:
                return trouble.cause
            return None
        return f"no answer within {_PROBE_SECONDS} s"

    async def _deliver(self, link: BankLink, settings: BankSettings) -> None:
        cleared = sharing.clearance(self._config.settings)
        try:
            client = await outbound.client(settings.api_key, local=bool(cleared and cleared.local))
        except Exception as error:
            self._obstacle = outbound.no_client(error)
            return
        server = Hindsight(settings.address, client)
        try:
            self.delivery = Delivery(self._store, self._config, self._privacy, link, server)
            self._prepared.set()
            await self.delivery.run()
        finally:
            self.delivery = None
            await trio.aclose_forcefully(server)

    async def _relink(self) -> bool:
        """Log which bank the settings name. False if the log cannot be written."""
        settings = self._config.settings
        wanted = in_force(settings)

        def decide(tx: Transaction) -> BankLink | None:
            before = queries.link(tx.db)
            if wanted:
                store = queries.store_id(tx.db) or secrets.token_hex(8)
                link = BankLink(wanted.address, store, sharing.terms(settings, store))
                if link != before:
                    tx.emit(Connected(address=link.address, store=store, terms=link.terms))
            elif before:
                tx.emit(Disconnected())
            return queries.link(tx.db)

        self._obstacle = None
        if (wanted or self._link) and not self._doubt():
            try:
                self._link = await self._store.maintain(decide)
            except Refusal as refusal:
                self._obstacle = refusal.message
        return not self._obstacle

    def _doubt(self) -> str | None:
        """While settings are wrong the outbox goes on filling, and nothing leaves it."""
        wrong = self._config.settings.closed.keys() & {BankSettings.table, PrivacySettings.table}
        return f"the settings of [{min(wrong)}] are wrong" if wrong else None

    def _outbox(self, db: apsw.Connection) -> bank.Outbox | None:
        seq, delivery = self._store.seq, self.delivery
        if not (link := queries.link(db)):
            return None
        return replace(
            queries.outbox(db, link.address, seq),
            problem=self._doubt() or self._obstacle or (delivery.problem if delivery else None),
            retry_at=delivery.retry_at if delivery else None,
        )

    def _required_outbox(self, db: apsw.Connection) -> bank.Outbox:
        if outbox := self._outbox(db):
            return outbox
        raise Refusal(
            "not_found",
            f"No bank is in use: {self._doubt() or 'none is configured, or it is switched off'}.",
            f"Set `url` under [bank] in {self._config.path}, then run `recall config --reload`.",
        )
