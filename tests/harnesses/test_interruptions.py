"""Real agents that are killed, compacted, or left without a daemon."""

import os
import re
import signal
import uuid

from tests.harnesses.model import Hang, Reply
from tests.support.daemon import eventually

UNAVAILABLE = re.compile(r"[Mm]emory (\(recalld\) )?is unavailable")
RULE = "Never push on Fridays."


def test_a_killed_agent_is_flushed_and_its_work_handed_off(wired, harness):
    task, hang = "Add a night rate to the tariff.", Hang()
    run = harness.start(
        task,
        harness.write(wired.project / "tariff.py", "NIGHT = 0\n"),
        harness.shell(wired.failing_test("test_night_rate")),
        hang,
    ).reach(hang)
    # A harness may write its transcript a moment after it has asked the model.
    eventually(lambda: wired.said("FAILED", role="tool"))
    assert wired.ask("session.list", pending=True)["sessions"]
    run.kill()

    eventually(lambda: not wired.ask("session.list", pending=True)["sessions"])
    assert not wired.ask("agent.list")["agents"]
    (request,) = wired.after(harness).run("Hello.").requests
    for fact in (task, "tariff.py", "test_night_rate"):
        assert fact in request


def test_a_stopped_daemon_blocks_nobody_and_catches_up(rig):
    wired, daemon = rig.set_up(), rig.daemon
    rig.patience = {"RECALLD_HOOK_DEADLINE_MS": "400", "RECALLD_PI_TIMEOUT_MS": "200"}
    daemon("memory.add", content=RULE, kind="rule")
    eventually(lambda: RULE in (daemon.home / "MEMORY.md").read_text())
    prompts = []

    def work(state, **options):
        for name, harness in wired.harnesses.items():
            prompts.append(f"Work in {name} while it is {state}.")
            run = harness.run(prompts[-1], "Worked.", **options)
            assert "Worked." in run.output
            assert UNAVAILABLE.search(run.requests[0].text)
            assert RULE in run.requests[0]

    pid = daemon("status")["pid"]
    os.kill(pid, signal.SIGSTOP)
    work("frozen")
    os.kill(pid, signal.SIGCONT)
    daemon.recall("stop")
    work("gone", environment={"RECALLD_AUTOSTART": "off"})

    daemon.start()
    eventually(lambda: all(wired.said(prompt) for prompt in prompts))
    assert [len(wired.said(prompt)) for prompt in prompts] == [1] * 6


def test_a_session_starts_the_daemon_that_it_needs(rig):
    rig.set_up("claude-code", "codex")
    for harness in (rig.claude, rig.codex):
        rig.daemon.recall("stop")
        (request,) = harness.run(f"The kiln fires for {harness.program}.").requests
        assert not UNAVAILABLE.search(request.text)
    eventually(lambda: len(rig.said("kiln fires")) == 2)


def compact_pi(pi, prompt, steps):
    rpc = pi.rpc()
    rpc.prompt(prompt, *steps)
    rpc.prompt("Wait a moment. " * 20, "Waiting. " * 40)
    rpc.script.steps.extend(["A poor summary."] * 2)
    rpc.command("compact")
    return rpc.prompt("Go on.")[0]


def compact_claude(claude, prompt, steps):
    session = str(uuid.uuid4())
    claude.run(prompt, *steps, flags=["--session-id", session])
    claude.run("Wait a moment.", flags=["--resume", session])
    claude.run("/compact", "A poor summary.", flags=["--resume", session])
    return claude.run("Go on.", flags=["--resume", session]).requests[0]


def compact_codex(codex, prompt, steps):
    full = Reply(codex.shell("true"), input_tokens=900_000)
    return codex.run(prompt, *steps[:-1], full, "A poor summary.").requests[-1]


def test_after_a_compaction_the_model_has_the_brief_and_the_rules(wired, harness):
    wired.ask("memory.add", content=RULE, kind="rule", scope="project")
    (wired.project / "Makefile").write_text('check:\n\ttest "$(DB)" = lite\n')
    steps = [
        harness.shell("make check"),
        harness.write(wired.project / "tariff.py", "NIGHT = 0\n"),
        harness.shell("make check DB=lite"),
        "So far, so good.",
    ]
    compact = {"pi": compact_pi, "claude-code": compact_claude, "codex": compact_codex}
    request = compact[harness.name](harness, "Add a night rate. Leave vendor/ alone.", steps)

    assert "A poor summary." in request
    assert RULE in request
    brief = request.text.split("before its compaction")[1].split("</recalld-memory>")[0]
    assert "Goal: Add a night rate." in brief
    assert "constraints: Leave vendor/ alone." in brief
    assert "edited: tariff.py" in brief
    failed, passed = brief.split("that failed:")[1].split("that passed:")
    assert "`make check`" in failed
    assert "`make check DB=lite`" in passed
