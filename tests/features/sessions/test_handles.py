import hashlib
import itertools
from datetime import UTC, datetime

import pytest

from recalld.core.store import sql
from tests.support.samples import entry, tool_use

AT = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def twins():
    """Two entry ids whose keys begin with the same eight digits."""
    seen, micros = {}, sql.micros(AT)
    for id in map(str, itertools.count()):
        start = hashlib.sha256(f"kit\0{id}\0{micros}".encode()).digest()[:4]
        if seen.setdefault(start, id) != id:
            break
    return seen[start], id


def handle_of(daemon, text):
    (hit,) = daemon("session.search", query=text)["hits"]
    return hit["handle"]


def test_a_handle_grows_only_when_another_entry_shares_its_start(daemon, twins):
    daemon("session.open", session="s", harness="kit")
    daemon("session.append", session="s", entries=[entry("elder", id=twins[0], at=AT.isoformat())])
    short = handle_of(daemon, "elder")
    assert len(short) == 8
    daemon("session.append", session="s", entries=[entry("later", id=twins[1], at=AT.isoformat())])
    longer = {handle_of(daemon, "elder"), handle_of(daemon, "later")}
    assert len(longer) == 2
    assert all(each.startswith(short) for each in longer)
    assert set(daemon.refusal("id.resolve", id=short).data["candidates"]) == longer
    assert {daemon("id.resolve", id=each.upper())["handle"] for each in longer} == longer


def test_an_exchange_is_the_request_the_entry_and_the_answer_of_its_own_branch(daemon):
    def said(text, role="assistant", **more):
        return entry(text, role=role, id=text, **more)

    entries = [
        said("fix the tariff rounding in checkout", "user"),
        said("looking"),
        *tool_use("bash", {"command": "make"}, "tariff.py: overflow"),
        said("use decimals"),
        said("rename the billing exporter module", "user"),
        said("renamed"),
        said("use cents", parent="looking"),
        said("deploy the ferry service to staging", "user"),
        said("starting"),
        *tool_use("bash", {"command": "ship"}, "interrupted"),
        said("yes, go on", "user"),
        said("shipped"),
    ]
    daemon("session.append", session="s", entries=entries)

    def exchange(text):
        read = daemon("session.read", session="s", entry=handle_of(daemon, text), exchange=True)
        return [each["blocks"][0]["text"] for each in read["entries"]]

    request = "fix the tariff rounding in checkout"
    assert exchange("overflow") == [request, "tariff.py: overflow", "use decimals"]
    assert exchange("looking") == [request, "looking", "use cents"]
    assert exchange("rounding") == exchange("use cents") == [request, "use cents"]
    assert exchange("ferry") == ["deploy the ferry service to staging"]
    assert exchange("shipped") == ["deploy the ferry service to staging", "yes, go on", "shipped"]


def test_an_exact_id_wins_and_a_purged_one_names_no_other(daemon):
    for session in ("work-1", "work-10", "play-1"):
        daemon("session.append", session=session, entries=[entry(session)])

    def resolved(id, **more):
        return daemon("id.resolve", id=id, **more)["id"]

    assert [resolved(id) for id in ("work-1", "p", "%", "x")] == ["work-1", "play-1", "%", "x"]
    assert "work-1, work-10" in daemon.refusal("id.resolve", id="work").message
    assert daemon.refusal("id.resolve", id="p", changing=True).data["candidates"] == ["play-1"]
    assert resolved("play", kind="memory") == "play"
    daemon("purge", session="work-1")
    assert resolved("work-1", changing=True) == "work-1"
    daemon("session.append", session="play", entries=[entry("a session of its own")])
    assert daemon("session.read", session="play-1")["session"]["entries"] == 1
