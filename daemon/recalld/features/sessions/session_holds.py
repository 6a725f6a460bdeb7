"""Who holds a session. A hold is a shared lease, so an agent's hooks and tools can all have one."""

import math
import time

import apsw

from recalld.core.server.calls import Peer
from recalld.core.store.writer import Transaction
from recalld.features.leases import queries as leases
from recalld.features.leases.events import Ended
from recalld.features.leases.grants import HeldLease
from recalld.features.leases.keeper import Keeper
from recalld.features.sessions.events import Described
from recalld_protocol.leases import RESERVED_PREFIX
from recalld_protocol.processes import Process

_PREFIX = f"{RESERVED_PREFIX}session/"
_RECENT_SECONDS = 30
# The sessions `s` that have a hold by the log alone, as with `has_hold`.
HAS_HOLD = (
    f"s.id IN (SELECT substr(name, {len(_PREFIX) + 1}) FROM lease_names"
    f" WHERE name GLOB '{_PREFIX}*')"
)


def session_of(event: Ended) -> str | None:
    """The session, if the lease that ended was a hold."""
    return event.name.removeprefix(_PREFIX) if event.name.startswith(_PREFIX) else None


def has_hold(db: apsw.Connection, session: str) -> bool:
    """By the log alone: one that has just expired still counts."""
    return bool(leases.named(db, _PREFIX + session))


class Holds:
    def __init__(self, keeper: Keeper) -> None:
        self._keeper = keeper
        self._taken_at = -math.inf

    def recently_renewed(self) -> bool:
        """Whether some agent has just reported, and so will likely do so again."""
        return time.monotonic() - self._taken_at < _RECENT_SECONDS

    def is_held(self, db: apsw.Connection, session: str) -> bool:
        return bool(self._keeper.live(db, _PREFIX + session))

    def held(self, db: apsw.Connection) -> list[str]:
        live = (
            each for each in leases.with_prefix(db, _PREFIX) if self._keeper.remaining(each) > 0
        )
        return list(dict.fromkeys(lease.name.removeprefix(_PREFIX) for lease in live))

    def of(self, db: apsw.Connection, session: str, peer: Peer | None) -> HeldLease | None:
        """The hold that is bound to this connection, or without one the hold that is not bound."""
        live = self._keeper.live(db, _PREFIX + session)
        return next((lease for lease in live if self._keeper.peer_of(lease) is peer), None)

    def take(self, tx: Transaction, about: Described, ttl_ms: int | None, peer: Peer | None) -> int:
        self._taken_at = time.monotonic()
        if lease := self.of(tx.db, about.session, peer):
            self._keeper.renew(tx, lease, ttl_ms)
            return lease.token
        name = _PREFIX + about.session
        return self._keeper.grant(tx, name, "shared", about.harness, ttl_ms, peer)

    def keep_for(self, tx: Transaction, about: Described, process: Process) -> int:
        """A hold in place of the one that a restart took from this process's connection."""
        name = _PREFIX + about.session
        return self._keeper.grant(tx, name, "shared", about.harness, None, process)

    def prolong(self, tx: Transaction, session: str) -> None:
        if lease := self.of(tx.db, session, None):
            self._keeper.renew(tx, lease, None)

    def release(self, tx: Transaction, session: str, peer: Peer) -> None:
        for holder in (peer, None):
            if lease := self.of(tx.db, session, holder):
                self._keeper.release(tx, lease)

    def lose(self, tx: Transaction, session: str) -> None:
        """The process that the unbound hold stood for has gone."""
        if lease := self.of(tx.db, session, None):
            tx.emit(Ended(name=lease.name, token=lease.token, reason="disconnected"))
