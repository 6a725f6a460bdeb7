import os
import pty
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.hooks import ask, end, start
from tests.support.samples import (
    entry,
    pi_chain,
    pi_header,
    record,
    repository,
    texts,
    tool_use,
    write,
)
from tests.support.transcripts import ClaudeCode, Codex, Pi, imported, said

OFF = {"RECALLD_RETAIN": "off"}


def recalled(daemon, query):
    return [text for text in texts(daemon("recall", query=query)) if query in text]


@pytest.mark.parametrize("value", ["off", "0", "False", "of"])
def test_a_launch_without_retention_leaves_nothing_on_disk(daemon, value):
    daemon("memory.add", content="the cache port is 7421")
    agent, launch = ClaudeCode(daemon.user_home), {"RECALLD_RETAIN": value}
    start(daemon, agent, environment=launch)
    assert "7421" in ask(daemon, agent, "plumcot: which cache port?", environment=launch).context
    agent.note("ai-title", aiTitle="About plumcot").answer("plumcot it is")
    agent.subagent().prompt("plumcot for the helper")
    refused = daemon.refusal("memory.add", content="plumcot", session=agent.session)
    end(daemon, agent, environment=launch)

    daemon.recall("import", check=False)

    assert refused.kind == "privacy"
    assert daemon.files_holding("plumcot") == []


def test_what_was_withheld_stays_out_of_forks_resumes_and_rebuilds(daemon):
    agent = ClaudeCode(daemon.user_home)
    ask(daemon, agent, "plumcot", environment=OFF)
    end(daemon, agent, environment=OFF)
    agent.answer("plumcot, written late")
    start(daemon, agent, "resume")
    agent.prompt("resumed")
    fork = agent.fork().prompt("forked")
    daemon.rebuild()

    result = daemon.json("import", agent.path, fork.path, "--again")

    assert result["unretained_entries"] == 4
    assert said(daemon, fork.session) == ["resumed", "forked"]
    assert daemon.files_holding("plumcot") == []


@pytest.mark.parametrize("backfill", [True, False])
def test_switching_applies_from_that_moment_and_can_backfill(daemon, backfill):
    agent = Codex(daemon.user_home)
    inside = {"CODEX_THREAD_ID": agent.session}
    ask(daemon, agent, "one")
    told = " ".join(daemon.recall("retain", "off", environment=inside).stdout.split())
    assert "Still stored: 1 entry. `recall retain off --session " in told
    agent.prompt("two")
    assert daemon.json("retain", environment=inside)["unstored"] == 1

    daemon.recall("retain", "on", *["--backfill"] * backfill, environment=inside)
    agent.prompt("three")
    end(daemon, agent)

    expected = ["one", "two", "three"] if backfill else ["one", "three"]
    assert said(daemon, agent.session, active_only=True) == expected
    assert daemon("retention.get", session=agent.session)["unstored"] == 0


def test_appended_entries_wait_in_memory_for_a_backfill(daemon):
    daemon.configure("[retention]\ndefault = false")
    daemon("session.open", session="s")
    entries = [entry("plumcot"), entry("more")]
    assert daemon("session.append", session="s", entries=entries) == {"appended": 2}
    assert daemon("session.append", session="s", entries=entries) == {"appended": 0}
    daemon("session.event", session="s", event="tree", leaf=entries[0]["id"])
    assert daemon.files_holding("plumcot") == []

    state = daemon("retention.set", session="s", retained=True, backfill=True)

    assert (state["stored"], state["unstored"], state["decided_by"]) == (2, 0, "session")
    assert recalled(daemon, "plumcot") == ["plumcot"]


def test_the_nearest_choice_decides(daemon):
    shop = repository(daemon.root / "shop")

    def state(**overrides):
        daemon("session.open", session="s", cwd=str(shop), overrides=overrides)
        found = daemon("retention.get", session="s")
        return found["retained"], found["decided_by"]

    assert state() == (True, "settings")
    (shop / ".recalld.toml").write_text("[retention]\ndefault = false")
    daemon.recall("trust", cwd=shop)
    assert state() == (False, "settings")
    daemon.recall("retain", "on", "--here", cwd=shop)
    assert state() == (True, "project")
    assert state(**OFF) == (False, "launch")
    daemon("retention.set", session="s", retained=True)
    assert state(**OFF) == state() == (True, "session")
    assert state(**OFF) == (False, "launch")


def test_a_project_that_is_off_stays_out_of_a_bulk_import(daemon):
    shop = repository(daemon.root / "shop")
    daemon("retention.set", cwd=str(shop), retained=False)
    Pi(daemon.user_home, shop).prompt("plumcot")
    Pi(daemon.user_home).prompt("walnut")

    assert "Retention kept out 1 entry" in daemon.recall("import").stderr

    assert daemon.files_holding("plumcot") == [] and recalled(daemon, "walnut")
    daemon.recall("retain", "on", "--here", "--backfill", cwd=shop)
    assert recalled(daemon, "plumcot")


def test_a_pause_covers_every_session_and_later_imports(daemon):
    agent, unwired = Codex(daemon.user_home), Pi(daemon.user_home)
    ask(daemon, agent, "before")
    daemon.recall("pause")
    agent.prompt("plumcot")
    now = datetime.now(UTC).isoformat()
    unwired.row("message", timestamp=now, message={"role": "user", "content": "plumcot"})
    record(daemon, "direct", "plumcot")
    daemon.restart()
    assert "paused" in daemon.recall("status").stderr

    daemon.recall("resume")
    agent.prompt("after")
    daemon("retention.set", session=agent.session, retained=True, backfill=True)
    daemon.recall("import")

    assert said(daemon, agent.session) == ["before", "after"]
    assert daemon.files_holding("plumcot") == []
    past = (datetime.now(UTC) - timedelta(seconds=1)).isoformat()
    assert daemon.refusal("retention.pause", until=past).kind == "invalid_params"


def test_without_automatic_retention_only_what_is_asked_for_is_stored(daemon):
    daemon.configure("[retention]\nautomatic = false")
    agent = Codex(daemon.user_home)
    ask(daemon, agent, "plumcot")
    daemon("memory.add", content="saved on purpose", session=agent.session)
    end(daemon, agent)
    assert daemon.files_holding("plumcot") == []
    imported(daemon, agent)
    assert recalled(daemon, "plumcot")


def test_filters_decide_what_is_recalled_and_a_flush_can_be_repeated(daemon):
    daemon.configure(
        "[retention]\nassistant = ['text', 'tool_call']\nexclude_results = ['mcp__*', 'read']"
    )
    mixed = [
        {"type": "thinking", "text": "heron thoughts"},
        {"type": "text", "text": "heron words"},
    ]
    calls = [*tool_use("Read", {"path": "a"}, "heron file"), *tool_use("bash", {}, "heron output")]
    record(daemon, "s", entry(mixed, role="assistant"), *calls)

    assert sorted(recalled(daemon, "heron")) == ["heron output", "heron words"]
    assert not recalled(daemon, "thoughts")
    assert len(daemon("session.search", query="heron")["hits"]) == 3

    daemon.configure("[retention]\ntool = []")
    outlook = daemon("session.preview", session="s")
    assert outlook["outdated"] and "--again" in daemon.recall("session", "preview", "s").stderr
    assert {p["kind"] for p in outlook["portions"] if not p["kept"]} == {"tool_result"}
    assert recalled(daemon, "output") and daemon.json("flush")["sessions"] == 0
    assert daemon.json("flush", "--again")["sessions"] == 1
    for _ in range(2):
        assert recalled(daemon, "thoughts") and not recalled(daemon, "output")
        daemon.rebuild()


def test_the_flush_guard_has_three_states(daemon):
    daemon.configure("[retention]\nrequire_extra_context = true")
    fiction, plain = ClaudeCode(daemon.user_home), ClaudeCode(daemon.user_home)
    for agent in (fiction, plain):
        ask(daemon, agent, f"the captain buried the {agent.session} gold")
        farewell = end(daemon, agent)
        remedy = f"recall session extra-context {agent.session}"
        assert remedy in farewell.warning and remedy in farewell.stderr
    assert daemon.recall("flush", check=False).returncode == 1
    assert "extra context" in start(daemon, Codex(daemon.user_home)).warning
    assert not recalled(daemon, "gold")

    daemon.recall("session", "extra-context", fiction.session, "This is a novel.")
    daemon.recall("session", "extra-context", plain.session, "")
    assert daemon.json("flush")["sessions"] == 2

    found = daemon("recall", query="captain gold")
    assert {hit.get("context") for hit in found["hits"]} == {"This is a novel.", None}
    assert "note: This is a novel." in found["text"]


def test_wrong_retention_settings_store_nothing_and_lose_nothing(daemon):
    daemon.configure("[retention]\ndefualt = false")
    agent = Codex(daemon.user_home)
    ask(daemon, agent, "plumcot")
    assert daemon.refusal("session.append", session="s", entries=[entry("x")]).kind == "privacy"
    assert "defualt" in daemon("capture.status")["stalls"][0]["cause"]
    assert daemon.files_holding("plumcot") == []

    daemon.configure("")

    assert daemon("capture.status")["stalls"] == []
    assert said(daemon, agent.session) == ["plumcot"]


def test_entries_keep_citing_their_own_file_when_a_session_moves_on(daemon):
    agent = Codex(daemon.user_home).prompt("first otter").answer("ok").prompt("second")
    rewound = agent.rewind(agent.turns[-1]).prompt("third heron")
    imported(daemon, agent, rewound)

    def cited(word):
        return daemon("session.search", query=word)["hits"][0]["path"]

    assert (cited("otter"), cited("heron")) == (str(agent.path), str(rewound.path))


def test_no_tool_writes_down_words_from_a_session_without_retention(shared):
    id = shared("memory.add", content="the cache port is 7421")["id"]
    shared("session.open", session="private", overrides=OFF)

    def fails(name, **arguments):
        outcome = shared("tool.call", session="private", name=name, arguments=arguments)
        return outcome.get("is_error", False)

    failed = [
        fails("recall_edit", id=id, revision=1, content="plumcot"),
        fails("recall_claim", action="claim", task="plumcot"),
        fails("recall_claim", action="claim", file="cart.py"),
        fails("recall_forget", id=id, reason="plumcot"),
    ]

    assert shared.files_holding("plumcot") == [] and failed == [True, True, False, False]


def test_a_forks_own_launch_comes_before_its_parents_switch(shared):
    shared("session.open", session="parent")
    shared("retention.set", session="parent", retained=True)
    shared("session.open", session="fork", parent="parent", overrides=OFF)
    assert not shared("retention.get", session="fork")["retained"]

    shared("session.open", session="parent", overrides=OFF)
    shared("retention.set", session="parent", retained=True)
    assert shared("retention.get", session="fork")["retained"]


def test_the_offer_to_purge_counts_the_memories_that_would_go(shared):
    shop = repository(shared.root / "shop")
    record(shared, "in the shop", "mend the cart", cwd=str(shop))
    id = shared("memory.add", content="prices are in cents", scope="project", cwd=str(shop))["id"]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")

    asked = shared.recall("retain", "off", "--here", cwd=shop, stdin=terminal).stderr

    os.close(keyboard)
    os.close(terminal)
    assert "Also erase 1 memory and 1 entry" in asked and shared("memory.get", id=id)


def test_the_past_of_a_session_first_met_in_a_pause_can_be_backfilled(daemon):
    agent = Pi(daemon.user_home).prompt("long ago")
    daemon("retention.pause")
    now = datetime.now(UTC).isoformat()
    agent.row("message", timestamp=now, message={"role": "user", "content": "plumcot"})
    daemon("agent.report", session=agent.session, harness="pi", transcript=str(agent.path))
    daemon("retention.resume")

    daemon("retention.set", session=agent.session, retained=True, backfill=True)

    assert said(daemon, agent.session) == ["long ago"]


def forked(parent, path, notes=()):
    """A parent that says plumcot, in a file that is read after its fork's."""
    copied = pi_chain("plumcot", prefix=path.stem)
    origin = write(path.with_stem(f"z_{path.stem}"), [parent, *copied, *notes])
    own = pi_chain(f"walnut {path.stem}", prefix="own", parent=copied[0]["id"])
    return write(path, [pi_header(path.stem, parentSession=str(origin)), *copied, *own])


def test_an_import_keeps_out_what_it_must_and_takes_the_neighbours(daemon):
    off, wrong = repository(daemon.root / "off"), repository(daemon.root / "wrong")
    daemon("retention.set", cwd=str(off), retained=False)
    daemon("project.trust", cwd=str(wrong))
    (wrong / ".recalld.toml").write_text("[retention]\ndefault = 'never'")
    (folder := daemon.root / "transcripts").mkdir()
    mark = {"type": "custom", "customType": "hindsight-meta", "data": {"retained": False}}
    forked(pi_header("off", cwd=str(off)), folder / "a.jsonl")
    forked(pi_header("damaged", cwd=5), folder / "b.jsonl", notes=[mark])
    forked(pi_header("wrong", cwd=str(wrong)), folder / "c.jsonl")
    long = pi_chain(*["plumcot " * 40_000] * 3, "pecan", prefix="long")
    write(folder / "d.jsonl", [pi_header("long", cwd=str(wrong)), *long])
    write(folder / "e.jsonl", [pi_header("plain"), *pi_chain("walnut e")])

    result = daemon("session.import", paths=[str(folder)])

    causes = {os.path.basename(each["path"]): each["cause"] for each in result["problems"]}
    assert sorted(causes) == ["b.jsonl", "c.jsonl", "d.jsonl", "z_b.jsonl", "z_c.jsonl"]
    assert str(wrong / ".recalld.toml") in causes["d.jsonl"]
    assert "z_b.jsonl" in causes["b.jsonl"]
    assert sorted(recalled(daemon, "walnut")) == ["walnut a", "walnut e"]
    assert texts(daemon("session.search", query="plumcot")) == []

    (wrong / ".recalld.toml").unlink()
    assert daemon("session.import", paths=[str(folder)])["entries"] == len(long) + 2
