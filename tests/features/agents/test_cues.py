"""What an agent is told at a subagent's start and after its tool calls, through real hooks."""

import pytest

from tests.support.hooks import ask, hook, start
from tests.support.samples import repository
from tests.support.transcripts import ClaudeCode, Codex


@pytest.fixture
def shop(shared, tmp_path):
    shared.configure("")
    return repository(tmp_path / "shop")


@pytest.fixture(params=[ClaudeCode, Codex])
def agent(request, shared, shop):
    agent = request.param(shared.user_home, shop)
    start(shared, agent)
    return agent


def given(daemon, agent):
    listed = daemon("recall.injections", session=agent.session)["injections"]
    return [(each["occasion"], each.get("subagent")) for each in listed]


def remember(daemon, shop, kind, content):
    return daemon("memory.add", content=content, kind=kind, scope="project", cwd=str(shop))


def test_a_subagent_gets_the_rules_and_pins_and_its_parent_still_hears_of_them(shared, shop, agent):
    assert hook(shared, agent, "SubagentStart", agent_id="early").raw == ""
    remember(shared, shop, "rule", "Prices are in pence")
    remember(shared, shop, "pin", "The ledger is frozen")
    told = hook(shared, agent, "SubagentStart", agent_id="a1").context
    assert told.splitlines()[1:-1] == [
        "The user's standing rules:",
        "- Prices are in pence",
        "Pinned by the user:",
        "- The ledger is frozen",
    ]
    assert hook(shared, agent, "UserPromptSubmit", agent_id="a1", prompt="Count pence").raw == ""
    assert "Prices are in pence" in ask(shared, agent, "Go on").context
    assert given(shared, agent) == [("start", None), ("subagent", "a1"), ("rules", None)]
    assert "to the subagent a1" in shared.recall("injected", agent.session).stdout

    shared.configure("[agents]\nsubagents = false")
    assert hook(shared, agent, "SubagentStart", agent_id="a2").raw == ""
