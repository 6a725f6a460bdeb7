"""The real Cline, judged by the requests that its model receives."""

import os
import signal
import socket

import pytest

from recalld_protocol import processes
from tests.harnesses.dialects import Call
from tests.harnesses.model import Hang
from tests.harnesses.processes import Run
from tests.harnesses.served import RULE, Served
from tests.support.daemon import eventually
from tests.support.transcripts import read

pytestmark = pytest.mark.outside_ci


def test_cline_gets_all_that_claude_code_gets(rig):
    served = Served(rig, "cline")
    cline = served.harness
    run = cline.run(
        served.question,
        cline.shell("sh check.sh"),
        Call("read_files", {"files": [{"path": str(served.claimed)}]}),
        cline.write(served.also_claimed, "pass\n"),
        cline.tool("recall_remember", content=served.to_save),
        served.look_from_shell(),
        cline.answer("The firmware is in place."),
    )
    served.check_requests(run.requests)
    served.check_shell(run.requests[-1], served.check_record("The firmware is in place."))
    served.check_removal()


@pytest.fixture
def hub(rig):
    """The variables for a hub of this test's own, which outlives the terminal that starts it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    yield {"CLINE_HUB_PORT": port}
    for process in processes.named("cline"):
        if processes.variables(process, ("HOME",)) == {"HOME": str(rig.home)}:
            os.kill(process[0], signal.SIGKILL)


def test_in_the_hub_each_terminal_keeps_its_own_retention_and_project(rig, hub):
    cline = rig.add("cline")
    rig.set_up("cline").ask("memory.add", content=RULE, kind="rule", scope="global")
    cline.launch(Run, ["hub", "start"], environment=hub).finish()
    hang, off = Hang(), {**hub, "RECALLD_RETAIN": "off"}
    private = cline.start("Plan the surprise.", hang, flags=["--act"], environment=off).reach(hang)
    assert RULE in private.requests[0]
    assert "Tell the user once" not in private.requests[0]
    hang.released.set()
    private.finish()

    rig.new_project()
    task = {"systemPrompt": "You count.", "task": "Count the herons."}
    saving = cline.tool("recall_remember", content="Herons are grey.")
    steps = (Call("spawn_agent", task), "There are four herons.", saving, "The pond is counted.")
    run = cline.run("Delegate it.", *steps, flags=["--act", "--auto-approve=true"], environment=hub)
    assert [request.text.count(RULE) for request in run.requests] == [1] * 4
    assert rig.ask("memory.search", query="grey")["hits"]
    assert "mcp" not in {each["harness"] for each in rig.daemon("session.list")["sessions"]}
    assert "recalldSession" not in run.requests[-1]
    (parent,) = eventually(lambda: rig.said("pond is counted"))
    (child,) = eventually(lambda: rig.said("four herons", role="assistant"))
    assert read(rig.daemon, child["session"])[0]["parent"] == parent["session"]
    eventually(lambda: not rig.ask("agent.list")["agents"] and rig.daemon.settle())
    assert "run.start" in (cline.folder / "data/logs/hub-daemon.log").read_text()
    assert not rig.daemon.files_holding("Plan the surprise")
