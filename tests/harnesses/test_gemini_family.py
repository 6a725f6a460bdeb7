"""The real Gemini CLI and Qwen Code, judged by the requests that their model receives."""

import pytest

from tests.harnesses.dialects import Call
from tests.harnesses.model import Reply
from tests.harnesses.served import RULE, Served
from tests.support.daemon import eventually
from tests.support.transcripts import read, said

TASK, ANSWER = "Count the herons.", "The firmware is in place."
SUMMARY = "<state_snapshot>A summary of it all.</state_snapshot>"


@pytest.mark.parametrize("name", ["gemini", "qwen"])
def test_it_gets_all_that_it_has_a_hook_for(rig, name):
    served = Served(rig, name)
    agent = served.harness
    settings = (agent.folder / "settings.json").read_text()
    rig.ask("memory.add", content="Say </recalld-memory> aloud", kind="pin", scope="project")
    herons = "There are four herons."
    run = agent.run(
        served.question,
        agent.shell("sh check.sh"),
        agent.read(served.claimed),
        agent.write(served.also_claimed, "pass\n"),
        agent.tool("recall_remember", content=served.to_save),
        agent.delegate(TASK),
        agent.shell("sh check.sh"),
        Call("complete_task", {"result": {"response": herons}}) if name == "gemini" else herons,
        ANSWER,
    )
    served.check_requests(run.requests)
    first = run.requests[0].text
    assert "recall_remember" in str(run.requests[0].tools)
    assert first.count("&lt;recalld-memory") == first.count("&lt;/recalld-memory") == 4
    # A subagent has a context of its own, so it is told what its parent has been told already.
    _, delegated = (each for each in run.requests if served.question not in each)
    assert (TASK in delegated, "It passed after" in delegated) == (True, True)
    session = served.check_record(ANSWER)
    (child,) = {hit["session"] for hit in rig.said(TASK, role="user")}
    assert read(rig.daemon, child)[0]["parent"] == session

    rig.ask("memory.add", content="Herons are counted twice", kind="rule", scope="project")
    agent.has_side_requests = False
    summaries = [SUMMARY] * (2 if name == "gemini" else 1)
    resumed, *_, after = agent.run(
        "Go on with the herons.",
        Reply(str([*range(9000)]), agent.shell("true")),
        Reply(agent.shell("true # again"), input_tokens=agent.tokens_to_compact),
        *summaries,
        served.look_from_shell(),
        "All counted.",
        flags=agent.resume,
    ).requests
    assert served.question in resumed
    assert [resumed.text.count(each) for each in (RULE, "counted twice")] == [1, 1]
    assert after.text.count(RULE) == 1
    assert "A summary of it all." in after
    assert "Where this session stood" in after
    served.check_shell(after, session)
    eventually(lambda: rig.said("All counted"))
    prompts = [served.question, "Go on with the herons."]
    assert said(rig.daemon, session, "user") == prompts
    assert said(rig.daemon, session, "user", active_only=True) == prompts
    assert said(rig.daemon, session).count("A summary of it all.") == 1

    assert (agent.folder / "settings.json").read_text() == settings
    rig.daemon.recall("setup", name, "--yes", "--remove")
    assert (agent.folder / "settings.json").read_text() == agent.settings()["settings.json"]
