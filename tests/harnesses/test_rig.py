"""The scripted model can drive each real program."""

import pytest

from tests.harnesses.model import Hang, Reply


@pytest.mark.parametrize("name", ["pi", "claude-code", "codex"])
def test_a_harness_runs_the_scripted_tools(rig, name):
    harness = rig.harnesses[name]
    note = rig.project / "note.txt"
    run = harness.run(
        "Write the note.",
        Reply("Writing it.", harness.write(note, "heron\n")),
        harness.shell("tr a-z A-Z < note.txt"),
        "All written.",
    )
    assert "Write the note." in run.requests[0]
    assert ["HERON" in request for request in run.requests] == [False, False, True]
    assert "All written." in run.output


def test_pi_compacts_when_the_model_reports_a_full_context(rig):
    pi = rig.pi.rpc()
    pi.prompt("Count the herons. " * 30, "Four. " * 60)
    pi.prompt("Count the otters. " * 30, Reply("Two. " * 60, input_tokens=125_000), "A summary.")
    (request,) = pi.prompt("Go on.")
    assert "A summary." in request
    assert "herons" not in request
    pi.finish()


def test_a_hang_holds_the_harness_until_it_is_released(rig):
    hang = Hang()
    run = rig.pi.start("Wait.", hang, "Waited.").reach(hang)
    assert run.process.poll() is None
    hang.released.set()
    assert "Waited." in run.finish().output
