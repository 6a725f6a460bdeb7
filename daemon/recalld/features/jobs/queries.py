from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import apsw
import msgspec

from recalld.core.store import sql
from recalld.features.jobs.events import Ending, JobQueued
from recalld_protocol import jobs
from recalld_protocol.jobs import JobKind

_queued = msgspec.json.Decoder(JobQueued)

_MATCHING = """
    j.ending IS NULL AND (:session IS NULL OR j.session = :session)
    AND (:kinds IS NULL OR j.kind IN (SELECT value FROM json_each(:kinds)))
"""
# Nothing but its time keeps such a job from being taken.
_FREE = f"""
    {_MATCHING} AND j.tokens <= :room AND j.id NOT IN (SELECT value FROM json_each(:taken))
    AND NOT EXISTS (
        SELECT 1 FROM json_each(j.after) a JOIN jobs earlier ON earlier.id = a.value
        WHERE earlier.ending IS NULL
    )
"""


@dataclass(frozen=True)
class Job:
    queued: JobQueued
    attempts: int
    ending: Ending | None
    cause: str | None

    @property
    def id(self) -> str:
        return self.queued.job


@dataclass(frozen=True)
class Wanted:
    session: str | None = None
    kinds: Sequence[JobKind] | None = None

    @property
    def bindings(self) -> dict[str, Any]:
        kinds = None if self.kinds is None else sql.as_json(self.kinds)
        return {"session": self.session, "kinds": kinds}


def select(db: apsw.Connection, clause: str, bindings: Any = ()) -> list[Job]:
    rows = db.execute(f"SELECT event, attempts, ending, cause FROM jobs j {clause}", bindings)
    return [Job(_queued.decode(event), *rest) for event, *rest in rows]


def find(db: apsw.Connection, id: str) -> Job | None:
    return next(iter(select(db, "WHERE id = ?", (id,))), None)


def is_open(db: apsw.Connection, id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM jobs WHERE id = ? AND ending IS NULL", (id,)).get)


def open_jobs(db: apsw.Connection, wanted: Wanted) -> list[Job]:
    return select(db, f"WHERE {_MATCHING} ORDER BY urgency, num", wanted.bindings)


def count_open(db: apsw.Connection, wanted: Wanted) -> int:
    count: int = db.execute(f"SELECT count(*) FROM jobs j WHERE {_MATCHING}", wanted.bindings).get
    return count


def next_free(
    db: apsw.Connection, wanted: Wanted, room: int, taken: Collection[str], now: datetime
) -> Job | datetime | None:
    """The most urgent job that can be taken now, or else when there will be one."""
    bindings = {**wanted.bindings, "room": room, "taken": sql.as_json(taken)}
    clause = f"WHERE {_FREE} AND not_before <= :now ORDER BY urgency, num LIMIT 1"
    if found := select(db, clause, {**bindings, "now": sql.micros(now)}):
        return found[0]
    soonest = db.execute(f"SELECT min(not_before) FROM jobs j WHERE {_FREE}", bindings).get
    return sql.moment(soonest) if soonest else None


def spent(db: apsw.Connection, day: date) -> int:
    query = "SELECT total(input + output) FROM job_calls WHERE day = ?"
    return int(db.execute(query, (day.isoformat(),)).get)


def spend(db: apsw.Connection, since: date) -> list[jobs.Spend]:
    rows = db.execute(
        "SELECT day, provider, model, count(*), sum(input), sum(output) FROM job_calls"
        " WHERE day >= ? GROUP BY 1, 2, 3 ORDER BY 1, 2, 3",
        (since.isoformat(),),
    )
    return [
        jobs.Spend(
            day=date.fromisoformat(day),
            provider=provider,
            model=model,
            calls=calls,
            input_tokens=read,
            output_tokens=written,
        )
        for day, provider, model, calls, read, written in rows
    ]


def latest(
    db: apsw.Connection, session: str | None, limit: int, running: Collection[str]
) -> list[jobs.Job]:
    rows = db.execute(
        """
        SELECT id, kind, ending, session, at, attempts, cause, c.provider, c.model,
            (SELECT total(input + output) FROM job_calls WHERE job = j.id)
        FROM jobs j
        LEFT JOIN job_calls c ON c.token = (SELECT max(token) FROM job_calls WHERE job = j.id)
        WHERE ?1 IS NULL OR session = ?1 ORDER BY num DESC LIMIT ?2
        """,
        (session, limit),
    )
    return [
        jobs.Job(
            id=id,
            kind=kind,
            state=ending or ("running" if id in running else "queued"),
            session=session,
            at=sql.moment(at),
            attempts=attempts,
            tokens=int(tokens),
            provider=provider,
            model=model,
            cause=cause,
        )
        for id, kind, ending, session, at, attempts, cause, provider, model, tokens in rows
    ]
