import json
import shutil
import threading

import pytest

from tests.support.daemon import Daemon
from tests.support.filled import answers, fill
from tests.support.samples import entry, outside_data, texts
from tests.support.transcripts import said


@pytest.fixture(scope="module")
def source(shared):
    fill(shared)
    return shared


@pytest.fixture(scope="module")
def exported(source):
    path = source.root / "all.jsonl"
    source.recall("export", path)
    return path, answers(source)


def test_an_export_comes_back_whole_and_only_once(exported, daemon):
    path, expected = exported
    # As an editor on Windows would save it.
    (saved := daemon.root / "saved.jsonl").write_bytes(
        b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").rstrip()
    )

    assert "Imported 5 memories and 10 entries" in daemon.recall("import", saved).stdout
    assert answers(daemon) == expected
    seq = daemon("status")["seq"]
    again = daemon("session.import", paths=[str(path)])
    assert (again["entries"], again["memories"], again["problems"]) == (0, 0, [])
    assert daemon("status")["seq"] == seq

    daemon("purge", session="imported")
    daemon("purge", text="half up")
    daemon("session.import", paths=[str(path)])
    assert not daemon.files_holding("floats") + daemon.files_holding("half up")


def test_a_damaged_export_gives_what_it_has_and_names_the_rest(exported, daemon):
    rows = exported[0].read_text().splitlines()
    trust = {"type": "project.trust_changed", "project": "shop", "trusted": True}
    stray = {"type": "session.withheld", "session": "live", "keys": ["not hex"]}
    stray_move = {"type": "session.flushed", "session": "unknown", "through": "00", "trigger": "x"}
    rows[1:1] = ["{broken", json.dumps(trust), json.dumps(stray), json.dumps(stray_move)]
    rows = [row.replace("Write tests first", "Use ghp_" + "a1B2" * 9) for row in rows]
    (path := daemon.root / "cut.jsonl").write_text("\n".join(rows[:-1]))

    result = daemon("session.import", paths=[str(path)])

    assert {each["line"] for each in result["problems"]} == {2, 3, 4, 5, None}
    assert (result["memories"], result["entries"], result["failed_files"]) == (5, 10, 1)
    assert not daemon.files_holding("ghp_a1B2")

    (id,) = [hit["id"] for hit in daemon("memory.search", query="invoices")["hits"]]
    path.write_text(exported[0].read_text().replace('"revision":2', '"revision":3'))
    daemon("memory.edit", id=id, content="Invoices are in cents")
    daemon("session.import", paths=[str(path)])
    assert daemon("memory.get", id=id)["content"] == "Invoices are in cents"

    path.write_text(exported[0].read_text().replace('"format":1', '"format":2'))
    assert "newer" in daemon("session.import", paths=[str(path)])["problems"][0]["cause"]


def test_markdown_is_for_reading_and_keeps_text_as_text(source, exported):
    source.recall("export", path := source.root / "all.md")
    text = path.read_text()

    assert "```\nInvoices round half to even\n```" in text
    assert "````\nA table will do: ünï 表 ```\n````" in text
    assert "half up" not in text
    (problem,) = source("session.import", paths=[str(path)])["problems"]
    assert "export in JSON Lines" in problem["cause"]


def test_a_copy_overwrites_nothing_and_stays_out_of_the_store(source, exported):
    assert source.refusal("export", path=str(exported[0])).kind == "conflict"
    assert source.refusal("backup", path=str(source.home / "copy")).kind == "invalid_params"
    assert source.refusal("backup", path=str(source.root / "no/such/folder")).kind == "storage"
    notes = source("purge", text="anything", preview=True)["unreachable"]
    assert any(str(exported[0]) in note for note in notes)


def test_storage_adds_up(source):
    source.settle()
    space = source("storage")
    assert space["parts"]["log"] == sum(path.stat().st_size for path in source.segments)
    assert space["size_bytes"] == sum(space["parts"].values())
    assert space["sessions"][0]["name"] == "imported"
    assert "read model" in source.recall("storage").stdout


def test_a_backup_under_load_restores_to_a_new_epoch(daemon):
    fill(daemon)
    daemon("lease.acquire", name="deploy", ttl_ms=600_000, bound=False)
    writer, done = daemon.connect(), threading.Event()

    def write():
        while not done.is_set():
            writer("session.append", session="busy", entries=[entry("more")])

    (thread := threading.Thread(target=write)).start()
    copied = daemon.json("backup", backup := daemon.root / "backup")
    done.set()
    thread.join()
    commits = [json.loads(row) for row in next(backup.glob("log/*")).read_text().splitlines()]
    assert commits[-1]["seq"] == copied["seq"]
    daemon("memory.add", content="Added after the backup", kind="rule")
    lost = daemon("status")
    assert daemon.run("recalld", "restore", backup, check=False).returncode == 3
    daemon.stop()

    for damage in (lambda copy: next(copy.glob("blobs/*")).unlink(), _cut_last_commit):
        damage(copy := shutil.copytree(backup, daemon.root / "damaged"))
        refused = daemon.run("recalld", "restore", copy, check=False)
        assert (refused.returncode, str(copy) in refused.stderr) == (65, True)
        assert daemon.files_holding("Added after the backup")
        shutil.rmtree(copy)

    restored = json.loads(daemon.run("recalld", "restore", backup, "--json").stdout)
    daemon.start()
    assert said(daemon, "fork")[-1] == "What about retries?"
    assert [rule["content"] for rule in daemon("memory.standing")["rules"]] == ["Write tests first"]
    assert any(
        str(path).startswith(restored["kept"]) for path in daemon.files_holding("Added after")
    )
    token = daemon("lease.acquire", name="deploy", ttl_ms=1000)["token"]
    assert token > lost["seq"]
    assert (
        daemon.refusal("subscribe", after=lost["seq"], epoch=lost["epoch"]).kind == "stale_cursor"
    )
    assert daemon("log.read", after=lost["seq"], limit=1)["commits"][0]["seq"] == restored["seq"]
    assert daemon("purge", text="floats")["remaining"] == []
    daemon.run("recalld", "verify")

    # A machine that knows nothing of the first restore still issues none of its numbers.
    with Daemon() as other:
        assert json.loads(other.run("recalld", "restore", backup, "--json").stdout)["seq"] > token
        assert texts(other.start()("session.search", query="floats"))


def _cut_last_commit(copy):
    (segment,) = copy.glob("log/*")
    segment.write_text("".join(segment.read_text().splitlines(keepends=True)[:-1]))


def test_real_transcripts_survive_an_export_and_go_with_their_purges(daemon):
    daemon("session.import", paths=[str(outside_data("captures"))])
    ids = [each["id"] for each in daemon("session.list", limit=1000)["sessions"]]
    expected = [daemon("session.read", session=id, limit=1000) for id in ids]
    daemon("export", path=(path := str(daemon.root / "all.jsonl")))

    with Daemon() as other:
        assert other.start()("session.import", paths=[path])["problems"] == []
        assert [other("session.read", session=id, limit=1000) for id in ids] == expected

    assert all(daemon("purge", session=id)["remaining"] == [] for id in ids)
    daemon("session.import", paths=[str(outside_data("captures")), path], again=True)
    assert daemon("status")["entries"] == 0
