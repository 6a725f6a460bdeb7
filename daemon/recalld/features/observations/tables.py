from collections.abc import Sequence

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, Event, Exchange, NeedsReplay, Projection, Stamp
from recalld.core.store.text_index import Piece, TextIndex
from recalld.features.jobs import queries as jobs
from recalld.features.jobs.events import JobQueued
from recalld.features.observations import statements
from recalld.features.observations.events import (
    DISTILLATIONS,
    Dismissed,
    Observed,
    Switched,
    Withdrawn,
)
from recalld.features.sessions import corrections
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import ALTERED_SESSIONS, SESSIONS, touches_entries
from recalld.features.sessions.events import Corrected

INDEX = TextIndex("observation")

# A row is one wording. Only an observation has a `subject`, and only a fact a `session`.
_SCHEMA = """
CREATE TABLE observation_rows (
    num INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    current INTEGER NOT NULL,
    kind TEXT NOT NULL,
    at INTEGER NOT NULL,
    confined INTEGER NOT NULL,
    subject INTEGER,
    session TEXT,
    claim INTEGER NOT NULL,
    record BLOB NOT NULL
);
CREATE INDEX observations_by_id ON observation_rows (id);
CREATE INDEX observations_by_time ON observation_rows (at);
CREATE INDEX observations_by_subject ON observation_rows (subject) WHERE current;
CREATE INDEX observations_by_session ON observation_rows (session) WHERE session IS NOT NULL;
CREATE TABLE observation_source_rows (
    owner INTEGER NOT NULL, session TEXT NOT NULL, key BLOB NOT NULL,
    PRIMARY KEY (owner, session, key)
) WITHOUT ROWID;
CREATE VIEW observations AS
    SELECT num, current, kind, at, confined, session, claim FROM observation_rows;
CREATE VIEW observation_sources AS SELECT owner, session, key FROM observation_source_rows;
"""
# `distilled` has the position up to which a session needs no further job. A dismissed `claim` holds
# in the project of the entry with that `key`.
_OF_SESSIONS = """
CREATE TABLE dismissals (record BLOB PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE dismissed_claim_rows (
    claim INTEGER NOT NULL, key BLOB NOT NULL, PRIMARY KEY (claim, key)
) WITHOUT ROWID;
CREATE TABLE distilling (since INTEGER NOT NULL);
CREATE TABLE distilled (session TEXT PRIMARY KEY, position INTEGER NOT NULL) WITHOUT ROWID;
CREATE VIEW dismissed_claims AS SELECT claim, key FROM dismissed_claim_rows;
"""

decode = msgspec.json.Decoder(Observed).decode


def _observed(db: apsw.Connection, event: Observed, _: Stamp) -> None:
    query = "SELECT num, record FROM observation_rows WHERE id = ? AND +current"
    num, record = db.execute(query, (event.id,)).get or (None, None)
    old = decode(record) if record else None
    if not old or (old.text, old.earlier) != (event.text, event.earlier):
        db.execute("UPDATE observation_rows SET current = 0 WHERE num = ?", (num,))
        num = (db.execute("SELECT max(num) FROM observation_rows").get or 0) + 1
        earlier = "\n".join(each.text for each in event.earlier)
        INDEX.add(db, [(num, Piece(0, event.text, also=earlier))])
    recurs, claim = event.kind == "observation", statements.claim_of(event.text)
    db.execute(
        "INSERT OR REPLACE INTO observation_rows VALUES (?, ?, 1, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(num, event.id, event.kind, sql.micros(event.at), event.confined),
            claim.subject_hash if recurs else None,
            None if recurs else event.sources[0].session,
            claim.whole_hash,
            msgspec.json.encode(event),
        ),
    )
    db.execute("DELETE FROM observation_source_rows WHERE owner = ?", (num,))
    db.executemany(
        "INSERT OR IGNORE INTO observation_source_rows VALUES (?, ?, unhex(?))",
        [(num, source.session, source.key) for source in (*event.sources, *event.former)],
    )


def _withdrawn(db: apsw.Connection, event: Withdrawn, _: Stamp) -> None:
    db.execute("UPDATE observation_rows SET current = 0 WHERE id = ?", (event.id,))


def _dismissed(db: apsw.Connection, event: Dismissed, _: Stamp) -> None:
    db.execute("INSERT OR IGNORE INTO dismissals VALUES (?)", (_identity(event),))
    claims = []
    for each in event.sentences:
        entry = db.execute("SELECT num FROM entries WHERE key = unhex(?)", (each.key,)).get
        said = statements.every_sentence(sessions.blocks(db, entry)) if entry else []
        claims += [(text, each.key) for text in said[each.sentence : each.sentence + 1]]
    # A model's words are in no sentence.
    query = "SELECT record FROM observation_rows WHERE id = ? AND +current"
    for (record,) in db.execute(query, (event.id,)):
        if (found := decode(record)).model:
            claims += [(found.text, source.key) for source in found.sources]
    db.executemany(
        "INSERT OR IGNORE INTO dismissed_claim_rows VALUES (?, unhex(?))",
        [(statements.claim_of(text).whole_hash, key) for text, key in claims],
    )


def _switched(db: apsw.Connection, event: Switched, stamp: Stamp) -> None:
    db.execute("DELETE FROM distilling")
    if event.distilling:
        db.execute("INSERT INTO distilling VALUES (?)", (stamp.seq,))
        db.execute("INSERT OR REPLACE INTO distilled SELECT id, flushed FROM sessions")


def _queued(db: apsw.Connection, event: JobQueued, _: Stamp) -> None:
    if event.kind == "distillation":
        db.execute(
            """
            INSERT INTO distilled
            SELECT s.id, m.position FROM json_each(?) j
            CROSS JOIN entries e ON e.key = unhex(j.value) CROSS JOIN sessions s ON s.id = ?
            CROSS JOIN members m ON m.entry = e.num AND m.session = s.num WHERE 1
            ON CONFLICT DO UPDATE SET position = max(position, excluded.position)
            """,
            (sql.as_json(event.spec["keys"]), event.session),
        )


def _corrected(db: apsw.Connection, event: Corrected, _: Stamp) -> None:
    db.executemany(
        "UPDATE distilled SET position = position + 1 WHERE session = ? AND position >= ?",
        [(event.session, position - 1) for position in corrections.inserted_at(db, event)],
    )


def survey(db: apsw.Connection, erasure: Erasure) -> None:
    """A fact may have taken its words from anything that its model read, cited or not."""
    clause = "WHERE kind = 'distillation' AND session IN (SELECT value FROM json_each(?))"
    for job in jobs.select(db, clause, (sql.as_json(erasure[ALTERED_SESSIONS]),)):
        if touches_entries(erasure, job.queued.spec["keys"]):
            erasure[DISTILLATIONS].add(job.id)


def _merge(db: apsw.Connection, event: Observed | Withdrawn, brought: set[str]) -> Event | None:
    """One that is known here keeps its own wording."""
    if not db.execute("SELECT 1 FROM observation_rows WHERE id = ?", (event.id,)).get:
        brought.add(event.id)
    return event if event.id in brought else None


def _merge_dismissal(db: apsw.Connection, event: Dismissed, _: set[str]) -> Event | None:
    query = "SELECT 1 FROM dismissals WHERE record = ?"
    return None if db.execute(query, (_identity(event),)).get else event


def _identity(event: Dismissed) -> bytes:
    """An observation keeps its id when its text changes, and may then be dismissed again."""
    return msgspec.json.encode((event.id, event.sentences))


def _mend(db: apsw.Connection, event: Observed) -> list[Event]:
    sources = (*event.sources, *event.former)
    return [event] if all(sessions.holds(db, each.session, each.key) for each in sources) else []


def _forget(db: apsw.Connection, erasure: Erasure, changes: Sequence[Change]) -> None:
    """What a dismissal hides depends on the wording that was current at its time."""
    dismissed = {id for (id,) in db.execute("SELECT CAST(record AS TEXT) ->> 0 FROM dismissals")}
    for change in changes:
        if isinstance(event := change.before, Observed | Dismissed) and event.id in dismissed:
            raise NeedsReplay("an observation that was dismissed loses a source")
    db.executemany("DELETE FROM distilled WHERE session = ?", zip(erasure[SESSIONS]))


PROJECTIONS = [
    Projection(
        _SCHEMA + INDEX.schema,
        {Observed: _observed, Withdrawn: _withdrawn},
        revision=statements.REVISION,
        self_contained=True,
    ),
    Projection(
        _OF_SESSIONS,
        {Dismissed: _dismissed, Switched: _switched, JobQueued: _queued, Corrected: _corrected},
        forget=_forget,
    ),
]
EXCHANGE = Exchange(
    merges={Observed: _merge, Withdrawn: _merge, Dismissed: _merge_dismissal},
    mends={Observed: _mend},
)
