"""Files as pi-memoria, epimetheus and DS4 write them."""

import json
import uuid

import apsw

from tests.support.samples import tick


def custom(id, parent, kind, data):
    fields = {"id": id, "parentId": parent, "timestamp": tick(), "customType": kind}
    return {"type": "custom", **fields, "data": data}


def meta(id, parent, **data):
    return custom(id, parent, "hindsight-meta", data)


def ds4(kind, parent, operation, **fields):
    """`kind` is pin or memory."""
    id = uuid.uuid4().hex
    data = {"schemaVersion": 1, "mutationId": id, "createdAt": 0, "operation": operation}
    return custom(id[:8], parent, f"ds4-context-{kind}-v1", data | fields)


def queued(content, session, cwd, **metadata):
    """A fact in epimetheus's queue."""
    return {
        "content": content,
        "tags": ["harness:pi", f"session:{session}", f"cwd:{cwd}", "store_method:tool", "process"],
        "metadata": metadata,
        "timestamp": "2025-05-06T07:08:09.000Z",
        "store_method": "tool",
        "sessionId": session,
        "sessionCwd": str(cwd),
    }


def memoria_database(path, *memories):
    """Still open, so that its rows are only in the write-ahead log."""
    path.parent.mkdir(parents=True, exist_ok=True)
    db = apsw.Connection(str(path))
    db.pragma("journal_mode", "wal")
    db.execute("""
        CREATE TABLE memories (
            rowid INTEGER PRIMARY KEY, id TEXT, content TEXT, tags TEXT, tag_text TEXT,
            source TEXT, created_at TEXT, updated_at TEXT, revision INTEGER
        )
    """)
    for id, content, tags in memories:
        row = (id, content, json.dumps(tags), " ".join(tags))
        dates = ("2025-03-01T10:00:00.000Z", "2025-04-02T11:00:00.000Z")
        db.execute("INSERT INTO memories VALUES (NULL, ?, ?, ?, ?, 'chat', ?, ?, 2)", row + dates)
    return db
