"""What the old tools have left in pi's sessions, and their names for recalld's tools."""

import re

from tests.support.old_tools import meta
from tests.support.samples import pi_chain, pi_header, pi_message, write

ALL = {"RECALLD_PI_OLD_TOOLS": "memoria,hindsight,ds4"}


def imported(daemon, path):
    return daemon("session.import", paths=[str(path)])


def test_a_mark_at_the_end_keeps_out_the_session_and_its_forks_copies(shared, tmp_path):
    said = [
        meta("h1", None, retained=True),
        *pi_chain(*["Said: yarrow. " * 3000] * 10, parent="h1"),
    ]
    marked = meta("h2", "m9", retained=False, extraContext="About yarrow.")
    parent = write(tmp_path / "1_p.jsonl", [pi_header("p"), *said, marked])
    header = pi_header("f", parentSession=f"/moved/{parent.name}")
    fork = write(tmp_path / "2_f.jsonl", [header, *said, pi_message("n", "m9", "Said: tansy.")])
    assert imported(shared, fork)["entries"] == 1
    assert imported(shared, tmp_path)["entries"] == 0
    assert not shared.files_holding("yarrow")
    assert not shared("session.search", query="yarrow")["hits"]
    assert shared("retention.get", session="p")["retained"] is False
    shared("retention.set", session="p", retained=True, backfill=True)
    assert shared("session.search", query="yarrow")["hits"]


def test_a_damaged_mark_counts_as_a_no(shared, tmp_path):
    path = write(tmp_path / "a.jsonl", [pi_header("torn"), *pi_chain("Hi."), meta("h", "m0")])
    path.write_bytes(path.read_bytes().replace(b"{}}", b'{"retained": fa'))
    totals = imported(shared, path)
    assert (totals["unretained_entries"], totals["broken_lines"]) == (1, 1)


def test_the_last_mark_gives_retention_tags_and_extra_context(shared, tmp_path):
    shared.configure("[retention]\ndefault = false\nrequire_extra_context = true\n")
    last = meta("h2", "m0", retained=True, tags=["novel"], extraContext="Fiction.")
    quoting = pi_message("q", "h2", '{"type":"custom","customType":"hindsight-meta","data":{}}')
    entries = [meta("h1", None, retained=False), *pi_chain("Said: sorrel."), last, quoting]
    totals = imported(shared, write(tmp_path / "a.jsonl", [pi_header("marked"), *entries]))
    shared.configure("")
    assert (totals["entries"], totals["problems"]) == (2, [])
    about = shared("session.read", session="marked")["session"]
    assert (about["tags"], about["extra_context"], about["pending"]) == (["novel"], "Fiction.", 0)


def test_what_the_old_tools_recalled_is_no_memory(shared, tmp_path):
    entries = [{**meta("r", None), "type": "custom_message", "content": "Recalled: borage."}]
    for name in ("memoria_search", "hindsight_recall", "context_persistence", "bash"):
        call = {"type": "toolCall", "id": name, "name": name, "arguments": {}}
        result = pi_message(f"r-{name}", f"c-{name}", f"borage from {name}", "toolResult")
        result["message"] |= {"toolCallId": name, "toolName": name}
        entries += [pi_message(f"c-{name}", entries[-1]["id"], [call], "assistant"), result]
    imported(shared, write(tmp_path / "a.jsonl", [pi_header("echo"), *entries]))
    hits = shared("session.search", query="borage")["hits"]
    assert [hit["text"] for hit in hits] == ["borage from bash"]


def test_the_old_names_reach_recallds_tools(shared, tmp_path):
    header = pi_header("old", cwd=str(tmp_path))
    imported(
        shared, path := write(tmp_path / "a.jsonl", [header, *pi_chain("Hi.", "Said: lovage.")])
    )

    def call(name, agree=False, overrides=ALL, **arguments):
        request = {"name": name, "arguments": arguments, "session": "old", "overrides": overrides}
        outcome = shared("tool.call", **request)
        assert bool(outcome["confirm"]) == agree
        if agree:
            outcome = shared("tool.call", **request, confirmation=outcome["confirm"]["token"])
        return outcome["text"]

    def saved(text):
        return shared("memory.get", id=re.search(r"m_\w+", text)[0])

    assert shared("tool.list")["aliases"] == []
    assert len(shared("tool.list", overrides=ALL)["aliases"]) == 12
    assert "There is no tool" in call("memoria_search", overrides={})
    rule = saved(call("memoria_add", True, content="Use tabs.", store="hot", priority=80))
    assert (rule["kind"], rule["scope"], rule["priority"]) == ("rule", "global", 80)
    hot = rule["id"].replace("m_", "h_")
    assert "expected content" in call("memoria_delete", id=hot, expected_content="Other.")
    assert saved(call("memoria_edit", True, id=hot, priority=10))["priority"] == 10
    assert "forgotten" in call("memoria_delete", True, id=hot)

    fact = saved(call("hindsight_retain", content="Chervil is sown.", metadata={"by": "me"}))
    assert (fact["scope"], fact["source"]) == ("project", "by: me")
    assert "Chervil" in call("memoria_search", query="hervi", mode="literal")
    assert "Chervil" in call("hindsight_recall", query="chervil", budget="low", tagsMatch="any")
    assert "Chervil" in call("hindsight_reflect", query="What of the chervil?")
    assert f"{path}:3" in call("memoria_sessions", query="ovag", role="user")
    assert "lovage" in call("memoria_sessions", action="read", path=str(path), line=3)
    call("hindsight_set_extra_context", text=" Fiction. ")
    assert "extra context: Fiction." in call("hindsight_get_extra_context")
    assert "no artifact" in call("context_artifact_search", artifactId="nothing", query="x")

    def persist(action, agree=True, **arguments):
        return call("context_persistence", agree, action=action, **arguments)

    assert saved(persist("pin_add", content="Stay calm."))["scope"] == "session"
    assert "Stay calm." in persist("pins_list", False)
    old = saved(persist("memory_add", content="Port is 1.", key="port", classification="internal"))
    target = {"id": old["id"], "content": "Port is 2."}
    assert "not 7" in persist("memory_supersede", False, targetRevision="7", **target)
    new = saved(persist("memory_supersede", targetRevision="1", **target))
    assert (new["key"], new["classification"]) == ("port", "internal")
    assert "expired" in persist("memory_expire", id=new["id"], targetRevision="1")
    assert "Port" not in persist("memory_find", False, query="port")
    assert "Port is 1." in persist("memory_find", False, query="port", activeOnly=False)
