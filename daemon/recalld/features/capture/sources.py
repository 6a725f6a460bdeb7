"""The tables of transcripts: which are followed, and how far each has been read."""

from collections.abc import Iterator

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.events import Projection, Stamp
from recalld.features.capture.events import Followed, SourceRead

_QUIET_MICROS = 3600 * 10**6
_SCHEMA = """
CREATE TABLE sources (
    path TEXT PRIMARY KEY,
    offset INTEGER NOT NULL,
    missed INTEGER NOT NULL,
    read_at INTEGER NOT NULL,
    progress BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX sources_missing ON sources (missed) WHERE missed > 0;
CREATE TABLE followed (
    path TEXT PRIMARY KEY, session TEXT NOT NULL, subagent INTEGER NOT NULL
) WITHOUT ROWID;
"""


def progress(db: apsw.Connection, path: str) -> SourceRead | None:
    stored = db.execute("SELECT progress FROM sources WHERE path = ?", (path,)).get
    return stored and msgspec.json.decode(stored, type=SourceRead)


def all_progress(db: apsw.Connection) -> Iterator[SourceRead]:
    for (stored,) in db.execute("SELECT progress FROM sources ORDER BY read_at"):
        yield msgspec.json.decode(stored, type=SourceRead)


def is_followed(db: apsw.Connection, event: Followed) -> bool:
    query = "SELECT session = ? FROM followed WHERE path = ?"
    return bool(db.execute(query, (event.session, event.path)).get)


def followed(db: apsw.Connection) -> Iterator[tuple[Followed, int, bool]]:
    """Each with the number of its bytes that have been read, and whether it has long been quiet."""
    for path, session, subagent, offset, quiet in db.execute(
        "SELECT path, session, subagent, offset, read_at < (SELECT max(read_at) FROM sources) - ?"
        " FROM followed LEFT JOIN sources USING (path)",
        (_QUIET_MICROS,),
    ):
        yield (
            Followed(session=session, path=path, subagent=bool(subagent)),
            offset or 0,
            bool(quiet),
        )


def misunderstood(db: apsw.Connection, lines: int, since: int) -> list[SourceRead]:
    """The followed transcripts, read `since` then, that end in so many lines of no use."""
    rows = db.execute(
        "SELECT progress FROM sources JOIN followed USING (path)"
        " WHERE missed > 0 AND missed >= ? AND read_at >= ?",
        (lines, since),
    )
    return [msgspec.json.decode(stored, type=SourceRead) for (stored,) in rows]


def _read(db: apsw.Connection, event: SourceRead, stamp: Stamp) -> None:
    row = (event.path, event.offset, event.missed, sql.micros(stamp.at), msgspec.json.encode(event))
    db.execute("INSERT OR REPLACE INTO sources VALUES (?, ?, ?, ?, ?)", row)


def _followed(db: apsw.Connection, event: Followed, _: Stamp) -> None:
    row = (event.path, event.session, event.subagent)
    db.execute("INSERT OR REPLACE INTO followed VALUES (?, ?, ?)", row)


PROJECTION = Projection(_SCHEMA, {SourceRead: _read, Followed: _followed}, self_contained=True)
