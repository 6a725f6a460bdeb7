import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import apsw
import trio

from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.leases import grants, queries
from recalld.features.leases.events import Ended
from recalld.features.leases.keeper import Keeper
from recalld_protocol import leases
from recalld_protocol.common import Empty, Fence
from recalld_protocol.errors import Refusal


@dataclass(eq=False)
class _Waiter:
    mode: leases.Mode
    holder: str
    nudged: trio.Event = field(default_factory=trio.Event)


class Leases(Service):
    def __init__(self, store: Store, keeper: Keeper) -> None:
        self._store = store
        self._keeper = keeper
        self._lines: dict[str, list[_Waiter]] = {}
        store.listen(Ended, lambda event: self._nudge(event.name))

    @serves(leases.Acquire)
    async def acquire(self, call: Call, params: leases.Acquire) -> leases.Grant:
        """First come, first served: nobody passes an earlier request that it conflicts with."""
        if params.name.startswith(leases.RESERVED_PREFIX):
            message = f"Lease names that start with {leases.RESERVED_PREFIX} are the daemon's."
            raise Refusal("invalid_params", message, "Choose another name.")
        waiter = _Waiter(params.mode, params.holder or call.actor)
        line = self._lines.setdefault(params.name, [])
        line.append(waiter)
        deadline = trio.current_time() + params.wait_ms / 1000
        try:
            while True:
                waiter.nudged = trio.Event()
                ahead = [other.mode for other in line[: line.index(waiter)]]
                try:
                    return await self._attempt(call, params, grants.compatible(params.mode, ahead))
                except Refusal as refusal:
                    if refusal.kind != "lease_held" or trio.current_time() >= deadline:
                        raise
                with trio.move_on_at(deadline):
                    await self._turn(line, waiter)
        finally:
            line.remove(waiter)
            self._nudge(params.name)
            if not line:
                del self._lines[params.name]

    @serves(leases.Renew)
    async def renew(self, call: Call, params: leases.Renew) -> leases.Grant:
        def decide(tx: Transaction) -> leases.Grant:
            lease = self._keeper.check(tx.db, Fence(params.name, params.token))
            self._keeper.renew(tx, lease, params.ttl_ms)
            return leases.Grant(lease.token)

        # Repeating a renewal is harmless, and a receipt for each would fill the log.
        return await self._store.maintain(self._store.fenced(params, decide), actor=call.actor)

    @serves(leases.Release)
    async def release(self, call: Call, params: leases.Release) -> Empty:
        def decide(tx: Transaction) -> Empty:
            self._keeper.release(tx, self._keeper.check(tx.db, Fence(params.name, params.token)))
            return Empty()

        return await self._store.write(call.actor, params, decide)

    @serves(leases.List)
    async def list_leases(self, _: Call, params: leases.List) -> leases.Leases:
        found = await self._store.read(lambda db: queries.with_prefix(db, params.prefix))
        return leases.Leases(
            [
                leases.Lease(
                    name=lease.name,
                    token=lease.token,
                    mode=lease.mode,
                    holder=lease.holder,
                    bound=lease.bound,
                    granted_at=lease.granted_at,
                    remaining_ms=None if left == math.inf else math.ceil(left * 1000),
                    waiting=[waiter.holder for waiter in self._lines.get(lease.name, ())],
                )
                for lease in found
                if (left := self._keeper.remaining(lease)) > 0
            ]
        )

    async def start(self) -> None:
        # On a full disk the old leases keep their rows but have no tenure, so they count as ended.
        with suppress(Refusal):
            await self._store.maintain(self._keeper.restart)

    async def run(self) -> None:
        await self._keeper.run()

    async def stop(self) -> None:
        await self._store.maintain(self._keeper.sweep)

    def backlog(self) -> int:
        return len(self._keeper.lapsed())

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        return {
            "leases": sum(self._keeper.remaining(each) > 0 for each in queries.with_prefix(db, ""))
        }

    async def _attempt(self, call: Call, params: leases.Acquire, in_turn: bool) -> leases.Grant:
        """Even out of turn this asks the writer, which answers a repeat from its receipt."""

        def decide(tx: Transaction) -> leases.Grant:
            if not in_turn:
                holders = [lease.holder for lease in self._keeper.live(tx.db, params.name)]
                raise grants.busy(params.name, holders)
            peer, holder = call.peer if params.bound else None, params.holder or call.actor
            token = self._keeper.grant(tx, params.name, params.mode, holder, params.ttl_ms, peer)
            return leases.Grant(token)

        return await self._store.write(call.actor, params, decide)

    async def _turn(self, line: list[_Waiter], waiter: _Waiter) -> None:
        """Wait for a change that leaves no conflicting request ahead of `waiter`."""
        while True:
            await waiter.nudged.wait()
            if grants.compatible(waiter.mode, (other.mode for other in line[: line.index(waiter)])):
                return
            waiter.nudged = trio.Event()

    def _nudge(self, name: str) -> None:
        for waiter in self._lines.get(name, ()):
            waiter.nudged.set()
