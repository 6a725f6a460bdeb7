"""A store that a newer recalld wrote: each stored object has a field that is unknown here."""

import json
import shutil
import zlib

import pytest
import zstandard
from msgspec import Raw

from recalld.core.log.blobs import Blobs
from tests.formats import interface
from tests.formats.make_store import STORES
from tests.support.daemon import Daemon

LATER = {"note": ["kept beside the zebrafish"], "count": 3}
SCHEMA = interface.released_stored()


def objects(value, path):
    """Every object in `value` that the schema gives fields to."""
    if isinstance(value, list):
        for item in value:
            yield from objects(item, f"{path}[]")
    elif isinstance(value, dict):
        tagged = f"{path}<{value.get('type')}>"
        path = tagged if tagged in SCHEMA else path
        if any(each["is"] == "object" for each in SCHEMA.get(path, {"types": []})["types"]):
            yield value
            for name, item in list(value.items()):
                yield from objects(item, f"{path}.{name}")


def commits(home):
    """As plain JSON, with each large event in place of its stub."""
    for segment in sorted(home.glob("log/*.jsonl")):
        for line in map(json.loads, segment.read_bytes().splitlines()):
            for index, event in enumerate(line["events"]):
                if blob := event.get("blob"):
                    data = zstandard.decompress((home / f"blobs/{blob}.zst").read_bytes())
                    line["events"][index] = json.loads(data)
            yield line


def parts(line):
    return [*objects(line, "line"), *(o for e in line["events"] for o in objects(e, "event"))]


def encoded(value):
    return json.dumps(value, separators=(",", ":")).encode()


@pytest.fixture
def newer(stopped):
    shutil.copytree(STORES / "format-1", stopped.home, dirs_exist_ok=True)
    (stopped.home / "answers.jsonl").unlink()
    rows, blobs = [], Blobs(stopped.home / "blobs")
    for line in commits(stopped.home):
        del line["crc"]
        for each in parts(line):
            each["later"] = LATER
        line["events"] = [json.loads(bytes(blobs.stow(Raw(encoded(e))))) for e in line["events"]]
        body = encoded(line)[:-1]
        rows.append(body + b',"crc":"%08x"}\n' % zlib.crc32(body))
    stopped.segments[0].write_bytes(b"".join(rows))
    stopped.through = line["seq"]
    return stopped


def assert_carried(store, expected=LATER):
    old = [line for line in commits(store.home) if line["seq"] <= store.through]
    found = [each for line in old for each in parts(line)]
    assert len(found) > 100
    assert [each for each in found if each.get("later") != expected] == []


def exported(daemon):
    events = [json.loads(row) for row in daemon.recall("export", "-").stdout.split("\n")[1:-2]]
    return [each for each in events if each["type"].startswith(("memory.", "session.", "summary."))]


def test_a_purge_of_something_else_keeps_them(newer):
    newer.start()
    hit = newer("session.search", query="broker")["hits"][0]
    for target in ({"text": "mailer"}, {"session": hit["session"]}):
        assert newer("purge", **target)["remaining"] == []
        assert_carried(newer)


def test_a_purge_of_a_text_erases_it_in_them(newer):
    assert newer.start()("purge", text="zebrafish")["remaining"] == []
    assert newer.files_holding("zebrafish") == []
    assert_carried(newer, LATER | {"note": ["kept beside the [erased]"]})


def test_backup_restore_compact_and_recover_keep_them(newer):
    newer.start().recall("backup", "copy")
    newer.stop()
    newer.run("recalld", "restore", "copy")
    newer.run("recalld", "compact")
    assert_carried(newer)
    rows = newer.segments[0].read_bytes().splitlines(keepends=True)
    # The entries that follow these must be mended.
    lost = next(row for row in rows if b'"session.appended"' in row)
    newer.segments[0].write_bytes(b"".join(rows).replace(lost, b"damage\n"))
    report = json.loads(newer.run("recalld", "recover", "--json").stdout)
    assert report["missing"]
    assert_carried(newer)


def test_export_and_import_keep_them(newer):
    events = exported(newer.start())
    found = [each for event in events for each in objects(event, "event")]
    assert len(found) > 50
    assert all(each["later"] == LATER for each in found)
    with Daemon() as other:
        other.start().recall("import", "-", input=newer.recall("export", "-").stdout)
        assert exported(other) == events


def imported(daemon, *events):
    opening = {"type": "recalld.export", "format": 1, "at": "2026-01-01T00:00:00Z"}
    rows = (opening, *events, {"type": "recalld.end", "events": len(events)})
    return daemon.json("import", "-", input="".join(f"{json.dumps(row)}\n" for row in rows))


def added(day, own, **outer):
    at = f"2026-01-0{day}T00:00:00Z"
    memory = {"id": "m_1", "revision": 1, "content": f"Day {day}", "created_at": at}
    return {"type": "memory.added", "memory": {**memory, "updated_at": at, **own}, **outer}


def test_an_import_redacts_them_also_when_it_changes_the_type(daemon):
    password, token = "Zq8" + "vT1xKp4Lw9", "ghp_" + "aB3dE6gH9" * 4
    imported(daemon, added(1, {}))
    imported(daemon, added(2, {"password": password}, notes=[{"said": f"use {token} here"}]))
    revised = exported(daemon)[-1]
    assert revised["type"] == "memory.revised"
    assert revised["memory"]["password"]
    assert revised["notes"][0]["said"].endswith(" here")
    assert daemon.files_holding(password) + daemon.files_holding(token) == []


@pytest.mark.parametrize("name", ["blob", 'a"b'])
def test_a_field_that_cannot_be_stored_refuses_its_line(daemon, name):
    result = imported(daemon, added(1, {}, **{name: "0" * 64}))
    assert (result["memories"], result["broken_lines"]) == (0, 1)
    assert exported(daemon.rebuild()) == []


def test_they_follow_an_entry_to_the_parent_of_a_purged_fork(daemon):
    blocks = [{"type": "text", "text": "Shared", "later": 1}]
    content = {"at": "2026-01-01T00:00:00Z", "role": "user", "blocks": blocks, "chars": 6}
    placed = {"key": "ab" * 16, "id": "one"}
    imported(
        daemon,
        {"type": "session.described", "session": "fork", "parent": "origin"},
        {"type": "session.described", "session": "origin"},
        {
            "type": "session.appended",
            "session": "fork",
            "entries": [placed | {"content": content}],
        },
        {"type": "session.appended", "session": "origin", "entries": [placed]},
    )
    daemon("purge", session="fork")
    (kept,) = (each for each in exported(daemon) if each["type"] == "session.appended")
    assert (kept["session"], kept["entries"][0]["content"]) == ("origin", content)


def test_the_shell_of_a_purged_session_loses_them(daemon):
    imported(daemon, {"type": "session.described", "session": "open", "title": "On zebrafish"})
    daemon("session.open", session="open")
    assert daemon.files_holding("zebrafish")
    daemon("purge", session="open")
    assert daemon.files_holding("zebrafish") == []
