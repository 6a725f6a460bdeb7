import json
import random
import shutil

import pytest

from recalld.app import CATALOG
from recalld.core.log.errors import Damaged
from recalld.core.log.verify import verify
from recalld.features.archive import offline, successor
from recalld.features.archive.salvage import recover
from recalld_protocol.paths import Paths
from tests.support.daemon import Daemon
from tests.support.filled import answers, fill
from tests.support.stores import dump, open_writer
from tests.support.transcripts import said


@pytest.fixture(scope="module")
def original():
    """A stopped store, its answers, and what the commands said while its daemon ran."""
    with Daemon() as daemon:
        fill(daemon.start())
        daemon("purge", text="nothing has this")
        expected = answers(daemon)
        codes = [
            daemon.run("recalld", command, check=False).returncode
            for command in ("inspect", "compact", "recover")
        ]
        daemon.stop()
        yield daemon.home, expected, codes


@pytest.fixture
def store(original, stopped):
    shutil.copytree(original[0], stopped.home, dirs_exist_ok=True)
    return stopped


def rows_of(home):
    return [
        row
        for path in sorted(home.glob("log/*.jsonl"))
        for row in path.read_bytes().splitlines(True)
    ]


def replayed(home):
    """Checks that the log is sound, and that the read model beside it is what a replay gives."""
    assert verify(Paths(home), CATALOG.decode_stored, live=False).faults == []
    dumps = []
    for afresh in (False, True):
        writer = open_writer(home, afresh=afresh)
        dumps.append(dump(writer.model.db))
        writer.close(seal=False)
    assert dumps[0] == dumps[1]
    return dumps[0]


def test_they_refuse_while_a_daemon_runs(original):
    assert original[2] == [3, 3, 3]


def test_compact_changes_no_commit_and_keeps_the_old_files(original, store):
    (store.home / "blobs" / f"{'0' * 64}.zst").write_bytes(b"left by a refused write")
    before = json.loads(store.run("recalld", "inspect", "--json").stdout)
    assert (before["segments"], before["unused_blobs"], before["sealed"]) == (2, 1, True)
    assert before["events"]["memory.added"] == 5

    assert "before-compact" in store.run("recalld", "compact").stdout

    after = offline.inspect(Paths(store.home), CATALOG)
    assert (after.segments, after.blobs, after.unused_blobs) == (1, 1, 0)
    (kept,) = (store.home / "set-aside").iterdir()
    assert rows_of(store.home) == rows_of(original[0]) == rows_of(kept)
    assert answers(store.start()) == original[1]


def test_recover_leaves_a_sound_store_alone(original, store):
    assert recover(Paths(store.home), CATALOG).seq is None
    assert rows_of(store.home) == rows_of(original[0])


def test_recover_salvages_the_rest_and_says_what_is_missing(original, store):
    rows, segment = rows_of(store.home), store.segments[0]
    (lost,) = [json.loads(row)["seq"] for row in rows if b"round half up" in row]
    (blob,) = (store.home / "blobs").iterdir()
    blob.write_bytes(b"rot")
    # One commit is hit, and another only loses the newline before it.
    damaged = segment.read_bytes().replace(b"round half up", b"round half \0\0")
    segment.write_bytes(damaged.replace(b"\n", b"\0", 1))
    assert "recalld recover" in store.run("recalld", "inspect", check=False).stdout
    model = (store.home / "derived/index.db").read_bytes()
    with pytest.raises(Damaged):
        offline.rebuild(Paths(store.home), CATALOG)
    assert (store.home / "derived/index.db").read_bytes() == model

    printed = store.run("recalld", "recover").stdout

    assert [row for row in printed.splitlines() if "Missing" in row] == [f"Missing: commit {lost}"]
    assert "session.appended was dropped: the blob" in printed
    assert f"Salvaged {len(rows) - 1} commits" in printed
    assert (
        b"round half \0\0" in next(store.home.glob(f"set-aside/*/log/{segment.name}")).read_bytes()
    )
    store.start()
    (hit,) = store("memory.search", query="invoices")["hits"]
    assert (hit["content"], hit["revision"]) == ("Invoices round half to even", 2)
    assert said(store, "fork")[-1] == "What about retries?"
    transcript = store("session.read", session="imported")["session"]["path"]
    store("session.import", paths=[transcript], again=True)
    assert answers(store)[-2:] == original[1][-2:]


def test_recover_survives_the_loss_of_any_commits(original, tmp_path, monkeypatch):
    # So that gaps also fall at the starts of segments.
    monkeypatch.setattr(successor, "SEGMENT_BYTES", 2000)
    count = len(rows_of(original[0]))
    chance = random.Random(7)
    choices = [{seq} for seq in range(1, count + 1)]
    choices += [set(chance.sample(range(1, count + 1), count // 3)) for _ in range(6)]
    for number, lost in enumerate(choices):
        home = shutil.copytree(original[0], tmp_path / str(number))
        for segment in home.glob("log/*.jsonl"):
            rows = segment.read_bytes().splitlines(True)
            segment.write_bytes(b"".join(row for row in rows if json.loads(row)["seq"] not in lost))

        report = recover(Paths(home), CATALOG)

        assert {seq for first, last in report.missing for seq in range(first, last + 1)} == lost
        assert report.salvaged == count - len(lost)
        assert not [loss for loss in report.events if loss.type.startswith("memory")]
        replayed(home)
