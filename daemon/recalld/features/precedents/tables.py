"""The precedents in each session's active branch, as far as it is flushed.

What follows may change what a stretch means, so a flush reads the last two episodes again.
"""

from collections.abc import Sequence
from itertools import islice

import apsw
import msgspec
from msgspec.structs import replace

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, Projection, Stamp
from recalld.features.episodes.tables import steps
from recalld.features.precedents import file_notes, moves, remedies
from recalld.features.sessions import corrections
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import session_numbers
from recalld.features.sessions.events import Corrected, Flushed, Moved
from recalld.features.sessions.queries import Session

# This bounds the memory that a very long session takes. A precedent across the cut is missed.
_STRETCH_STEPS_MAX = 10_000

_SCHEMA = """
CREATE TABLE attempts (
    error INTEGER NOT NULL,
    session INTEGER NOT NULL,
    position INTEGER NOT NULL,
    cited INTEGER NOT NULL,
    means TEXT NOT NULL,
    text TEXT NOT NULL,
    at_once INTEGER NOT NULL
);
CREATE INDEX attempts_by_error ON attempts (error);
CREATE INDEX attempts_by_session ON attempts (session, position);
CREATE TABLE file_notes (
    path TEXT NOT NULL,
    session INTEGER NOT NULL,
    cited INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (path, session, cited)
) WITHOUT ROWID;
CREATE INDEX file_notes_by_session ON file_notes (session);
CREATE TABLE precedents_read (
    session INTEGER PRIMARY KEY, position INTEGER NOT NULL, policy BLOB NOT NULL
);
"""

# Nothing after a rewind or under a new policy.
_STANDING = """
SELECT e.first FROM precedents_read r JOIN members m USING (session, position)
JOIN episode_spans e ON e.session = r.session AND e.first <= r.position
WHERE r.session = ? AND m.active AND r.policy = ? ORDER BY e.first DESC LIMIT 1 OFFSET 1
"""


def _read_again(db: apsw.Connection, event: Flushed | Moved | Corrected, _: Stamp) -> None:
    session = sessions.require(db, event.session)
    policy = msgspec.json.encode(session.policy)
    start = db.execute(_STANDING, (session.num, policy)).get or 1
    db.execute("DELETE FROM attempts WHERE session = ? AND position >= ?", (session.num, start))
    # A note may rest on an edit before `start`, so otherwise those that are there stay.
    if start == 1:
        db.execute("DELETE FROM file_notes WHERE session = ?", (session.num,))
    unread, last = steps(db, session, start), 0
    while stretch := list(islice(unread, _STRETCH_STEPS_MAX)):
        done, last = moves.of(stretch, session.about.root), stretch[-1].position
        _add_attempts(db, session, done)
        _add_notes(db, session, done)
    row = (session.num, last, policy)
    db.execute("INSERT OR REPLACE INTO precedents_read VALUES (?, ?, ?)", row)


def _corrected(db: apsw.Connection, event: Corrected, stamp: Stamp) -> None:
    for id in corrections.affected(db, event):
        db.execute("DELETE FROM precedents_read WHERE session = ?", (sessions.require(db, id).num,))
        _read_again(db, replace(event, session=id), stamp)


def _add_attempts(db: apsw.Connection, session: Session, done: list[moves.Move]) -> None:
    attempts = [
        (error, session.num, position, cited, sql.as_json(sorted(means)), text, at_once)
        for error, position, cited, means, text, at_once in remedies.attempts(done)
    ]
    db.executemany("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?)", attempts)


def _add_notes(db: apsw.Connection, session: Session, done: list[moves.Move]) -> None:
    notes = [(path, session.num, at, kind, text) for path, at, kind, text in file_notes.of(done)]
    db.executemany("INSERT OR IGNORE INTO file_notes VALUES (?, ?, ?, ?, ?)", notes)


def _forget(db: apsw.Connection, erasure: Erasure, _: Sequence[Change]) -> None:
    for table in ("attempts", "file_notes", "precedents_read"):
        db.executemany(f"DELETE FROM {table} WHERE session = ?", session_numbers(db, erasure))


PROJECTION = Projection(
    _SCHEMA, {Flushed: _read_again, Moved: _read_again, Corrected: _corrected}, forget=_forget
)
