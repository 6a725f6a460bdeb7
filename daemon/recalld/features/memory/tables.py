from collections.abc import Sequence

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Change, NeedsReplay, Projection, Stamp
from recalld.core.store.text_index import Piece, TextIndex
from recalld.features.memory import constraints
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES, Added, Revised, Saved
from recalld.features.sessions.erasable import ENTRIES, SESSIONS
from recalld.features.tombstones import tombstones
from recalld.features.tombstones.targets import target_of
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Memory

INDEX = TextIndex("memory")
# In an erasure: the rules that were typed into MEMORY.md, where they had no id at first.
TYPED_RULES = "typed_rules"

# A row is a revision. `born` is the row of its memory's first one.
_SCHEMA = """
CREATE TABLE memory_rows (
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
    purges TEXT NOT NULL,
    UNIQUE (id, revision)
);
CREATE INDEX memories_by_fingerprint ON memory_rows (fingerprint)
    WHERE current AND status = 'active';
CREATE INDEX memories_by_key ON memory_rows (key) WHERE key IS NOT NULL;
CREATE INDEX memories_standing ON memory_rows (born) WHERE kind != 'fact';
CREATE INDEX memories_by_commit ON memory_rows (seq);
CREATE INDEX memories_retired ON memory_rows (num) WHERE status != 'active';
CREATE INDEX memories_revised ON memory_rows (num) WHERE revision > 1;
CREATE VIEW memories AS
    SELECT num, id, revision, born, current, at, kind, status, scope, project, session, entry,
        record
    FROM memory_rows;
"""

# A memory goes with the session or the entry that it was saved from, but by its own date.
_PURGED = """
SELECT id FROM memory_rows m WHERE CASE WHEN :before IS NOT NULL THEN at < :before ELSE
    id = :id
    OR session IN (SELECT value FROM json_each(:sessions))
    OR scope != 'global' AND EXISTS (
        SELECT 1 FROM json_each(:projects)
        WHERE value IN (m.project, CAST(m.record AS TEXT) ->> 'folder')
    )
    OR (
        SELECT lower(hex(e.key)) FROM sessions s JOIN member_ids i ON i.session = s.num
        JOIN members p ON (p.session, p.position) = (i.session, i.position)
        JOIN entries e ON e.num = p.entry WHERE s.id = m.session AND i.id = m.entry
    ) IN (SELECT value FROM json_each(:entries))
END
"""
_SAVED_FROM = """
SELECT DISTINCT s.id FROM memory_rows m JOIN sessions s ON s.id = m.session
WHERE m.id = ? AND s.size > 0
"""
_TYPED = "id IN (SELECT value FROM json_each(?)) AND CAST(record AS TEXT) ->> 'reason' = ?"


def _recorded(db: apsw.Connection, event: Added | Revised, stamp: Stamp) -> None:
    num, memory = _add_row(db, event, stamp), event.memory
    labels = " ".join((*memory.tags, memory.key or "", memory.source or ""))
    INDEX.add(db, [(num, Piece(0, memory.content, also=labels))])


def _recorded_early(db: apsw.Connection, event: Added | Revised, stamp: Stamp) -> None:
    _add_row(db, event, stamp)


def _add_row(db: apsw.Connection, event: Added | Revised, stamp: Stamp) -> int:
    memory = event.memory
    num: int = (db.execute("SELECT max(num) FROM memory_rows").get or 0) + 1
    # After a recovery, some of the earlier revisions may be missing.
    retire = "UPDATE memory_rows SET current = 0 WHERE id = ? AND current RETURNING born"
    born = (isinstance(event, Revised) and db.execute(retire, (memory.id,)).get) or num
    db.execute(
        "INSERT INTO memory_rows VALUES (?, ?, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(num, memory.id, memory.revision, born, stamp.seq, sql.micros(memory.updated_at)),
            *(memory.kind, memory.status, memory.scope, memory.project, memory.session),
            *(
                memory.entry,
                memory.key,
                constraints.fingerprint(memory.content),
                msgspec.json.encode(memory),
                sql.as_json(event.purges),
            ),
        ),
    )
    return num


def survey(db: apsw.Connection, erasure: Erasure) -> None:
    if erasure.text:
        for (record,) in db.execute("SELECT record FROM memory_rows"):
            memory = msgspec.json.decode(record, type=Memory)
            if erasure.text.scrub(memory) != memory:
                erasure[ALTERED_MEMORIES].add(memory.id)
        return
    target = target_of(erasure)
    bindings = {
        "id": target.memory,
        "before": sql.micros_if_any(target.before),
        "projects": sql.as_json(target.projects),
        "sessions": sql.as_json(erasure[SESSIONS]),
        "entries": sql.as_json(erasure[ENTRIES]),
    }
    erasure[MEMORIES] |= {id for (id,) in db.execute(_PURGED, bindings)}
    for (session,) in db.execute(_SAVED_FROM, (target.memory,)):
        erasure.unreachable.append(
            f"The session {session}, from which it was saved, is not changed."
            " A purge of the text erases the same words there."
        )
    typed = f"SELECT id FROM memory_rows WHERE revision = 1 AND {_TYPED}"
    found = db.execute(typed, (sql.as_json(erasure[MEMORIES]), constraints.BY_HAND))
    erasure[TYPED_RULES] = {id for (id,) in found}
    if (
        target.memory
        and not erasure[MEMORIES]
        and not tombstones.among(db, MEMORIES, [target.memory])
    ):
        hint = "Find it with `recall memory search`."
        raise Refusal("not_found", f"There is no memory {target.memory}.", hint)


def _forget(db: apsw.Connection, erasure: Erasure, changes: Sequence[Change]) -> None:
    if any(isinstance(each.after, Saved) for each in changes):
        raise NeedsReplay("a memory stays in part")
    query = "DELETE FROM memory_rows WHERE id = ? RETURNING num"
    INDEX.forget(db, [num for (num,) in db.executemany(query, zip(erasure[MEMORIES]))])


PROJECTION = Projection(
    _SCHEMA + INDEX.schema,
    {Added: _recorded, Revised: _recorded},
    forget=_forget,
    early={Added: _recorded_early, Revised: _recorded_early},
)
