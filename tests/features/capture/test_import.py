import base64
import json
import os
import random

import pytest

from recalld_protocol import limits
from tests.support.samples import (
    jsonl,
    outside_data,
    pi_chain,
    pi_header,
    pi_message,
    texts,
    tick,
    write,
)


def imported(daemon, *paths):
    return daemon("session.import", paths=[str(path) for path in paths])


def said(daemon, session="s1", **params):
    entries = daemon("session.read", session=session, limit=1000, **params)["entries"]
    return [block.get("text") for each in entries for block in each["blocks"]]


def version_one(id, *texts, stamp="2026-01-01T10:00:00Z", **header):
    lines = [
        {
            "type": "message",
            "timestamp": stamp,
            "message": {"role": "user", "content": text, "timestamp": 1767261600000 + n // 2},
        }
        for n, text in enumerate(texts)
    ]
    return [{"type": "session", "id": id, "timestamp": stamp, "cwd": "/srv/shop", **header}, *lines]


def test_a_real_session_is_imported_and_cited_by_a_daemon_that_the_command_starts(stopped):
    path = outside_data("coding/session.jsonl")
    assert stopped.recall("import", path).stdout == "Imported 914 entries from 1 file.\n"
    hit = stopped.json("search", "truncated text component")["hits"][0]
    assert b"TruncatedText" in path.read_bytes().split(b"\n")[hit["line"] - 1]
    assert (
        f"{hit['at'][:10]} {hit['at'][11:16]}  {hit['role']}  {path}:{hit['line']}"
        in stopped.recall("search", "truncated text component").stdout
    )


def test_what_pi_really_writes_has_no_unknown_line(daemon):
    result = imported(daemon, outside_data("captures/pi/sessions"))
    assert (result["files"], result["problems"], result["known_entries"] > 0) == (5, [], True)
    assert daemon("session.search", query="[memory] prices")["hits"] == []
    assert len(daemon("session.search", query="naïve sum\u2028second")["hits"]) == 3


def test_files_of_any_size_share_commits_and_each_entry_keeps_its_own_text(daemon, tmp_path):
    chooser, expected = random.Random(1), {}
    for number in range(40):
        sizes = chooser.choices((0, 30, 900, 30_000), (2, 9, 9, 1), k=chooser.choice((1, 9, 90)))
        expected[f"s{number}"] = [f"{number}\n{n}:" + "é " * size for n, size in enumerate(sizes)]
        chain = pi_chain(*expected[f"s{number}"], prefix=f"s{number}-")
        write(tmp_path / f"{number:02}.jsonl", [pi_header(f"s{number}"), *chain])
    (tmp_path / "17-notes.jsonl").write_text("no transcript\n")
    result = imported(daemon, tmp_path)
    assert (result["files"], result["skipped_files"], result["failed_files"]) == (40, 1, 0)
    assert result["entries"] == sum(map(len, expected.values()))
    commits = b"".join(path.read_bytes() for path in daemon.segments).splitlines()
    flushes = [commit.count(b'"session.flushed"') for commit in commits]
    assert (sum(flushes), max(flushes) > 1) == (40, True)
    assert {session: said(daemon, session) for session in expected} == expected


def test_a_tree_keeps_its_branches_through_lines_that_are_no_messages(daemon):
    records = [
        pi_header(),
        pi_message("a", None, "root"),
        {"type": "model_change", "id": "m", "parentId": "a", "timestamp": tick()},
        pi_message("b", "m", "abandoned"),
        {"type": "from_the_future", "id": "f", "parentId": "m", "timestamp": tick()},
        pi_message("h", "f", "injected", role="hookMessage"),
        pi_message("c", "h", "kept"),
        {
            "type": "session_info",
            "id": "i",
            "parentId": "c",
            "timestamp": tick(),
            "name": "cart fix",
        },
    ]
    path = write(daemon.root / "s.jsonl", records[:4])
    imported(daemon, path)
    assert imported(daemon, write(path, records))["unknown_lines"] == 1
    assert (said(daemon), said(daemon, active_only=True)) == (
        ["root", "abandoned", "kept"],
        ["root", "kept"],
    )
    assert daemon("session.list")["sessions"][0]["name"] == "cart fix"

    imported(
        daemon,
        write(path, [*records, {"type": "label", "id": "l", "parentId": "b", "timestamp": tick()}]),
    )
    assert said(daemon, active_only=True) == ["root", "abandoned"]


def test_forks_delivered_live_and_by_file_add_nothing_twice(daemon):
    shared = pi_chain(*(f"message {n}" for n in range(48)), "run the tests", "run the tests")
    files = {"parent": shared}
    for fork in ("left", "right"):
        files[fork] = [*shared, *pi_chain(f"{fork} one", f"{fork} two", prefix=fork, parent="m49")]
    for session, lines in files.items():
        live = [
            {"id": m["id"], "at": m["timestamp"], "role": "user", "blocks": m["message"]["content"]}
            for m in lines
        ]
        daemon("session.open", session=session, harness="pi")
        daemon("session.append", session=session, entries=live[:51])
        write(daemon.root / f"all/{session}.jsonl", [pi_header(session), *lines])
        imported(daemon, daemon.root / "all")
        assert daemon("session.append", session=session, entries=live) == {"appended": 0}
    assert (
        daemon("status")["entries"]
        == len(daemon("session.search", query="", limit=100)["hits"])
        == 54
    )
    assert [hit["line"] for hit in daemon("session.search", query="run the tests")["hits"]] == [
        51,
        50,
    ]
    assert len(said(daemon, "left", active_only=True)) == 52


def test_version_one_forks_and_upgrades_add_nothing_twice(daemon):
    path = write(daemon.root / "2026_old.jsonl", version_one("old", "same", "same", "third"))
    restamped = version_one(
        "fork", "same", "same", stamp="2026-01-02T00:00:00Z", branchedFrom=str(path)
    )
    imported(daemon, path, write(daemon.root / "fork.jsonl", restamped))
    assert (daemon("status")["entries"], said(daemon, "fork")) == (3, ["same", "same"])
    assert daemon("session.read", session="fork")["session"]["parent"] == "old"

    header, *lines = version_one("old", "same", "same", "third", "after the upgrade", version=3)
    upgraded = [
        line | {"id": f"i{n}", "parentId": f"i{n - 1}" if n else None}
        for n, line in enumerate(lines)
    ]
    assert imported(daemon, write(path, [header, *upgraded]))["entries"] == 1
    assert said(daemon, "old", active_only=True) == ["same", "same", "third", "after the upgrade"]


def test_half_surrogates_nuls_and_line_separators_lose_nothing(daemon):
    lines = jsonl([pi_header(), *pi_chain("first", "kiln \ud83d glaze \0 \udc9f ash", "RAW")])
    path = daemon.root / "s.jsonl"
    path.write_bytes(lines.replace(b"RAW", "a\u2028b \\\\ud83d".encode() + b"\x00\xff"))
    assert imported(daemon, path)["problems"] == []
    assert said(daemon) == ["first", "kiln \ufffd glaze \0 \ufffd ash", "a\u2028b \\ud83d\0\ufffd"]
    for query in ("glaze", "ash", "kiln \ud83d"):
        assert daemon("recall", query=query)["hits"][0]["line"] == 3
        assert daemon("session.search", query=query)["hits"][0]["line"] == 3
    assert "glaze" in daemon.recall("session", "show", "s1").stdout
    assert "glaze" in daemon.recall("search", "kiln \udc9f").stdout


@pytest.mark.parametrize(
    "saved",
    [lambda data: b"\xef\xbb\xbf" + data, lambda data: data.replace(b"\n", b"\r\n"), bytes.rstrip],
    ids=["bom", "crlf", "no last newline"],
)
def test_a_file_as_an_editor_saves_it(daemon, saved):
    path = daemon.root / "s.jsonl"
    records = [pi_header(), *pi_chain("one", "two", "three")]
    for count in (3, 4):
        path.write_bytes(saved(jsonl(records[:count])))
        assert imported(daemon, path)["problems"] == []
    assert [(hit["text"], hit["line"]) for hit in daemon("session.search", query="")["hits"]] == [
        ("three", 4),
        ("two", 3),
        ("one", 2),
    ]


def test_an_80_mb_image_line_then_half_a_line(semantic):
    daemon, path = semantic, semantic.root / "s.jsonl"
    image = [
        {"type": "text", "text": "see"},
        {"type": "image", "mimeType": "image/png", "data": "HERE"},
    ]
    start, end = jsonl(
        [pi_header(), *pi_chain("before-otter", image, "after-heron", "half-crane")]
    ).split(b"HERE")
    with path.open("wb") as file:
        file.write(start)
        for _ in range(60):
            file.write(base64.b64encode(os.urandom(999_999)))
        file.write(end[:-20])
    assert imported(daemon, path)["unfinished_lines"] == 1
    assert said(daemon) == ["before-otter", "see", None, "after-heron"]
    stub = daemon("session.read", session="s1")["entries"][1]["blocks"][1]
    assert stub == {"type": "image", "media_type": "image/png", "size_bytes": 60 * 999_999}
    daemon.settle()
    assert daemon.memory_mb() < 300

    with path.open("ab") as file:
        file.write(end[-20:])
    second = imported(daemon.restart(), path)
    assert (second["entries"], second["bytes_read"]) == (1, len(end.splitlines(True)[-1]))
    assert imported(daemon, path)["bytes_read"] == 0
    assert len(daemon("session.search", query="half-crane")["hits"]) == 1


def test_a_file_that_grows_by_any_steps_gives_the_same_entries(daemon):
    chooser, path = random.Random(3), daemon.root / "s.jsonl"
    expected = [f"größe {number}" for number in range(30)]
    whole = jsonl(version_one("s1", *expected))
    for size in (*sorted(chooser.sample(range(120, len(whole)), 60)), len(whole)):
        path.write_bytes(whole[:size])
        assert imported(daemon, path)["problems"] == []
    assert [each["line"] for each in daemon("session.read", session="s1")["entries"]] == list(
        range(2, 32)
    )
    assert said(daemon) == expected


def test_bad_lines_are_counted_and_located_and_the_rest_is_kept(daemon):
    header, first, last = (jsonl([each]) for each in (pi_header(), *pi_chain("first", "last")))
    deep = jsonl(
        [
            pi_message(
                "d",
                "m0",
                [{"type": "toolCall", "arguments": json.loads("[" * 99 + "]" * 99)}],
                "assistant",
            )
        ]
    )
    huge = jsonl([pi_message("h", "m0", "x " * (limits.TRANSCRIPT_LINE_BYTES_MAX // 2))])
    path = daemon.root / "s.jsonl"
    path.write_bytes(
        content := header + first + b'{"type":"mess\n[1]\n\n{"type":"new"}\n' + deep + huge + last
    )
    before = path.stat().st_mtime_ns

    result = imported(daemon, path)
    assert (result["broken_lines"], result["unknown_lines"], said(daemon)) == (
        3,
        2,
        ["first", "last"],
    )
    assert [problem["line"] for problem in result["problems"]] == [3, 4, 6, 7, 8]
    assert str(limits.TRANSCRIPT_LINE_BYTES_MAX) in result["problems"][-1]["cause"]
    assert (path.read_bytes(), path.stat().st_mtime_ns) == (content, before)


def test_what_is_no_transcript_is_named(daemon):
    folder = write(daemon.root / "all/s.jsonl", [pi_header(), *pi_chain("kept")]).parent
    other = write(folder / "other.jsonl", [{"hello": 1}])
    os.mkfifo(folder / "pipe.jsonl")
    assert "2 other files" in daemon.recall("import", folder).stderr
    named = daemon.recall("import", other, check=False)
    assert (named.returncode, "does not start as" in named.stderr) == (1, True)
    assert daemon.recall("import", "absent", check=False).returncode == 3


def test_without_a_path_the_usual_folder_is_imported(daemon):
    assert ".pi/agent/sessions" in daemon.recall("import", check=False).stderr
    write(
        daemon.user_home / ".pi/agent/sessions/--srv-shop--/a.jsonl",
        [pi_header(), *pi_chain("found")],
    )
    assert daemon.json("import")["entries"] == 1


def test_history_outlives_its_source_and_the_index(daemon):
    path = write(
        daemon.root / "s.jsonl", [pi_header(), *pi_chain("the walnut migration", "long " * 9000)]
    )
    imported(daemon, path)
    path.unlink()
    assert texts(daemon.rebuild()("recall", query="walnut migration"))[0] == "the walnut migration"
    assert said(daemon) == ["the walnut migration", "long " * 9000]


def test_a_large_import_reports_progress_and_survives_a_kill(daemon):
    path = write(
        daemon.root / "s.jsonl", [pi_header(), *pi_chain(*(f"line {n} " * 40 for n in range(6000)))]
    )
    wire = daemon.connect()
    wire.send("session.import", paths=[str(path)], progress=True)
    step = wire.receive()["params"]
    assert 0 < step["done_bytes"] < step["total_bytes"] == path.stat().st_size
    daemon.kill()
    assert imported(daemon.start(), path)["bytes_read"] <= step["total_bytes"] - step["done_bytes"]
    status = daemon("status")
    assert (status["entries"], status["pending_entries"]) == (6000, 0)
