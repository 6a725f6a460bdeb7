from collections.abc import Iterator
from typing import NamedTuple

import apsw
import msgspec

from recalld.features.callers.callers import IN_PROJECT, Caller
from recalld.features.precedents.file_notes import Kind, Note
from recalld.features.precedents.remedies import Attempt

_NEWEST = 50

# A fork has copies of its parent's entries, which count once.
_FOUND = f"""
SELECT s.num, e.num, e.key, e.at, t.* FROM {{table}} t JOIN sessions s ON s.num = t.session
JOIN members m ON (m.session, m.position) = (t.session, t.cited) JOIN entries e ON e.num = m.entry
WHERE {{condition}} AND {IN_PROJECT} AND NOT s.excluded
GROUP BY e.num HAVING s.num = min(s.num) ORDER BY e.at DESC, e.key LIMIT {_NEWEST}
"""


class Source(NamedTuple):
    """The entry that shows a precedent. `session` and `entry` are numbers."""

    session: int
    entry: int
    key: str
    at: int


def attempts(db: apsw.Connection, where: Caller, error: int) -> Iterator[tuple[Attempt, Source]]:
    """What was tried against this error in the caller's project, newest first."""
    query = _FOUND.format(table="attempts", condition="t.error = :error")
    for session, entry, key, at, *row in db.execute(query, {**where.bindings, "error": error}):
        _, _, position, cited, means, text, at_once = row
        tried = msgspec.json.decode(means, type=frozenset[str])
        attempt = Attempt(error, position, cited, tried, text, bool(at_once))
        yield attempt, Source(session, entry, key.hex(), at)


def wording(db: apsw.Connection, key: str) -> str:
    """All the remedies and notes that cite the entry with this key."""
    query = """
        SELECT DISTINCT t.text FROM entries e JOIN members m ON m.entry = e.num JOIN (
            SELECT session, cited, text FROM attempts
            UNION ALL SELECT session, cited, text FROM file_notes
        ) t ON (t.session, t.cited) = (m.session, m.position)
        WHERE e.key = unhex(?) ORDER BY 1
    """
    return "\n".join(text for (text,) in db.execute(query, (key,)))


def notes(db: apsw.Connection, where: Caller, path: str) -> Iterator[tuple[Note, Source]]:
    """What was said of this file of the caller's project, newest first."""
    query = _FOUND.format(table="file_notes", condition="t.path = :path")
    for session, entry, key, at, *row in db.execute(query, {**where.bindings, "path": path}):
        _, _, cited, kind, text = row
        yield Note(path, cited, Kind(kind), text), Source(session, entry, key.hex(), at)
