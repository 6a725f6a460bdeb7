import json
import re
import shutil
import threading
from datetime import UTC, datetime

import pytest

from recalld.app import CATALOG
from recalld.core.log.errors import Damaged
from recalld.features.archive import offline
from recalld_protocol.paths import Paths
from tests.support.daemon import Daemon
from tests.support.filled import answers, fill
from tests.support.samples import entry, outside_data, texts
from tests.support.transcripts import ClaudeCode, imported, said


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
    seq = daemon.settle()["seq"]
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
    assert result["broken_lines"] == 3
    assert not daemon.files_holding("ghp_a1B2")

    (id,) = [hit["id"] for hit in daemon("memory.search", query="invoices")["hits"]]
    path.write_text(exported[0].read_text().replace('"revision":2', '"revision":3'))
    daemon("memory.edit", id=id, content="Invoices are in cents")
    daemon("session.import", paths=[str(path)])
    assert daemon("memory.get", id=id)["content"] == "Invoices are in cents"

    path.write_text(exported[0].read_text().replace('"format":1', '"format":2'))
    assert "newer" in daemon("session.import", paths=[str(path)])["problems"][0]["cause"]


def test_an_import_brings_no_folder_under_the_trust_given_here(daemon, tmp_path):
    daemon("project.trust", cwd=str(daemon.user_home), trusted=True)
    daemon("export", path=str(path := daemon.root / "own.jsonl"))
    moved = [
        row.replace(str(daemon.user_home), str(tmp_path)) for row in path.read_text().split("\n")
    ]
    path.write_text(re.sub(r',"birthmark":"[^"]*"', "", "\n".join(moved)))

    assert daemon("session.import", paths=[str(path)])["problems"] == []
    assert not daemon("project.get", cwd=str(tmp_path))["trusted"]


def test_markdown_is_for_reading_and_keeps_text_as_text(source, exported):
    source.recall("export", path := source.root / "all.md")
    text = path.read_text()

    assert "```\nInvoices round half to even\n```" in text
    assert "````\nA table will do: ünï 表 ```\n````" in text
    assert "half up" not in text
    seq = source.settle()["seq"]
    (problem,) = source("session.import", paths=[str(path)])["problems"]
    assert "export in JSON Lines" in problem["cause"]
    assert source("status")["seq"] == seq


def test_markdown_brings_the_memories_back_as_they_stand(source, exported, daemon):
    def memories(holder):
        statuses = ["active", "superseded"]
        hits = holder("memory.search", query="", mode="browse", statuses=statuses)["hits"]
        return {hit["id"]: hit for hit in hits}

    def import_as(text):
        (path := daemon.root / "saved.md").write_bytes(text.encode("utf-8-sig"))
        return daemon("session.import", paths=[str(path)])

    tricky = source("memory.add", content="\n## Sessions\n```\n<!-- {} -->\n", tags=["-->"])
    source("export", path=str(path := source.root / "memories.md"), format="markdown")
    text, expected = path.read_text(), memories(source)
    source("memory.delete", id=tricky["id"])

    cut = import_as(text[: text.index("port 8443")])
    assert (cut["memories"], cut["failed_files"]) == (2, 1)
    assert import_as(text.replace("tests first", "tests\nfirst"))["broken_lines"] == 1
    assert import_as(text.replace("\n", "\r\n"))["memories"] == 1
    assert memories(daemon) == expected

    daemon("purge", memory=tricky["id"])
    edited = import_as(text.replace("port 8443", "port 9443"))
    assert edited["memories"] == 0 and "has another text here" in edited["problems"][-1]["cause"]


def test_an_import_leaves_the_rules_within_their_limit(exported, daemon):
    daemon("memory.add", content="r" * 4995, kind="rule", priority=90)
    daemon("session.import", paths=[str(exported[0])])
    assert daemon("memory.standing")["rules_chars"] == 4995
    assert daemon("memory.search", query="tests first")["hits"][0]["kind"] == "fact"


def test_what_was_kept_out_stays_out_of_the_store_that_imports(daemon):
    purged, lessened, paused, kept_here = (ClaudeCode(daemon.user_home) for _ in range(4))
    purged.prompt("The code is plumcot.")
    purged.note("ai-title", aiTitle="About plumcot")
    lessened.prompt("Another plumcot.")
    kept_here.prompt("The other store has this already.")
    imported(daemon, purged, lessened, kept_here)
    daemon("memory.add", content="Mind the plumcot", session=purged.session)
    daemon("export", path=(before := str(daemon.root / "before.jsonl")))
    for transcript in (purged, kept_here):
        daemon("purge", session=transcript.session)
    daemon("purge", text="plumcot")
    daemon("retention.set", cwd=str(daemon.user_home), retained=False)
    daemon("retention.pause")
    paused.prompt("Off the record: plumcot.", timestamp=datetime.now(UTC).isoformat())
    daemon("export", path=(after := str(daemon.root / "after.jsonl")))

    with Daemon() as other:
        imported(other.start(), kept_here)
        assert other("session.import", paths=[after])["problems"] == []
        other("session.import", paths=[before, str(purged.path.parent)])

        assert not other.files_holding("plumcot")
        assert said(other, lessened.session) == ["Another [erased]."]
        assert said(other, kept_here.session) == ["The other store has this already."]
        assert not other("status")["paused"]
        assert not other("retention.get", cwd=str(daemon.user_home))["retained"]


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
        with pytest.raises(Damaged, match=str(copy)):
            offline.restore(Paths(daemon.home), CATALOG, Paths(copy))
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
        assert offline.restore(Paths(other.home), CATALOG, Paths(backup)).seq > token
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


def test_a_dash_is_standard_output_and_input(source, daemon):
    (scratch := daemon.root / "scratch").mkdir()
    options = {"cwd": scratch, "environment": {"TMPDIR": str(scratch)}}
    piped = source.recall("export", "-", **options).stdout
    assert "memories and 10 entries" in daemon.recall("import", "-", input=piped, **options).stdout
    assert answers(daemon) == answers(source)
    assert "## Memories" in daemon.recall("export", "-", "--format", "markdown", **options).stdout
    for refused in (("backup", "-"), ("export", "-", "--json")):
        assert daemon.recall(*refused, check=False, **options).returncode == 2
    assert list(scratch.iterdir()) == []
    daemon.recall("export", "./-", **options)
    assert daemon.json("import", "./-", **options)["known_entries"] == 10
