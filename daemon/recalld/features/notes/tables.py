import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Exchange, Projection, Stamp
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.notes.events import Held, Read

_SCHEMA = "CREATE TABLE note_files (file TEXT PRIMARY KEY, notes TEXT NOT NULL) WITHOUT ROWID;"
_SOURCES = """
SELECT DISTINCT CAST(m.record AS TEXT) ->> 'source' AS source
FROM note_files f, json_each(f.notes) n CROSS JOIN memories m ON m.id = n.value ->> 'id'
WHERE m.current AND source NOT NULL AND n.value ->> 'left' IS NOT TRUE
"""


def held(db: apsw.Connection, file: str) -> tuple[Held, ...]:
    found = db.execute("SELECT notes FROM note_files WHERE file = ?", (file,)).get
    return msgspec.json.decode(found or "[]", type=tuple[Held, ...])


def sources(db: apsw.Connection) -> list[str]:
    """The files that active memories came from."""
    return [source for (source,) in db.execute(f"{_SOURCES} AND m.status = 'active'")]


def survey(db: apsw.Connection, erasure: Erasure) -> None:
    purged = sql.as_json(erasure[MEMORIES] | erasure[ALTERED_MEMORIES])
    query = f"{_SOURCES} AND m.id IN (SELECT value FROM json_each(?))"
    erasure.unreachable += (
        f"The notes in {source} are not changed." for (source,) in db.execute(query, (purged,))
    )


def _read(db: apsw.Connection, event: Read, _: Stamp) -> None:
    row = (event.file, msgspec.json.encode(event.notes).decode())
    db.execute("INSERT OR REPLACE INTO note_files VALUES (?, ?)", row)


def _exported(db: apsw.Connection) -> list[Read]:
    files = list(db.execute("SELECT file FROM note_files"))
    return [Read(file=file, notes=held(db, file)) for (file,) in files]


def _merged(db: apsw.Connection, event: Read, _: set[str]) -> Read | None:
    return event if event.notes and not held(db, event.file) else None


PROJECTION = Projection(_SCHEMA, {Read: _read})
EXCHANGE = Exchange(merges={Read: _merged}, exports={Read: _exported})
