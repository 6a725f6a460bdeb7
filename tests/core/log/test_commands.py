"""The log as its users meet it: jq, `recalld verify`, `recalld rebuild` and a damaged start."""

import json
import shutil
import zlib

import pytest

from tests.support.samples import texts


def test_the_log_is_json_lines_that_check_themselves(daemon):
    daemon("memory.add", content="first\u2028note", request_id="visible-id")
    daemon("memory.add", content="long " * 9000)
    daemon.stop()
    rows = daemon.segments[0].read_bytes().splitlines()
    commits = [json.loads(row) for row in rows]
    assert [commit["seq"] for commit in commits] == [1, 2, 3]
    for row, commit in zip(rows, commits, strict=True):
        assert {"v", "batch", "epoch", "at", "actor"} <= commit.keys()
        assert commit["crc"] == f"{zlib.crc32(row[: row.rindex(b',')]):08x}"
    assert b"visible-id" not in rows[0]
    assert b"first" not in json.dumps(commits[0]["request"]).encode()
    assert (daemon.home / "blobs" / f"{commits[1]['events'][0]['blob']}.zst").exists()
    assert commits[2]["seal"] is True


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_jq_reads_the_log(daemon):
    daemon("memory.add", content="kilns cool overnight")
    assert (
        daemon.run("jq", "-r", ".events[].memory.content", *daemon.segments).stdout
        == "kilns cool overnight\n"
    )


def test_verify_finds_damage_that_a_start_does_not_look_for(daemon):
    daemon("memory.add", content="long " * 9000)
    assert "no damage" in daemon.run("recalld", "verify").stdout
    daemon.stop()
    (blob,) = (daemon.home / "blobs").iterdir()
    blob.write_bytes(blob.read_bytes()[:-3])
    assert daemon.start()("status")["memories"] == 1
    done = daemon.run("recalld", "verify", "--json", check=False)
    assert done.returncode == 1
    assert [fault["path"] for fault in json.loads(done.stdout)["faults"]] == [str(blob)]


def test_damage_in_acknowledged_commits_stops_the_start_with_file_offset_and_remedy(daemon):
    for content in ("one", "two", "three"):
        daemon("memory.add", content=content)
    daemon.stop()
    (segment,) = daemon.segments
    segment.write_bytes(damaged := segment.read_bytes().replace(b"two", b"tw0"))
    offset = damaged.index(b"\n") + 1

    served = daemon.run("recalld", "serve", check=False)
    assert served.returncode == 65
    assert f"{segment} is damaged at byte {offset}" in served.stderr
    assert "backup" in served.stderr
    assert f"byte {offset}" in daemon.run("recalld", "verify", check=False).stdout
    asked = daemon.recall("search", "one", check=False)
    assert (asked.returncode, f"damaged at byte {offset}" in asked.stderr) == (5, True)
    assert segment.read_bytes() == damaged


def test_a_torn_tail_is_set_aside_and_reported(daemon):
    daemon("memory.add", content="whole")
    daemon.kill()
    with daemon.segments[0].open("ab") as segment:
        segment.write(b'{"v":1,"seq":2,"bat')
    assert "torn tail" in daemon.run("recalld", "verify", check=False).stdout

    (warning,) = daemon.start()("status")["warnings"]
    (kept,) = (daemon.home / "set-aside").iterdir()
    assert str(kept) in warning
    assert kept.read_bytes() == b'{"v":1,"seq":2,"bat'
    assert texts(daemon("memory.search", query="")) == ["whole"]
    daemon.run("recalld", "verify")


def test_rebuild_needs_the_daemon_stopped(daemon):
    daemon("memory.add", content="kept")
    refused = daemon.run("recalld", "rebuild", check=False)
    assert (refused.returncode, "recall stop" in refused.stderr) == (3, True)
    daemon.stop()
    assert "through commit 2." in daemon.run("recalld", "rebuild").stdout
    assert texts(daemon.start()("memory.search", query="kept")) == ["kept"]
