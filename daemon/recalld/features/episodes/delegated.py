"""The edits and commits of subagents. They count for the episode during which they were made."""

from collections.abc import Sequence

import apsw

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, Projection, Stamp
from recalld.features.episodes import cutting, tables
from recalld.features.sessions import corrections
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import session_numbers
from recalld.features.sessions.events import Corrected, Flushed, Moved

_SCHEMA = """
CREATE TABLE delegated_work (
    session INTEGER NOT NULL, at INTEGER NOT NULL, entry INTEGER NOT NULL, call TEXT NOT NULL,
    path TEXT, hash TEXT, subject TEXT
);
CREATE INDEX delegated_by_session ON delegated_work (session);
"""


def _read_again(db: apsw.Connection, id: str) -> None:
    session = sessions.require(db, id)
    db.execute("DELETE FROM delegated_work WHERE session = ?", (session.num,))
    if not session.about.subagent:
        return
    for turn in cutting.turns(list(tables.steps(db, session, 1)), session.about):
        rows = [(e.at, e.entry, e.call, e.path, None, None) for e in turn.edits] + [
            (c.at, c.entry, "", None, c.hash, c.subject) for c in turn.commits
        ]
        db.executemany(
            "INSERT INTO delegated_work VALUES (?, ?, ?, ?, ?, ?, ?)",
            [(session.num, *row) for row in rows],
        )


def _flushed(db: apsw.Connection, event: Flushed | Moved, _: Stamp) -> None:
    _read_again(db, event.session)


def _corrected(db: apsw.Connection, event: Corrected, _: Stamp) -> None:
    for id in corrections.affected(db, event):
        _read_again(db, id)


def _forget(db: apsw.Connection, erasure: Erasure, _: Sequence[Change]) -> None:
    db.executemany("DELETE FROM delegated_work WHERE session = ?", session_numbers(db, erasure))


PROJECTION = Projection(
    _SCHEMA, {Flushed: _flushed, Moved: _flushed, Corrected: _corrected}, forget=_forget
)
