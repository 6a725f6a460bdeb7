from collections.abc import Collection
from datetime import date, datetime

import apsw

from recalld.core.store import sql
from recalld.features.agents.events import Attached
from recalld.features.callers.callers import IN_PROJECT, Caller
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld_protocol.agents import Cost, DayCost, HarnessCapture, SessionCost


def attached(db: apsw.Connection, session: str) -> tuple[Attached, int] | None:
    """How the session's agent last attached, and when."""
    row = db.execute(
        "SELECT harness, pid, started, at FROM agents WHERE session = ?", (session,)
    ).get
    if not row:
        return None
    harness, pid, started, at = row
    return Attached(session=session, harness=harness, process=pid and (pid, started)), at


def among(db: apsw.Connection, where: Caller, ids: Collection[str]) -> list[Session]:
    clause = f"WHERE id IN (SELECT value FROM json_each(:ids)) AND {IN_PROJECT} ORDER BY num"
    return list(sessions.select(db, clause, {**where.bindings, "ids": sql.as_json(ids)}))


def last_in_worktree(db: apsw.Connection, root: str, but: Collection[str]) -> list[Session]:
    """The session that was last active there, then those that were still live at that time."""
    there = """
        WHERE root = ? AND size AND spawner IS NULL AND id NOT IN (SELECT value FROM json_each(?))
    """
    order, bindings = "ORDER BY updated_at DESC, num DESC", (root, sql.as_json(but))
    if not (last := list(sessions.select(db, f"{there} {order} LIMIT 1", bindings))):
        return []
    outlived = f"""
        SELECT num FROM sessions {there} AND id != ?
            AND (SELECT at FROM departures WHERE session = id) > ? {order}
    """
    since = (last[0].about.session, last[0].updated_at)
    others = db.execute(outlived, (*bindings, *since))
    return [*last, *(sessions.by_number(db, num) for (num,) in others)]


def cost(db: apsw.Connection, since: datetime, limit: int) -> Cost:
    given = """
        WITH given AS (
            SELECT session, date(at / 1000000, 'unixepoch') AS day, tokens
            FROM injection_costs WHERE at >= ?1
        )
    """
    by_day = "SELECT day, count(DISTINCT session), count(*), sum(tokens) FROM given GROUP BY day"
    by_session = """
        SELECT session, (SELECT harness FROM sessions WHERE id = session), count(*), sum(tokens)
        FROM given GROUP BY session ORDER BY sum(tokens) DESC, session LIMIT ?2
    """
    days = db.execute(given + by_day, (sql.micros(since),))
    costliest = db.execute(given + by_session, (sql.micros(since), limit))
    return Cost(
        [DayCost(date.fromisoformat(day), *totals) for day, *totals in days],
        [SessionCost(*row) for row in costliest],
    )


def captures(db: apsw.Connection) -> list[HarnessCapture]:
    rows = db.execute(
        """
        SELECT s.harness, max(a.at), max(s.recorded_at)
        FROM sessions s LEFT JOIN agents a ON a.session = s.id GROUP BY s.harness
        """
    )
    return [
        HarnessCapture(
            harness=harness,
            reported_at=sql.moment_if_any(reported),
            captured_at=sql.moment_if_any(captured),
        )
        for harness, reported, captured in rows
    ]


def captured_at(db: apsw.Connection, session: str) -> datetime | None:
    return sql.moment_if_any(
        db.execute("SELECT recorded_at FROM sessions WHERE id = ?", (session,)).get
    )
