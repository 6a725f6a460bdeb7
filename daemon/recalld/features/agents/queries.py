from collections.abc import Collection
from datetime import date, datetime

import apsw

from recalld.core.store import sql
from recalld.features.agents.events import Attached
from recalld.features.callers.callers import IN_PROJECT, Caller
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld.features.sessions.session_holds import HAS_HOLD
from recalld_protocol.agents import Cost, CueCost, DayCost, HarnessCapture, SessionCost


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


def with_holds(db: apsw.Connection, where: Caller) -> list[Session]:
    return list(
        sessions.select(db, f"WHERE {HAS_HOLD} AND {IN_PROJECT} ORDER BY num", where.bindings)
    )


def neighbours(db: apsw.Connection, session: str) -> set[str]:
    """The other sessions with a hold in this one's worktree."""
    clause = f"WHERE {HAS_HOLD} AND id != ?1 AND root = (SELECT root FROM sessions WHERE id = ?1)"
    return {each.about.session for each in sessions.select(db, clause, (session,))}


def last_left_pending(db: apsw.Connection, where: Caller) -> list[Session]:
    """The project's newest session that has ended without a flush, if there is one."""
    clause = f"WHERE flushed < size AND NOT {HAS_HOLD} AND {IN_PROJECT} ORDER BY num DESC LIMIT 1"
    return list(sessions.select(db, clause, where.bindings))


def latest_in_worktree(
    db: apsw.Connection, root: str, where: Caller, since: int, limit: int
) -> list[Session]:
    """Those that were last active there, or in its project on another machine, the latest first."""
    clause = """
        WHERE num IN (
            SELECT num FROM sessions WHERE root = ?1 AND updated_at >= ?2 AND machine IS NULL
            UNION ALL
            SELECT num FROM sessions WHERE updated_at >= ?2 AND machine NOT NULL AND author IS NULL
                AND project IN (SELECT value FROM json_each(?4))
        ) AND size AND spawner IS NULL
        ORDER BY updated_at DESC, num DESC LIMIT ?3
    """
    return list(sessions.select(db, clause, (root, since, limit, where.bindings["projects"])))


def cost(db: apsw.Connection, since: datetime, limit: int) -> Cost:
    given = """
        WITH given AS (
            SELECT session, date(at / 1000000, 'unixepoch') AS day, occasion, tokens
            FROM injection_costs WHERE at >= ?1
        )
    """
    by_day = "SELECT day, count(DISTINCT session), count(*), sum(tokens) FROM given GROUP BY day"
    by_cue = "SELECT day, occasion, count(*), sum(tokens) FROM given GROUP BY day, occasion"
    by_session = """
        SELECT session, (SELECT harness FROM sessions WHERE id = session), count(*), sum(tokens)
        FROM given GROUP BY session ORDER BY sum(tokens) DESC, session LIMIT ?2
    """
    days = db.execute(given + by_day, (sql.micros(since),))
    cues = db.execute(given + by_cue, (sql.micros(since),))
    costliest = db.execute(given + by_session, (sql.micros(since), limit))
    return Cost(
        [DayCost(date.fromisoformat(day), *totals) for day, *totals in days],
        [SessionCost(*row) for row in costliest],
        [CueCost(date.fromisoformat(day), *totals) for day, *totals in cues],
    )


def captures(db: apsw.Connection) -> list[HarnessCapture]:
    rows = db.execute(
        """
        SELECT s.harness, max(a.at), max(s.recorded_at)
        FROM sessions s LEFT JOIN agents a ON a.session = s.id
        WHERE s.machine IS NULL GROUP BY s.harness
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
