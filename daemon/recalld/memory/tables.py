import apsw
import msgspec

from recalld.index import Piece, TextIndex
from recalld.memory import rules
from recalld.memory.events import Added, Revised
from recalld.store import sql
from recalld.store.events import Projection, Stamp

INDEX = TextIndex("memory")

# A row is a revision. `born` is the row of its memory's first one.
_SCHEMA = """
CREATE TABLE memories (
    num INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    born INTEGER NOT NULL,
    current INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    scope TEXT NOT NULL,
    project TEXT,
    session TEXT,
    entry TEXT,
    key TEXT,
    fingerprint INTEGER NOT NULL,
    record BLOB NOT NULL,
    UNIQUE (id, revision)
);
CREATE INDEX memories_by_fingerprint ON memories (fingerprint) WHERE current AND status = 'active';
CREATE INDEX memories_by_key ON memories (key) WHERE key IS NOT NULL;
CREATE INDEX memories_standing ON memories (born) WHERE kind != 'fact';
CREATE INDEX memories_retired ON memories (num) WHERE status != 'active';
"""


def _recorded(db: apsw.Connection, event: Added | Revised, stamp: Stamp) -> None:
    memory = event.memory
    num = born = (db.execute("SELECT max(num) FROM memories").get or 0) + 1
    if isinstance(event, Revised):
        retire = "UPDATE memories SET current = 0 WHERE id = ? AND revision = ? RETURNING born"
        born = db.execute(retire, (memory.id, memory.revision - 1)).get
    db.execute(
        "INSERT INTO memories VALUES (?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(num, memory.id, memory.revision, born, stamp.seq, sql.micros(memory.updated_at)),
            *(memory.kind, memory.status, memory.scope, memory.project, memory.session),
            *(
                memory.entry,
                memory.key,
                rules.fingerprint(memory.content),
                msgspec.json.encode(memory),
            ),
        ),
    )
    labels = " ".join((*memory.tags, memory.key or "", memory.source or ""))
    INDEX.add(db, [(num, Piece(0, memory.content, also=labels))])


PROJECTION = Projection(_SCHEMA + INDEX.schema, {Added: _recorded, Revised: _recorded})
