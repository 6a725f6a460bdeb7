from datetime import datetime
from typing import Literal, Self

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld_protocol.leases import Mode

Ending = Literal["released", "expired", "disconnected", "restart"]
# A purge spares the leases that are held: under another name, one could be granted twice.
LEASES = "leases"


class _OfLease(Event, kw_only=True):
    name: str
    token: int

    def erased(self, erasure: Erasure) -> Self:
        return self

    def without(self, erasure: Erasure) -> Self | None:
        return self if str(self.token) in erasure.spared[LEASES] else super().without(erasure)


class Granted(_OfLease, tag="lease.granted", kw_only=True):
    """Without `ttl_ms` the lease lasts as long as its connection or, unbound, until released.

    `process` is the id and start time of the holder, where it is to be looked for after a restart.
    """

    mode: Mode
    holder: str
    bound: bool
    ttl_ms: int | None
    process: tuple[int, int] | None = None


class Carried(_OfLease, tag="lease.carried", kw_only=True):
    """The lease outlived a restart, and lasts `until` then. Its next renewal lifts that limit."""

    until: datetime | None
    ttl_ms: int


class Ended(_OfLease, tag="lease.ended", kw_only=True):
    reason: Ending
