from functools import partial
from typing import TYPE_CHECKING, Any

import apsw
import trio

from recalld.core.feature import Daemon
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.purge.methods import Purger
from recalld.features.sync import queries
from recalld_protocol import sync

if TYPE_CHECKING:
    from recalld.features.sync.member import Member


class Sync(Service):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._store = daemon.store
        self._member: Member | None = None
        self._needed = trio.Event()

    async def start(self) -> None:
        if await self._store.read(queries.joined):
            self._loaded()

    async def run(self) -> None:
        await self._needed.wait()
        await self._loaded().run()

    def reconfigure(self) -> None:
        if self._member:
            self._member.reconfigure()

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        joined = queries.joined(db)
        return {"space": joined and joined.place}

    @serves(sync.Create)
    async def create(self, call: Call, _: sync.Create) -> sync.SpaceKey:
        # As it was sent, since redaction could take a path for a secret.
        return sync.SpaceKey(await self._loaded().create(call.sent.place))

    @serves(sync.Join)
    async def join(self, call: Call, _: sync.Join) -> sync.SpaceStatus:
        await self._loaded().join(call.sent.place, call.sent.key.strip())
        return await self._loaded().status()

    @serves(sync.Now)
    async def now(self, _: Call, params: sync.Now) -> sync.SpaceStatus:
        return await self._loaded().now(params.wait_ms / 1000)

    @serves(sync.Status)
    async def status(self, _call: Call, _params: sync.Status) -> sync.SpaceStatus:
        return await self._member.status() if self._member else sync.SpaceStatus()

    @serves(sync.Forget)
    async def forget(self, _: Call, params: sync.Forget) -> sync.SpaceStatus:
        await self._loaded().forget(params.machine)
        return await self._loaded().status()

    @serves(sync.Leave)
    async def leave(self, _call: Call, _params: sync.Leave) -> sync.SpaceStatus:
        await self._loaded().leave()
        return sync.SpaceStatus()

    def _loaded(self) -> "Member":
        """The places and the cryptography are imported only here."""
        if not self._member:
            from recalld.features.sync.member import Member

            daemon = self._daemon
            self._member = Member(
                daemon.store,
                daemon.config,
                daemon.privacy,
                daemon.paths,
                partial(daemon.built(Purger).carry_out, "sync"),
                daemon.built(Embeddings),
            )
            self._needed.set()
        return self._member
