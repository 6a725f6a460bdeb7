"""Reading a database that its harness has open."""

from contextlib import closing

import apsw
import pytest

from recalld_harnesses.shared import sqlite
from recalld_harnesses.shared.transcript import NotATranscript

SCHEMA = "CREATE TABLE said (text); CREATE TABLE credential (key); INSERT INTO said VALUES ('a')"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "odd ?#% name.db"


@pytest.fixture(params=["wal", "delete", "persist"])
def writer(request, path):
    with closing(apsw.Connection(str(path))) as db:
        db.execute(f"PRAGMA journal_mode = {request.param}; {SCHEMA}").fetchall()
        yield db


def texts(db):
    return [text for (text,) in db.execute("SELECT text FROM said")]


def on_disk(path):
    return {each: (each.read_bytes(), each.stat().st_mtime_ns) for each in path.parent.iterdir()}


@pytest.mark.parametrize("state", ["open", "checkpointed", "closed"])
def test_reading_changes_no_file_and_makes_none(path, writer, state):
    if state == "checkpointed":
        writer.wal_checkpoint()
    if state == "closed":
        writer.close()
    before = on_disk(path)
    assert sqlite.read(str(path), ["said"], texts) == ["a"]
    assert on_disk(path) == before


def test_a_reading_holds_up_no_writer_and_is_repeated_if_pages_were_overwritten(path, writer):
    runs = []

    def query(db):
        rows = db.execute("SELECT text FROM said")
        if not runs:
            writer.execute("INSERT INTO said VALUES (?)", ("b" * 9000,))
            writer.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
        runs.append(None)
        return [text[0] for (text,) in rows]

    assert (sqlite.read(str(path), ["said"], query), len(runs)) == (["a", "b"], 2)


def test_what_is_not_committed_is_not_read(path, writer, monkeypatch):
    monkeypatch.setattr(sqlite.time, "sleep", lambda _: writer.execute("ROLLBACK"))
    writer.execute("BEGIN; UPDATE said SET text = 'b'")
    writer.cache_flush()
    assert sqlite.read(str(path), ["said"], texts) == ["a"]


def test_other_tables_cannot_be_read(path, writer):
    with pytest.raises(NotATranscript):
        sqlite.read(str(path), ["said"], lambda db: list(db.execute("SELECT * FROM credential")))


def test_damage_is_named(path, writer):
    writer.close()
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(NotATranscript, match="damaged"):
        sqlite.read(str(path), ["said"], texts)
