"""Cues in the real harnesses, judged by the requests that the model receives."""

import shlex

from tests.harnesses.dialects import Call
from tests.harnesses.model import Hang
from tests.support.daemon import eventually

TASK = "Count the herons."


def test_a_subagent_is_sent_the_rules(wired, harness):
    wired.ask("memory.add", content="Herons are counted twice", kind="rule", scope="project")
    wired.ask("memory.add", content="The pond is closed", kind="pin", scope="project")
    hang = Hang()
    steps = {
        "pi": [harness.shell(f"pi --print --no-session {shlex.quote(TASK)} < /dev/null")],
        "claude-code": [
            Call("Agent", {"description": "Count", "prompt": TASK, "run_in_background": False})
        ],
        # Parent and subagent go on at once, so both are kept waiting.
        "codex": [Call("spawn_agent", {"message": TASK}, namespace="multi_agent_v1"), Hang()],
    }
    run = harness.start("Delegate it.", *steps[harness.name], hang)
    run.reach(hang)
    (request,) = (each for each in run.script.requests if "Delegate it." not in each)
    run.kill()
    assert TASK in request
    assert request.text.count("Herons are counted twice") == 1
    assert "The pond is closed" in request


def test_a_failure_is_sent_with_what_mended_it_in_another_harness(wired, harness):
    check = "test -e ready || { echo 'error: the tariff table is missing' >&2; exit 3; }"
    (wired.project / "check.sh").write_text(check)
    (wired.project / "seed.sh").write_text("touch ready")
    commands = ("sh check.sh", "sh seed.sh", "sh check.sh")
    other = wired.after(harness)
    other.run("Get the check to pass.", *map(other.shell, commands))
    eventually(lambda: not wired.ask("agent.list")["agents"])
    wired.daemon.settle()

    (wired.project / "ready").unlink()
    _, failed, again = harness.run("Look around.", *[harness.shell("sh check.sh")] * 2).requests
    assert "It passed after `sh seed.sh`." in failed
    assert again.text.count("It passed after") == 1


def test_a_file_is_sent_with_its_note_and_its_claim_before_it_is_edited(wired, harness):
    decision = "Totals in cart.py stay in pence because floats lost a penny on refunds."
    cart, other = wired.project / "cart.py", wired.after(harness)
    other.run("Add up the cart.", other.write(cart, "PENCE = 100\n"), decision)
    eventually(lambda: not wired.ask("agent.list")["agents"])
    wired.daemon.settle()
    owner = wired.daemon.connect()
    owner(
        "session.open", session=f"owner-{harness.name}", harness=other.name, cwd=str(wired.project)
    )
    owner("claim.acquire", session=f"owner-{harness.name}", file="cart.py")

    reads = {
        "pi": Call("read", {"path": "cart.py"}),
        "claude-code": Call("Read", {"file_path": str(cart)}),
        "codex": harness.shell("cat cart.py"),
    }
    steps, switch = [reads[harness.name]] * 2, {"RECALLD_AGENTS_FILES": "true"}
    before, _, after = harness.run("Look around.", *steps, environment=switch).requests
    owner.close()
    for words in (decision, "Ask the user before you change it"):
        assert words not in before
        assert after.text.count(words) == 1
