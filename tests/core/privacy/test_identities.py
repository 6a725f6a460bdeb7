"""Redaction changes text, and never joins or loses what an id or a label names."""

import json
import secrets

import pytest

from tests.support.daemon import Daemon, eventually
from tests.support.hooks import start
from tests.support.samples import entry, record, repository, texts, tool_use
from tests.support.transcripts import ClaudeCode, imported, read, said

GREEDY = ["[A-Za-z0-9_-]{32,}", "[A-Za-z0-9]{24,}", "[0-9a-f]{16}", r"[\w/.:-]{4,}"]


def redacting(daemon, *patterns):
    daemon.configure(f"[privacy]\nredact_patterns = {json.dumps(patterns)}")


def token():
    return f"ghp_{secrets.token_hex(18)}"


def test_two_sessions_stay_two_and_the_unretained_one_stays_off_the_disk(daemon):
    redacting(daemon, GREEDY[0], "RETAIN|off")
    private, public = (ClaudeCode(daemon.user_home, daemon.root / name) for name in "ab")
    start(daemon, private.prompt("hello"), environment={"RECALLD_RETAIN": "off"})
    start(daemon, public.prompt("on the record"))
    private.prompt("the heron merger")
    daemon("session.flush")
    assert {each["id"] for each in daemon("session.list")["sessions"]} == {
        private.session,
        public.session,
    }
    assert said(daemon, public.session) == ["on the record"]
    assert not daemon.files_holding("heron")


@pytest.mark.parametrize("pattern", GREEDY)
def test_an_export_keeps_its_shape_under_any_pattern(daemon, pattern):
    shop = repository(daemon.root / f"shop-{'0123456789abcdef' * 2}")
    session = ClaudeCode(daemon.user_home, shop).prompt("go").command("ls", "a").answer("ok")
    fork = session.fork().prompt("on")
    imported(daemon, session, fork)
    old = daemon("memory.add", content="one", kind="pin", session=session.session)["id"]
    daemon("memory.add", content="two", supersedes=old, cwd=str(shop))
    daemon("export", path=str(daemon.root / "all.jsonl"))

    def shape(store):
        sessions = [read(store, each.session) for each in (session, fork)]
        found = store("memory.search", statuses=["active", "superseded"], cwd=str(shop))["hits"]
        blocks = [{**b, "text": "", "arguments": ""} for _, blocks in sessions for b in blocks]
        return [{**about, "branch": ""} for about, _ in sessions], blocks, found

    with Daemon() as other:
        redacting(other, pattern)
        result = other.start()("session.import", paths=[str(daemon.root / "all.jsonl")])
        assert (result["entries"], result["problems"]) == (5, [])
        assert shape(other) == shape(daemon)


@pytest.mark.parametrize("pattern", GREEDY)
def test_ids_work_under_any_pattern(daemon, pattern):
    redacting(daemon, pattern)
    session, tool = secrets.token_hex(20), f"mcp__tracker__{'x' * 30}"
    record(daemon, session, entry("hi", id=secrets.token_hex(20)), *tool_use(tool, {}, "ok"))
    call, result = read(daemon, session)[1][1:]
    assert (call["name"], result["name"], result["call_id"]) == (tool, tool, call["id"])
    first, second = (daemon("memory.add", content=c, kind="rule")["id"] for c in ("a b", "c d"))
    daemon("memory.supersede", id=first, by=second)
    assert daemon("memory.delete", id=second)["status"] == "deleted"


@pytest.mark.parametrize("pattern", GREEDY)
def test_saving_the_rules_file_keeps_its_ids(daemon, pattern):
    redacting(daemon, pattern)
    id = daemon("memory.add", content="be on it", kind="rule", priority=70)["id"]
    file = daemon.home / "MEMORY.md"
    file.write_text(file.read_text().replace("be on it", "be at it") + "- go on\n")
    rules = eventually(lambda: (found := daemon("memory.standing")["rules"])[1:] and found)
    assert [(rule["id"] == id, rule["content"], rule["priority"]) for rule in rules] == [
        (True, "be at it", 70),
        (False, "go on", 50),
    ]
    assert "redacted" not in file.read_text()


def test_labels_that_hold_secrets_stay_apart_and_can_be_asked_for(daemon):
    earlier = daemon("memory.add", content="before the pattern", tags=["ticket-plum-1"])
    redacting(daemon, r"plum-\d+", "[0-9a-f]{8}")
    names = [token(), token(), "ticket-plum-22", "ticket-plum-33"]
    for name in names:
        added = daemon("memory.add", content=f"fact {names.index(name)}", tags=[name], key=name)
        assert added["created"]
    for number, name in enumerate(names):
        assert texts(daemon("memory.search", tags=[name])) == [f"fact {number}"]
        assert texts(daemon("recall", query="fact", tags=[name])) == [f"fact {number}"]
        assert daemon.refusal("memory.add", content="other", key=name).kind == "conflict"
        assert not daemon.files_holding(name)
    assert daemon("memory.search", tags=["ticket-plum-1"])["hits"][0]["id"] == earlier["id"]
    stored = daemon("memory.get", id=added["id"])
    assert daemon("memory.edit", id=added["id"], tags=stored["tags"]) == stored


def test_leases_stay_apart_and_outlive_a_new_pattern(daemon):
    names = ["rotate-secret:prod", "rotate-secret:staging", token(), token(), "plum-1"]
    tokens = [daemon("lease.acquire", name=name, ttl_ms=60_000)["token"] for name in names]
    redacting(daemon, r"plum-\d+")
    for name, held in zip(names, tokens, strict=True):
        assert daemon.refusal("lease.acquire", name=name, ttl_ms=1000).kind == "lease_held"
        daemon("memory.add", content=name, lease={"name": name, "token": held})
        daemon("lease.release", name=name, token=held)


def test_a_pattern_that_eats_a_marker_does_not_lower_the_level(daemon):
    redacting(daemon, "[a-z:-]{16,}")
    id = daemon("memory.add", content="[recalld:local-only]the vole[/recalld:local-only]")["id"]
    assert daemon.refusal("memory.get", id=id, provider="far").kind == "privacy"


def test_arguments_whose_names_are_redacted_keep_their_values(daemon):
    record(daemon, "s", *tool_use("http", {token(): "a", token(): "b"}, "ok"))
    assert sorted(read(daemon, "s")[1][0]["arguments"].values()) == ["a", "b"]


def test_a_guard_may_quote_what_was_saved_before_a_pattern(daemon):
    id = daemon("memory.add", content="see plum-1")["id"]
    redacting(daemon, r"plum-\d+")
    assert daemon("memory.delete", id=id, expected_content="see plum-1")["status"] == "deleted"


def test_a_save_that_redaction_changed_says_so(daemon):
    notice = "Something in the content looked like a secret, and was redacted."
    assert "notices" not in (clean := daemon("memory.add", content="no secret here"))
    assert daemon("memory.edit", id=clean["id"], content=f"use {token()}")["notices"] == [notice]
    assert "notices" not in daemon("memory.get", id=clean["id"])
    assert notice in daemon.recall("memory", "add", f"ask with {token()}").stderr
    saved = daemon("tool.call", name="recall_remember", arguments={"content": f"or {token()}"})
    assert notice in saved["text"]
    record(daemon, "s", "hi")
    assert "in the name" in daemon("session.update", session="s", name=token())["notices"][0]
    (daemon.home / "MEMORY.md").write_text(f"- Deploy with {token()}\n")
    (warning,) = eventually(lambda: daemon("memory.standing")["warnings"])
    assert "MEMORY.md looked like a secret" in warning
