from typing import get_args

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.events import Projection, Stamp
from recalld.features.jobs.events import Billed, Deferred, JobFinished, JobQueued, Started
from recalld_protocol.jobs import JobKind

# A job is open while it has no `ending`. Whether it is running is for its lease to say.
_SCHEMA = """
CREATE TABLE jobs (
    num INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    urgency INTEGER NOT NULL,
    session TEXT,
    at INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    after TEXT NOT NULL,
    event BLOB NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    not_before INTEGER NOT NULL DEFAULT 0,
    ending TEXT,
    cause TEXT
);
CREATE INDEX jobs_open ON jobs (urgency, num) WHERE ending IS NULL;
CREATE TABLE job_calls (
    token INTEGER PRIMARY KEY,
    job TEXT NOT NULL,
    day TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL
);
CREATE INDEX job_calls_by_day ON job_calls (day);
CREATE INDEX job_calls_by_job ON job_calls (job);
"""


def _queued(db: apsw.Connection, event: JobQueued, stamp: Stamp) -> None:
    db.execute(
        "INSERT OR REPLACE INTO jobs (id, kind, urgency, session, at, tokens, after, event)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(event.job, event.kind, get_args(JobKind).index(event.kind), event.session),
            *(sql.micros(stamp.at), event.tokens, sql.as_json(event.after)),
            msgspec.json.encode(event),
        ),
    )


def _started(db: apsw.Connection, event: Started, stamp: Stamp) -> None:
    db.execute("UPDATE jobs SET attempts = attempts + 1 WHERE id = ?", (event.job,))
    db.execute(
        "INSERT INTO job_calls VALUES (?, ?, ?, ?, ?, ?, ?)",
        (
            *(event.token, event.job, stamp.at.date().isoformat(), event.provider, event.model),
            *(event.input_tokens, event.output_tokens),
        ),
    )


def _billed(db: apsw.Connection, event: Billed, _: Stamp) -> None:
    db.execute(
        "UPDATE job_calls SET input = ?, output = ? WHERE token = ?",
        (event.input_tokens, event.output_tokens, event.token),
    )


def _deferred(db: apsw.Connection, event: Deferred, _: Stamp) -> None:
    db.execute(
        "UPDATE jobs SET not_before = ?, cause = ? WHERE id = ?",
        (sql.micros(event.until), event.cause, event.job),
    )


def _finished(db: apsw.Connection, event: JobFinished, _: Stamp) -> None:
    db.execute(
        "UPDATE jobs SET ending = ?, cause = ? WHERE id = ?", (event.state, event.cause, event.job)
    )


PROJECTION = Projection(
    _SCHEMA,
    {
        JobQueued: _queued,
        Started: _started,
        Billed: _billed,
        Deferred: _deferred,
        JobFinished: _finished,
    },
    self_contained=True,
)
