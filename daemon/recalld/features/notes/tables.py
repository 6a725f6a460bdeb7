import apsw
import msgspec

from recalld.core.store.events import Exchange, Projection, Stamp
from recalld.features.notes.events import Held, Read

_SCHEMA = "CREATE TABLE note_files (file TEXT PRIMARY KEY, notes TEXT NOT NULL) WITHOUT ROWID;"


def held(db: apsw.Connection, file: str) -> tuple[Held, ...]:
    found = db.execute("SELECT notes FROM note_files WHERE file = ?", (file,)).get
    return msgspec.json.decode(found or "[]", type=tuple[Held, ...])


def sources(db: apsw.Connection) -> list[str]:
    """The files that active memories came from."""
    query = """
        SELECT DISTINCT CAST(m.record AS TEXT) ->> 'source' AS source
        FROM note_files f, json_each(f.notes) n CROSS JOIN memories m ON m.id = n.value ->> 'id'
        WHERE m.current AND m.status = 'active' AND source NOT NULL
    """
    return [source for (source,) in db.execute(query)]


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
