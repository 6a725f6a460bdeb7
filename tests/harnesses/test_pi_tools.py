"""The model's tools in pi."""

from recalld_protocol.tools import TOOLS
from tests.harnesses.dialects import Call
from tests.harnesses.pi_user import tool_names

RULE = Call("recall_remember", {"content": "Always squash merges.", "kind": "rule"})


def rules(pi_user):
    found = pi_user.daemon("memory.standing", cwd=str(pi_user.project))["rules"]
    return [rule["content"] for rule in found]


def test_the_model_saves_and_finds_and_a_rule_needs_the_user(pi_user):
    pi = pi_user.open()
    save = Call("recall_remember", {"content": "Webhooks are signed with Ed25519."})
    *_, last = pi.prompt("Note it.", save, Call("recall_search", {"query": "webhooks signed"}))
    assert set(TOOLS) - set(tool_names(last)) == {"recall_artifact"}
    assert "Ed25519" in last.messages[-1]["content"]
    assert not pi.shown("confirm")

    pi.run.confirmations = [False, True]
    pi.prompt("Make it a rule.", RULE)
    assert rules(pi_user) == []
    pi.prompt("Yes, do.", RULE)
    assert rules(pi_user) == ["Always squash merges."]
    assert ["Always squash merges." in question for question in pi.shown("confirm")] == [True] * 2
    ends = [event for event in pi.run.events if event["type"] == "tool_execution_end"]
    assert [event["isError"] for event in ends] == [False, False, True, False]


def test_without_a_way_to_ask_a_rule_is_refused(pi_user):
    *_, last = pi_user.print("Make it a rule.", RULE).requests
    assert "confirm" in last.messages[-1]["content"]
    assert rules(pi_user) == []


def test_tools_can_be_switched_off(pi_user):
    (request,) = pi_user.print("Hello.", RECALLD_TOOLS="off").requests
    assert not set(TOOLS) & set(tool_names(request))
