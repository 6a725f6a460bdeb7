"""The real Copilot CLI, judged by the requests that its model receives."""

from tests.harnesses.dialects import Call
from tests.harnesses.model import Reply
from tests.harnesses.served import RULE, Served
from tests.support.transcripts import done, read, said

TASK = "Count the herons."


def test_copilot_gets_all_that_claude_code_gets(rig):
    served = Served(rig, "copilot")
    copilot = served.harness
    task = {"description": "Count", "name": "count", "agent_type": "explore", "mode": "sync"}
    run = copilot.run(
        served.question,
        copilot.shell("sh check.sh"),
        Call("view", {"path": str(served.claimed)}),
        copilot.write(served.also_claimed, "pass\n"),
        copilot.tool("recall_remember", content=served.to_save),
        Call("task", {**task, "prompt": TASK}),
        "There are four herons.",
        "The firmware is in place.",
    )
    served.check_requests(run.requests)
    (delegated,) = (each for each in run.requests if served.question not in each)
    assert (TASK in delegated, delegated.text.count(RULE)) == (True, 1)
    session = served.check_record("The firmware is in place.")
    (child,) = {hit["session"] for hit in rig.said("four herons")} - {session}
    assert read(rig.daemon, child)[0]["parent"] == session
    assert said(rig.daemon, child) == [TASK, "There are four herons."]

    # A resume drops what the start was given, and so does a compaction.
    slow = {"command": "sleep 1; exit 4", "description": "Wait", "mode": "async"}
    # It compacts in the background.
    wait = "until grep -q 'compaction_complet[e]' ~/.copilot/*/*/events.jsonl; do sleep 0.1; done"
    resumed, *_, last = copilot.run(
        "Now the slow check.",
        Call("bash", slow),
        Call("read_bash", {"shellId": "0", "delay": 60}),
        Reply("pad " * 110_000, copilot.shell("true"), input_tokens=125_000),
        copilot.shell(wait),
        copilot.shell("true"),
        flags=["--continue"],
    ).requests
    assert resumed.text.count(RULE) == 1
    assert served.to_save not in last
    assert (RULE in last, "Where this session stood" in last) == (True, True)
    rig.daemon.settle()
    ran = {
        each.command: each.failed for each in done(rig.daemon, session) if hasattr(each, "failed")
    }
    assert ran == {"sh check.sh": True, slow["command"]: True, "true": False, wait: False}
    served.check_removal()
