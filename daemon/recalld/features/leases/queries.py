import apsw

from recalld.core.store import sql
from recalld.features.leases.grants import HeldLease


def named(db: apsw.Connection, name: str) -> list[HeldLease]:
    return _select(db, "name = ?", name)


def with_prefix(db: apsw.Connection, prefix: str) -> list[HeldLease]:
    return _select(db, "substr(name, 1, length(?1)) = ?1", prefix)


def by_token(db: apsw.Connection, token: int) -> HeldLease | None:
    return next(iter(_select(db, "token = ?", token)), None)


def _select(db: apsw.Connection, condition: str, value: str | int) -> list[HeldLease]:
    rows = db.execute(f"SELECT * FROM leases WHERE {condition} ORDER BY name, token", (value,))
    return [
        HeldLease(
            token,
            name,
            mode,
            holder,
            bool(bound),
            ttl_ms,
            sql.moment(at),
            sql.moment_if_any(until),
            pid and (pid, started),
        )
        for token, name, mode, holder, bound, ttl_ms, at, until, pid, started in rows
    ]
