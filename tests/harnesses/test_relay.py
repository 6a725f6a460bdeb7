"""One task, handed through all seven real harnesses that CI runs."""

import pytest

from tests.harnesses.model import Hang
from tests.support.daemon import eventually

ORDER = ("claude-code", "gemini", "codex", "opencode", "pi", "copilot", "qwen")
GOAL, CONSTRAINT = "Port the tariff table to the new schema.", "Never touch vendor/."
RULE = "Prices are in pence."


@pytest.mark.timeout(600)
def test_a_task_is_handed_through_seven_harnesses(rig):
    for name in set(ORDER) - rig.harnesses.keys():
        rig.add(name)
    rig.set_up().ask("memory.add", content=RULE, kind="rule", scope="project")

    for step, name in enumerate(ORDER):
        harness, hang = rig.harnesses[name], Hang()
        prompt = "Go on with the task." if step else f"{GOAL} {CONSTRAINT}"
        edit = harness.write(rig.project / f"step{step}.py", "pass\n")
        test = harness.shell(rig.failing_test(f"test_step{step}"))
        run = harness.start(prompt, edit, test, hang).reach(hang)
        eventually(lambda step=step: rig.said(f"test_step{step}", role="tool"))
        run.kill()
        eventually(lambda: not rig.ask("agent.list")["agents"] and rig.daemon.settle())

        told = run.requests[0].text
        assert told.count(RULE) == 1, name
        if step:
            files = ", ".join(f"step{earlier}.py" for earlier in reversed(range(step)))
            assert f"| {ORDER[step - 1]} | session" in told, name
            assert told.count(f"Goal: {GOAL}") == 1, name
            assert f"constraints: {CONSTRAINT}" in told, name
            assert f"Files edited: {files}\n" in told, name
            assert f"FAILED test_step{step - 1}" in told, name

    # What each was told has not been recorded again.
    assert [hit["harness"] for hit in rig.said(GOAL)] == [ORDER[0]]
    assert not rig.said(RULE)
