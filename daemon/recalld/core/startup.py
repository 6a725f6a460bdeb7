"""Starting the services, which has to wait for a long rebuild, or for room on a full disk."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import trio

from recalld.core.rebuild import Rebuild
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld_protocol import admin, agents, archive, tools
from recalld_protocol.common import Params
from recalld_protocol.errors import Refusal

_RETRY_SECONDS = 5
# What a user needs on a full disk. These work from the log alone.
_SERVED_WHILE_FULL = (admin.Status, admin.Hello, archive.Backup)
# What an agent needs to begin. These work from the early model.
_SERVED_WHILE_REBUILDING = (admin.Status, admin.Hello, admin.GetConfig, agents.Report, tools.List)


class Startup:
    def __init__(self, store: Store, services: Sequence[Service], rebuild: Rebuild) -> None:
        self._rebuild = rebuild
        self._store = store
        self._waiting = deque(services)
        self._started: list[Service] = []
        self._unfinished = deque(services)
        self._starting = trio.Lock()
        self._complete = trio.Event()

    async def attempt(self) -> None:
        if self._rebuild.progress:
            return
        try:
            await self._start()
        except Refusal as refusal:
            if refusal.kind != "storage":
                raise

    async def require(self, params: Params[Any]) -> None:
        """Complete the start before a request that needs it, or refuse the request."""
        if self._rebuild.progress:
            if isinstance(params, _SERVED_WHILE_REBUILDING):
                return
            await self._rebuild.wait()
        if self._unfinished and not isinstance(params, _SERVED_WHILE_FULL):
            await self._start()

    async def run(self) -> None:
        """The services' background work, once all have started."""
        if self._rebuild.progress:
            if not await self._rebuild.run():
                return
            await self.attempt()
        while not self._complete.is_set():
            with trio.move_on_after(_RETRY_SECONDS):
                await self._complete.wait()
            await self.attempt()
        async with trio.open_nursery() as nursery:
            for service in self._started:
                nursery.start_soon(service.run)

    async def stop(self) -> None:
        for service in self._started:
            # What a full disk keeps from being written now is done at the next start.
            with suppress(Refusal):
                await service.stop()

    async def _start(self) -> None:
        async with self._starting:
            await self._store.catch_up()
            while self._waiting:
                await self._waiting[0].start()
                self._started.append(self._waiting.popleft())
            while self._unfinished:
                await self._unfinished[0].after_start()
                self._unfinished.popleft()
            self._complete.set()
