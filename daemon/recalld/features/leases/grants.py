from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from recalld.features.leases.events import Carried, Ended
from recalld_protocol.errors import Refusal
from recalld_protocol.leases import Mode
from recalld_protocol.processes import Process


@dataclass(frozen=True)
class HeldLease:
    token: int
    name: str
    mode: Mode
    holder: str
    bound: bool
    ttl_ms: int | None
    granted_at: datetime
    carried_until: datetime | None
    process: Process | None = None


def compatible(wanted: Mode, others: Iterable[Mode]) -> bool:
    return all(wanted == other == "shared" for other in others)


def after_restart(lease: HeldLease, now: datetime) -> Carried | Ended | None:
    """Renewals are not logged, so a restart cannot know what is left, and grants a whole term.

    It does so once for each renewal. Otherwise a crash loop would keep a dead holder's lease.
    A lease with neither a connection nor a term stays, until whatever granted it ends it.
    """
    if lease.bound:
        return Ended(name=lease.name, token=lease.token, reason="restart")
    if lease.ttl_ms is None:
        return None
    whole_term = now + timedelta(milliseconds=lease.ttl_ms)
    until = min(whole_term, lease.carried_until or whole_term)
    if until <= now:
        return Ended(name=lease.name, token=lease.token, reason="expired")
    return Carried(name=lease.name, token=lease.token, until=until, ttl_ms=lease.ttl_ms)


def busy(name: str, holders: list[str]) -> Refusal:
    state = f"is held by {', '.join(holders)}" if holders else "is promised to an earlier request"
    return Refusal(
        "lease_held",
        f"The lease {name} {state}.",
        "Wait for it with `wait_ms`, or work on something else.",
        holders=holders,
    )


def stale(name: str, token: int) -> Refusal:
    return Refusal(
        "stale_token",
        f"Token {token} does not hold the lease {name}.",
        "Acquire the lease again, then check what changed meanwhile.",
    )
