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
            db.execute(f"DROP TABLE temp.v{name}")
            # The numbers of rows and of words, by which FTS5 ranks.
            totals = db.execute(f"SELECT block FROM {name}_data WHERE id = 1").get
            rows[f"{name} totals"] = [(totals.strip(b"\0"),)]
        elif kind == "table" and not name.startswith("sqlite_"):
            rows[name] = db.execute(f"SELECT * FROM {name}").fetchall()
    return rows


def check_same_rows(live, replayed):
    """In the same order. A column may differ only as some table's numbers do, after a purge."""
    own, right = dump(live), dump(replayed)
    sizes = [{name: len(rows) for name, rows in each.items()} for each in (own, right)]
    assert sizes[0] == sizes[1], f"replay differs from the live state: {_differing(*sizes)}"
    numbered = live.execute(
        "SELECT t.name, c.cid FROM pragma_table_list t, pragma_table_info(t.name) c"
        " WHERE t.type = 'table' AND c.pk AND c.type = 'INTEGER' AND c.name IN ('num', 'id')"
    )
    numberings = [
        {old[at]: new[at] for old, new in zip(own[name], right[name], strict=True)}
        for name, at in numbered
    ]
    for name in right:
        columns = zip(zip(*own[name], strict=True), zip(*right[name], strict=True), strict=True)
        for found, expected in columns:
            renumbered = (tuple(each.get(value, value) for value in found) for each in numberings)
            same = found == expected or expected in renumbered
            assert same, f"replay differs from the live state: {name}"


def _differing(first, second):
    return sorted(first.items() ^ second.items())
