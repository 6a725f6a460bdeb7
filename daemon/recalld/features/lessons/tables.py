"""The mentions in each episode, and which of them the user has settled.

A mention that is rewound or filtered stays, though not `current`: a lesson is known to be settled
by its mentions, and must not come back when the next one is made.
"""

from collections.abc import Sequence

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, Event, Exchange, Projection, Stamp
from recalld.features.episodes import tables as episodes
from recalld.features.lessons import mentions, reading
from recalld.features.lessons.events import Accepted, Dismissed
from recalld.features.sessions import corrections
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import session_numbers
from recalld.features.sessions.events import Corrected, Flushed, Moved
from recalld.features.sessions.queries import Session

# `lesson_episodes` are those that have been read. `first` and `last` are positions.
_SCHEMA = """
CREATE TABLE lesson_episodes (
    session INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, policy BLOB NOT NULL,
    PRIMARY KEY (session, first)
) WITHOUT ROWID;
CREATE TABLE lesson_mentions (
    session INTEGER NOT NULL,
    id TEXT NOT NULL,
    entry INTEGER NOT NULL,
    first INTEGER NOT NULL,
    current INTEGER NOT NULL,
    mention BLOB NOT NULL,
    PRIMARY KEY (session, id)
);
CREATE INDEX lesson_mentions_by_id ON lesson_mentions (id);
CREATE TABLE settled_mentions (id TEXT PRIMARY KEY, memory TEXT) WITHOUT ROWID;
"""


def _read_again(db: apsw.Connection, event: Flushed | Moved, _: Stamp) -> None:
    _catch_up(db, sessions.require(db, event.session))


def _corrected(db: apsw.Connection, event: Corrected, _: Stamp) -> None:
    for id in corrections.affected(db, event):
        _catch_up(db, sessions.require(db, id), anew=True)


def _catch_up(db: apsw.Connection, session: Session, *, anew: bool = False) -> None:
    """An episode with the same ends has the same entries, since an entry has one parent."""
    if session.about.author:
        return
    policy, num = msgspec.json.encode(session.policy), session.num
    query = "SELECT first, last FROM episode_spans WHERE session = ?"
    cut = {(first, last, policy) for first, last in db.execute(query, (num,))}
    read = set(
        db.execute("SELECT first, last, policy FROM lesson_episodes WHERE session = ?", (num,))
    )
    kept = set() if anew else cut & read
    for first, _, _ in read - kept:
        db.execute(
            "DELETE FROM lesson_episodes WHERE session = ?1 AND first = ?2;"
            "UPDATE lesson_mentions SET current = 0 WHERE session = ?1 AND first = ?2",
            (num, first) * 2,
        )
    opening = min(cut, default=None)
    for span in sorted(cut - kept):
        first, last, _ = span
        db.execute("INSERT INTO lesson_episodes VALUES (?, ?, ?, ?)", (num, *span))
        steps = list(episodes.steps(db, session, first, last))
        for entry, mention in reading.mentions(steps, opening=span == opening):
            key = db.execute("SELECT lower(hex(key)) FROM entries WHERE num = ?", (entry,)).get
            db.execute(
                "INSERT OR REPLACE INTO lesson_mentions VALUES (?, ?, ?, ?, 1, ?)",
                (num, mentions.id_of(key, mention), entry, first, mentions.encode(mention)),
            )


def _settled(db: apsw.Connection, event: Accepted | Dismissed, _: Stamp) -> None:
    memory = event.memory if isinstance(event, Accepted) else None
    db.executemany(
        "INSERT INTO settled_mentions VALUES (?1, ?2)"
        " ON CONFLICT DO UPDATE SET memory = coalesce(?2, memory)",
        [(id, memory) for id in event.mentions],
    )


def _merge(db: apsw.Connection, event: Accepted | Dismissed, _: set[str]) -> Event | None:
    """A dismissal adds nothing to any earlier decision, and an acceptance none to an acceptance."""
    known = db.execute(
        "SELECT count(*) FROM json_each(?) JOIN settled_mentions s ON s.id = value"
        " WHERE ? OR memory IS NOT NULL",
        (sql.as_json(event.mentions), isinstance(event, Dismissed)),
    ).get
    return event if known < len(event.mentions) else None


def _forget(db: apsw.Connection, erasure: Erasure, _: Sequence[Change]) -> None:
    for table in ("lesson_episodes", "lesson_mentions"):
        db.executemany(f"DELETE FROM {table} WHERE session = ?", session_numbers(db, erasure))


PROJECTION = Projection(
    _SCHEMA,
    {
        Flushed: _read_again,
        Moved: _read_again,
        Corrected: _corrected,
        Accepted: _settled,
        Dismissed: _settled,
    },
    revision=reading.REVISION,
    forget=_forget,
)
EXCHANGE = Exchange(merges={Accepted: _merge, Dismissed: _merge})
