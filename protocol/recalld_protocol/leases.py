"""Leases: named, expiring claims with fencing tokens."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import Count, Empty, Name, Params, Time, Write

Mode = Literal["exclusive", "shared"]
Lifetime = Annotated[int, Meta(ge=1, le=limits.LEASE_MS_MAX)]

RESERVED_PREFIX = "recalld/"


class Grant(Struct):
    token: int


class Acquire(Write[Grant], kw_only=True):
    """Take a lease, waiting in line for up to `wait_ms`. Error `lease_held`."""

    method = "lease.acquire"
    name: Name
    ttl_ms: Lifetime
    wait_ms: Annotated[int, Meta(ge=0, le=limits.LEASE_MS_MAX)] = 0
    mode: Mode = "exclusive"
    bound: bool = True
    holder: Name | None = None

    def waits(self) -> bool:
        return self.wait_ms > 0

    def outlives_connection(self) -> bool:
        return not self.bound


class Renew(Write[Grant], kw_only=True):
    """Start the lease's lifetime again, or a new one of `ttl_ms`. Error `stale_token`."""

    method = "lease.renew"
    name: Name
    token: Count
    ttl_ms: Lifetime | None = None


class Release(Write[Empty], kw_only=True):
    """End a lease. Error `stale_token`."""

    method = "lease.release"
    name: Name
    token: Count


class Lease(Struct, kw_only=True):
    name: str
    token: int
    mode: Mode
    holder: str
    bound: bool
    granted_at: Time
    remaining_ms: int | None
    waiting: list[str]


class Leases(Struct):
    leases: list[Lease]


class List(Params[Leases], kw_only=True):
    """The leases in force whose names start with `prefix`, and who waits for each."""

    method = "lease.list"
    prefix: Annotated[str, Meta(max_length=limits.PATH_CHARS_MAX)] = ""
