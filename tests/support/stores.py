"""The store without a socket, for tests that need thousands of starts or a faulty disk."""

import shutil
from datetime import UTC, datetime

from recalld.app import CATALOG
from recalld.core.store.writer import Command, Writer
from recalld.features.memory.events import Added
from recalld_protocol.memory import Memory
from recalld_protocol.paths import Paths


def open_writer(folder, *, afresh=False, **options):
    if afresh:
        shutil.rmtree(Paths(folder).derived)
    return Writer(Paths(folder), CATALOG, **options)


def note(text):
    now = datetime.now(UTC)
    memory = Memory(id=text[:20], revision=1, content=text, created_at=now, updated_at=now)
    return Command(lambda tx: tx.emit(Added(memory=memory)))


def notes(writer):
    return [id for (id,) in writer.model.db.execute("SELECT id FROM memories ORDER BY num")]


def dump(db):
    """Every row of the read model, and every word of its indexes."""
    tables = db.execute("SELECT name, type FROM pragma_table_list WHERE schema = 'main'").fetchall()
    rows = {}
    for name, kind in tables:
        if kind == "virtual":
            db.execute(
                f"CREATE VIRTUAL TABLE temp.v{name} USING fts5vocab (main, {name}, instance)"
            )
            rows[name] = db.execute(f"SELECT * FROM temp.v{name}").fetchall()
        elif kind == "table" and not name.startswith("sqlite_"):
            rows[name] = db.execute(f"SELECT * FROM {name}").fetchall()
    return rows
