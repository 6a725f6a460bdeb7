"""What one real agent learns, the others are given."""

import json

from tests.harnesses.dialects import Call
from tests.harnesses.model import Hang
from tests.support.daemon import eventually

# What is said in each harness, and a question about it.
TOPICS = {
    "pi": ("The pallet scanner needs firmware 4.2.", "Which firmware for the pallet scanner?"),
    "claude-code": ("Invoice totals round half to even.", "How do invoice totals round?"),
    "codex": ("The staging cache listens on port 7421.", "Which port is the staging cache on?"),
}


def test_what_is_said_in_each_harness_reaches_the_prompt_of_the_others(wired):
    rule = "Never push on Fridays."
    wired.ask("memory.add", content=rule, kind="rule", scope="project")
    for name, (statement, _) in TOPICS.items():
        wired.harnesses[name].run(statement, "Noted.")
    # A harness may not wait for its last hook.
    eventually(lambda: not wired.ask("agent.list")["agents"] and wired.daemon.settle())

    for name, harness in wired.harnesses.items():
        for statement, question in (TOPICS[other] for other in TOPICS if other != name):
            (request,) = harness.run(question).requests
            assert request.text.count(statement) == 1
            assert request.text.count(rule) == 1
            assert sum(said in request for said, _ in TOPICS.values()) == 1

    # What was recalled has not been recorded again.
    wired.daemon.settle()
    for statement, _ in TOPICS.values():
        assert len(wired.said(statement)) == 1
    assert not wired.said(rule)

    assert [path.name for path in wired.project.iterdir()] == [".git"]
    checks = json.loads(wired.daemon.recall("doctor", "--json").stdout)["checks"]
    assert [each for each in checks if each["state"] != "ok"] == []
    assert {f"{name} capture" for name in TOPICS} <= {each["check"] for each in checks}


def test_a_memory_saved_by_a_tool_in_one_harness_is_found_by_the_next(wired):
    for name, harness in wired.harnesses.items():
        statement, question = TOPICS[name]
        run = harness.run("Save that.", harness.tool("recall_remember", content=statement))
        (memory,) = wired.ask("memory.search", query=statement)["hits"]
        assert memory["id"] in run.requests[-1]

        other = wired.after(harness)
        before, after = other.run("Look.", other.tool("recall_search", query=question)).requests
        assert statement not in before
        assert statement in after
        assert memory["id"] in after


def test_agents_in_parallel_worktrees_keep_their_tasks_apart(wired):
    tasks = {
        "pi": ("Rewrite the tariff parser.", "tariff.py"),
        "claude-code": ("Speed up the ledger export.", "ledger.py"),
        "codex": ("Translate the onboarding emails.", "emails.py"),
    }
    trees = {name: wired.worktree(f"work-{name}") for name in tasks}
    runs, hangs = {}, {name: Hang() for name in tasks}
    for name, (task, file) in tasks.items():
        harness = wired.harnesses[name]
        edit = harness.write(trees[name] / file, "pass\n")
        runs[name] = harness.start(task, edit, hangs[name], cwd=trees[name]).reach(hangs[name])

    agents = wired.ask("agent.list")["agents"]
    assert {(each["harness"], each["branch"]) for each in agents} == {
        (name, f"work-{name}") for name in tasks
    }
    assert "work-pi" in runs["codex"].requests[0]
    assert "work-claude-code" in runs["codex"].requests[0]
    # Work that is live is not handed off, even in its own worktree.
    assert "tariff" not in wired.claude.run("Hello.", cwd=trees["pi"]).requests[0]

    for run in runs.values():
        run.kill()
    eventually(lambda: not wired.ask("agent.list")["agents"] and wired.daemon.settle())
    for name, run in runs.items():
        successor = wired.after(wired.harnesses[name]).run("Go on.", cwd=trees[name])
        for request in (run.requests[-1], successor.requests[0]):
            told = {other: [each in request for each in task] for other, task in tasks.items()}
            assert told == {other: [other == name] * 2 for other in tasks}


def test_an_agent_is_warned_before_it_edits_a_claimed_file(wired, harness):
    holder, hang = wired.after(harness), Hang()
    claim = holder.tool("recall_claim", action="claim", file="tariff.py")
    holding = holder.start("Take the file.", claim, hang).reach(hang)

    tree = wired.worktree("other")
    edits = [harness.write(tree / name, "pass\n") for name in ("free.py", "tariff.py")]
    warning = "Another agent has claimed"
    run = harness.run("Edit both.", *edits, cwd=tree)
    assert [warning in request for request in run.requests] == [False, False, True]

    hang.released.set()
    holding.finish()
    eventually(lambda: not wired.ask("agent.list")["agents"])


def test_codex_models_that_call_tools_from_scripts_are_served_alike(wired):
    patch = wired.codex.write("tariff.py", "pass\n").arguments
    script = f"""
        await tools.mcp__recalld__recall_remember({{content: "Tariffs change at midnight."}});
        await tools.apply_patch({json.dumps(patch)});
        await tools.exec_command({{cmd: "{wired.failing_test("test_night_rate")}", login: false}});
    """
    hang, model = Hang(), ["--model", "gpt-6-sol"]
    run = wired.codex.start("Add a night rate.", Call("exec", script), hang, flags=model)
    run.reach(hang)
    eventually(lambda: wired.said("FAILED", role="tool"))
    run.kill()
    assert wired.ask("memory.search", query="midnight")["hits"]
    brief = eventually(lambda: wired.ask("agent.handoff")["text"])
    assert "edited: tariff.py" in brief
    assert "failed: `make test` → FAILED test_night_rate" in brief


def test_a_subagent_of_claude_code_is_recorded_without_ending_its_parent(wired):
    task = {"description": "Count", "prompt": "Count the herons.", "run_in_background": False}
    hang = Hang()
    run = wired.claude.start("Delegate.", Call("Agent", task), "There are four herons.", hang)
    run.reach(hang)
    eventually(lambda: len({hit["session"] for hit in wired.said("four herons")}) == 2)
    assert len(wired.ask("agent.list")["agents"]) == 1
    hang.released.set()
    run.finish()
