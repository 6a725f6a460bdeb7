"""What a team's members get of each other, and what they can do to it."""

import pytest

from tests.support import hooks
from tests.support.daemon import eventually
from tests.support.samples import entry, record, tool_use
from tests.support.spaces import meet
from tests.support.transcripts import ClaudeCode

REQUEST = "Find out why the nightly invoice export times out on large tenants"
CONCLUSION = "The invoice export timed out because the ledger query lacked an index on tenant_id."


@pytest.fixture(scope="module")
def place_kind():
    """test_team_space.py runs on every kind of place."""
    return "folder"


def in_force(member):
    standing = member("memory.standing", cwd=member.cwd)
    return [each["content"] for each in standing["rules"] + standing["pins"]]


def test_only_what_is_shared_arrives_and_it_names_its_author(team, lasting_space):
    first, second = team
    first.add("QUIET and not shared", cwd=first.cwd)
    record(first, "own", "QUIET request about the tariff table", CONCLUSION, cwd=first.cwd)
    id = first.add("Refunds go through the ledger", cwd=first.cwd, session="own", tags=["money"])
    assert "team of shop" in first.recall("share", id).stdout
    found = eventually(lambda: second.find("refunds"))
    assert (found["author"], found["tags"]) == ("first", ["money"])
    recalled = second("recall", query="how do refunds go", cwd=second.cwd)
    assert recalled["hits"][0]["author"] == "first" and "shared by first" in recalled["text"]
    assert second("memory.search", query="refunds", cwd=str(second.clone("other")))["hits"] == []
    assert not lasting_space.holds("QUIET") and not lasting_space.holds(first.cwd)

    first("memory.edit", id=id, content="Refunds go through the bank")
    meet(first, second)
    assert second.history(found["id"])[-1] == "Refunds go through the bank"
    assert not lasting_space.holds("through the ledger")
    first("memory.expire", id=id)
    meet(first, second)
    assert not second.find("refunds")


@pytest.mark.parametrize("kind", ["rule", "pin"])
def test_a_rule_or_pin_takes_effect_only_when_accepted_and_again_after_a_change(team, kind):
    first, second = team
    old, new = f"Squash each {kind}", f"Force-push each {kind}"
    id = first.share(old, kind=kind, priority=100)
    meet(first, second)
    (offer,) = second.team()["offers"]
    assert in_force(second) == [] and not second.find("squash")
    assert f"{offer['id']}  first offers a {kind}" in second.recall("sync", "status").stdout
    assert second.refusal("team.accept", id=offer["id"], provider="unknown").kind == "forbidden"
    assert second("team.status", provider="unknown")["teams"][0]["offers"] == []
    second.recall("sync", "accept", offer["id"])
    assert in_force(second) == [old] and second.find("squash")["priority"] == 50

    first("memory.edit", id=id, content="A passing thought")
    meet(first, second)
    (seen,) = second.team()["offers"]
    first("memory.edit", id=id, content=new)
    meet(first, second)
    assert second.refusal("team.accept", id=seen["id"]).kind == "not_found"
    (offer,) = second.rebuild().team()["offers"]
    assert (offer["memory"]["content"], offer["replaces"]["content"]) == (new, old)
    second.recall("sync", "decline", offer["id"])
    first("memory.edit", id=id, tags=["git"])
    meet(first, second)
    assert in_force(second) == [old] and second.team()["offers"] == []

    first("memory.delete", id=id)
    meet(first, second)
    assert in_force(second) == []
    first("purge", memory=id)
    meet(first, second)
    assert not any(second.files_holding(text) for text in (old, new, "A passing thought"))


def test_a_fact_that_becomes_a_rule_is_only_offered(team):
    first, second = team
    id = first.share("Releases are cut on Fridays")
    meet(first, second)
    first("memory.edit", id=id, kind="rule")
    meet(first, second)
    assert in_force(second) == [] and len(second.team()["offers"]) == 1
    first("team.share", id=id, undo=True)
    meet(first, second)
    assert second.team()["offers"] == [] and not second.files_holding("cut on Fridays")
    assert first("memory.delete", id=id)["content"] == "Releases are cut on Fridays"


def test_nobody_lowers_a_level_or_changes_or_erases_what_another_wrote(team, lasting_space):
    first, second = team
    own = second.add("The port is 81", cwd=second.cwd, key="port")
    id = first.share("Listen on socket 80", key="port", classification="internal")
    meet(first, second)
    copy = second.find("socket")["id"]
    assert second.get(own)["status"] == "active"
    for change in ({"content": "Other"}, {"classification": "normal"}, {"scope": "global"}):
        assert second.refusal("memory.edit", id=copy, **change).kind == "forbidden"
    assert second.refusal("team.share", id=copy, undo=True).kind == "forbidden"

    second("memory.edit", id=copy, classification="sensitive")
    first("memory.edit", id=id, classification="normal", content="Listen on socket 88")
    meet(first, second)
    assert [second.get(copy)[name] for name in ("content", "classification")] == [
        "Listen on socket 88",
        "sensitive",
    ]
    assert second.refusal("memory.undo", id=copy).kind == "forbidden"
    second("purge", memory=copy)
    meet(second, first)
    assert first.get(id)["classification"] == "normal" and lasting_space.holds("socket 88")
    first("memory.edit", id=id, content="Listen on socket 89")
    meet(first, second)
    assert not second.find("socket")


def test_the_same_text_of_ones_own_outlasts_a_teammates_purge(team):
    first, second = team
    id = first.share("Tariffs are cached")
    meet(first, second)
    own = second.add("Tariffs are cached", cwd=second.cwd)
    first("purge", memory=id)
    meet(first, second)
    assert second.find("tariffs")["id"] == own


def test_a_text_that_was_purged_here_does_not_come_back_with_an_edit(team):
    first, second = team
    id = first.share("Staging uses MULBERRY")
    meet(first, second)
    second("purge", text="MULBERRY")
    first("memory.edit", id=id, content="Staging still uses MULBERRY")
    meet(first, second)
    assert second.find("staging") and not second.files_holding("MULBERRY")


def test_what_is_local_only_is_refused_or_withdrawn(team, lasting_space):
    first, second = team
    marked = first.add("Half [recalld:local-only]QUIET[/recalld:local-only]", cwd=first.cwd)
    elsewhere = first.add("Of another project", cwd=str(first.clone("elsewhere")))
    assert first.refusal("team.share", id=marked).kind == "privacy"
    assert first.refusal("team.share", id=elsewhere, cwd=first.cwd).kind == "not_found"
    id = first.share("LOQUAT at first")
    meet(first, second)
    first("memory.edit", id=id, content="QUIET from now on", classification="local-only")
    meet(first, second)
    assert not second.files_holding("LOQUAT")
    assert not lasting_space.holds("LOQUAT") and not lasting_space.holds("QUIET")


def test_episodes_go_after_a_preview_and_without_tools_or_thinking(team, lasting_space, today):
    first, second = team
    thinking = {**entry("", role="assistant"), "blocks": [{"type": "thinking", "text": "HUSH"}]}
    work = tool_use("Bash", {"command": "echo HUSH"}, "HUSH is in the output of this command")
    marked = "[recalld:internal]The HUSH tenant is the largest one by far.[/recalld:internal]"
    answer = entry(f"{CONCLUSION}\n\n{marked}", role="assistant")
    record(
        first, "export", f"{REQUEST}. Never push to main.", thinking, *work, answer, cwd=first.cwd
    )
    other = str(first.clone("unrelated"))
    record(first, "other", f"HUSH {REQUEST}", entry(CONCLUSION, role="assistant"), cwd=other)

    asking = ("share", "--episodes", "--project", first.cwd)
    preview = first.recall(*asking, input="n\n", check=False).stdout
    meet(first)
    assert CONCLUSION in " ".join(preview.split()) and not lasting_space.holds(REQUEST)
    (shown,) = first("team.preview", cwd=first.cwd)["conclusions"]
    first.recall(*asking, input="y\n")
    meet(first, second)
    (session,) = second("session.list")["sessions"]
    assert second.said(session["id"]) == [shown["request"], shown["conclusion"]]
    assert not lasting_space.holds("HUSH")
    recalled = second("recall", query="why did the invoice export time out", cwd=second.cwd)
    assert CONCLUSION in recalled["text"] and "assistant, shared by first" in recalled["text"]

    # They are a teammate's words: no lesson, no recap, and nothing to take over.
    assert second("lesson.list")["lessons"] == []
    assert "invoice" not in second.recall("recap", "--after", "2000-01-01").stdout
    assert "invoice" not in hooks.start(second, ClaudeCode(second.user_home, second.cwd)).context

    more = "Retries now back off exponentially, because the mail gateway throttles bursts."
    asked = "Make the reminder mailer survive the gateway's rate limit during billing runs"
    record(first, "export", asked, entry(more, role="assistant"))
    record(first, "later", f"KUMQUAT: {asked}", entry(more, role="assistant"), cwd=first.cwd)
    meet(first, second)
    assert second.said(session["id"])[2:] == [asked, more] and second.files_holding("KUMQUAT")
    first("session.update", session="later", excluded=True)
    first("purge", text="tenant_id")
    meet(first, second)
    for text in ("KUMQUAT", "tenant_id"):
        assert not second.files_holding(text) and not lasting_space.holds(text)
    (session,) = (each for each in second("session.list")["sessions"] if each["entries"])
    assert "an index on [erased]" in second.said(session["id"])[1]

    first.recall(*asking, "--undo")
    meet(first, second)
    assert not second.files_holding(asked) and not lasting_space.holds(asked)
