"""Reading a database that its harness has open."""

import shutil
from contextlib import closing, suppress
from itertools import product

import apsw
import pytest

from recalld_harnesses.shared import sqlite
from recalld_harnesses.shared.transcript import NotATranscript
from tests.support import databases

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


@pytest.mark.parametrize("harness", ["opencode", "goose", "zed"])
def test_a_value_of_the_wrong_type_does_not_end_an_import(shared, tmp_path, harness):
    (whole,) = databases.sample(harness, tmp_path / "whole").rglob("*.db")
    every_column = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
    for (table, column), value in product(databases.execute(whole, every_column), (b"\xff", None)):
        (folder := tmp_path / f"odd-{table}-{column}-{bool(value)}").mkdir()
        # An integer primary key takes nothing else.
        with suppress(apsw.MismatchError):
            change = f"UPDATE OR IGNORE `{table}` SET `{column}` = ?"
            databases.execute(shutil.copy(whole, folder), change, (value,))
    result = shared("session.import", paths=[str(tmp_path)])
    assert result["problems"] and not any("whole" in each["path"] for each in result["problems"])
    assert harness in {each["harness"] for each in shared("session.list")["sessions"]}
