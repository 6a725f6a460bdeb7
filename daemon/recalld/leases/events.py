from datetime import datetime
from typing import Literal

from recalld.store.events import Event
from recalld_protocol.leases import Mode

Ending = Literal["released", "expired", "disconnected", "restart"]


class Granted(Event, tag="lease.granted", kw_only=True):
    """Without `ttl_ms` the lease lasts as long as its connection or, unbound, until released."""

    name: str
    token: int
    mode: Mode
    holder: str
    bound: bool
    ttl_ms: int | None


class Carried(Event, tag="lease.carried", kw_only=True):
    """The lease outlived a restart, and lasts `until` then. Its next renewal lifts that limit."""

    name: str
    token: int
    until: datetime | None
    ttl_ms: int


class Ended(Event, tag="lease.ended", kw_only=True):
    name: str
    token: int
    reason: Ending
