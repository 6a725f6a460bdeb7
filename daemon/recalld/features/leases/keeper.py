"""The part of a lease that is not logged: its deadline and its connection.

Deadlines use the monotonic clock, which stands still during suspend. Every holder is on this
machine and sleeps along with the daemon, so none loses its lease by a closed lid.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import apsw
import trio

from recalld.core.concurrency import Bell
from recalld.core.server.calls import Peer
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.leases import grants, queries
from recalld.features.leases.events import Carried, Ended, Ending, Granted
from recalld.features.leases.grants import HeldLease
from recalld_protocol.common import Fence
from recalld_protocol.errors import Refusal
from recalld_protocol.leases import Mode
from recalld_protocol.processes import Process

_RETRY_SECONDS = 1


@dataclass
class _Tenure:
    deadline: float
    peer: Peer | Process | None
    ending: Ending = "expired"


class Keeper:
    """Grants, renews and ends leases inside transactions, for any service."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self._store = store
        self._clock = clock
        # A rolled-back grant leaves an entry here. It has no row, and the sweep drops it.
        self._tenures: dict[int, _Tenure] = {}
        self._changed = Bell()
        # Once set, bound leases end because the daemon goes, and not their holders.
        self.stopping = False
        store.check_fence = self.check
        store.listen(Granted, lambda _: self._changed.ring())
        store.listen(Carried, lambda _: self._changed.ring())
        store.listen(Ended, self._forget)

    def live(self, db: apsw.Connection, name: str) -> list[HeldLease]:
        return [lease for lease in queries.named(db, name) if self.remaining(lease) > 0]

    def remaining(self, lease: HeldLease) -> float:
        tenure = self._tenures.get(lease.token)
        return tenure.deadline - self._clock() if tenure else 0

    def peer_of(self, lease: HeldLease) -> Peer | Process | None:
        tenure = self._tenures.get(lease.token)
        return tenure.peer if tenure else None

    def check(self, db: apsw.Connection, fence: Fence) -> HeldLease:
        lease = queries.by_token(db, fence.token)
        if not lease or lease.name != fence.name or self.remaining(lease) <= 0:
            raise grants.stale(fence.name, fence.token)
        return lease

    def grant(
        self,
        tx: Transaction,
        name: str,
        mode: Mode,
        holder: str,
        ttl_ms: int | None,
        peer: Peer | Process | None,
        process: Process | None = None,
    ) -> int:
        """One commit can grant one lease. With `peer`, the lease is bound to that connection.

        One that is bound to a process lasts until the caller, who watches it, calls `disconnect`.
        """
        live = self.live(tx.db, name)
        if not grants.compatible(mode, (lease.mode for lease in live)):
            raise grants.busy(name, [lease.holder for lease in live])
        for lease in queries.named(tx.db, name):
            if lease not in live:
                self._lapse(tx, lease)
        tx.emit(
            Granted(
                name=name,
                token=tx.seq,
                mode=mode,
                holder=holder,
                bound=bool(peer),
                ttl_ms=ttl_ms,
                process=process,
            )
        )
        self._tenures[tx.seq] = _Tenure(self._deadline(ttl_ms), peer)
        if isinstance(peer, Peer) and self._disconnected not in peer.on_close:
            peer.on_close.append(self._disconnected)
        return tx.seq

    def renew(self, tx: Transaction, lease: HeldLease, ttl_ms: int | None) -> None:
        ttl_ms = ttl_ms or lease.ttl_ms
        if ttl_ms and (lease.carried_until or ttl_ms != lease.ttl_ms):
            tx.emit(Carried(name=lease.name, token=lease.token, until=None, ttl_ms=ttl_ms))
        # A renewal may run on a reader, while the writer ends the lease.
        if tenure := self._tenures.get(lease.token):
            tenure.deadline = self._deadline(ttl_ms)

    def release(self, tx: Transaction, lease: HeldLease) -> None:
        tx.emit(Ended(name=lease.name, token=lease.token, reason="released"))

    def disconnect(self, token: int) -> None:
        if tenure := self._tenures.get(token):
            tenure.deadline, tenure.ending = -math.inf, "disconnected"
            self._changed.ring()

    def restart(self, tx: Transaction) -> None:
        for lease in queries.with_prefix(tx.db, ""):
            event = grants.after_restart(lease, tx.now)
            if event is None:
                self._tenures[lease.token] = _Tenure(math.inf, None)
                continue
            if isinstance(event, Carried) and event.until:
                left = (event.until - tx.now).total_seconds()
                self._tenures[lease.token] = _Tenure(self._clock() + left, None)
            tx.emit(event)

    def lapsed(self) -> list[int]:
        now = self._clock()
        return [token for token, tenure in list(self._tenures.items()) if tenure.deadline <= now]

    def sweep(self, tx: Transaction) -> None:
        """Log the end of each lease that has lapsed."""
        for token in self.lapsed():
            if lease := queries.by_token(tx.db, token):
                self._lapse(tx, lease)
            else:
                self._tenures.pop(token, None)

    async def run(self) -> None:
        while True:
            deadlines = [tenure.deadline for tenure in list(self._tenures.values())]
            with trio.move_on_after(max(0, min(deadlines, default=math.inf) - self._clock())):
                await self._changed.wait()
            try:
                if self.lapsed():
                    await self._store.maintain(self.sweep)
            except Refusal:
                await trio.sleep(_RETRY_SECONDS)

    def _deadline(self, ttl_ms: int | None) -> float:
        return math.inf if ttl_ms is None else self._clock() + ttl_ms / 1000

    def _lapse(self, tx: Transaction, lease: HeldLease) -> None:
        tenure = self._tenures.get(lease.token)
        tx.emit(
            Ended(name=lease.name, token=lease.token, reason=tenure.ending if tenure else "restart")
        )

    def _forget(self, event: Ended) -> None:
        self._tenures.pop(event.token, None)

    def _disconnected(self, peer: Peer) -> None:
        self.stopping |= peer.dismissed
        for token, tenure in list(self._tenures.items()):
            if tenure.peer is peer:
                self.disconnect(token)
