"""The real OpenCode. It is slow to start, so each run shows much."""

import pytest

from tests.harnesses.dialects import Call
from tests.harnesses.drivers.opencode import MODEL
from tests.harnesses.model import Hang
from tests.harnesses.rig import Rig
from tests.support.daemon import Daemon, eventually
from tests.support.transcripts import read, said

RULE = "Never push on Fridays."


@pytest.fixture(scope="module")
def machine():
    with Daemon() as daemon, Rig(daemon) as rig:
        rig.add("opencode")
        rig.set_up("opencode", "pi")
        daemon("memory.add", content=RULE, kind="rule")
        yield rig
        assert "a request failed" not in (daemon.home / "daemon.log").read_text()


@pytest.fixture
def rig(machine):
    machine.new_project()
    return machine


def all_ended(rig):
    eventually(lambda: not rig.ask("agent.list")["agents"] and rig.daemon.settle())


def test_a_run_is_told_everything_and_is_recorded_while_it_works(rig):
    pi, opencode, cart = rig.pi, rig.harnesses["opencode"], rig.project / "cart.py"
    check = "test -e ready || { echo 'error: the tariff table is missing' >&2; exit 3; }"
    (rig.project / "check.sh").write_text(check)
    (rig.project / "seed.sh").write_text("touch ready")
    decision = "Totals in cart.py stay in pence because floats lost a penny on refunds."
    mending = map(pi.shell, ("sh check.sh", "sh seed.sh", "sh check.sh"))
    pi.run("Add up the cart.", *mending, pi.write(cart, "PENCE = 100\n"), decision)
    (rig.project / "ready").unlink()
    hang = Hang()
    edit = pi.write(rig.project / "emails.py", "pass\n")
    pi.start("Translate the onboarding emails.", edit, hang).reach(hang).kill()
    all_ended(rig)
    fact = "The staging cache listens on port 7421."
    rig.ask("memory.add", content=fact, scope="project")
    owner = rig.daemon.connect()
    owner("session.open", session="owner", harness="codex", cwd=str(rig.project))
    owner("claim.acquire", session="owner", file="tariff.py")

    question, hang = 'Which port is the "staging" cache on?', Hang()
    task = {"description": "Count", "prompt": "Count the herons.", "subagent_type": "general"}
    steps = (
        opencode.shell("sh check.sh"),
        Call("read", {"filePath": str(cart)}),
        opencode.write(rig.project / "tariff.py", "pass\n"),
        opencode.tool("recall_claim", action="claim", file="ledger.py"),
        opencode.shell(rig.failing_test("in $$OPENCODE_SESSION_ID")),
        Call("task", task),
        "There are four herons.",
    )
    run = opencode.start(question, *steps, hang, environment={"RECALLD_AGENTS_FILES": "true"})
    first, failed, was_read, edited, _, echoed, delegated, last = run.reach(hang).requests
    for words in (RULE, fact, "edited: emails.py"):
        assert (first.text.count(words), last.text.count(words)) == (1, 1)
    for words, before, after in (
        ("It passed after `sh seed.sh`.", first, failed),
        (decision, failed, was_read),
        ("Another agent has claimed", was_read, edited),
    ):
        assert (words in before, last.text.count(words), words in after) == (False, 1, True)
    assert (RULE in delegated, fact in delegated) == (True, False)

    # The subagent's answer is in its own session, and in its parent's as the task's result.
    eventually(lambda: len({hit["session"] for hit in rig.said("four herons")}) == 2)
    (agent,) = (each for each in rig.ask("agent.list")["agents"] if each["harness"] == "opencode")
    assert [claim["subject"] for claim in agent["claims"]] == ["ledger.py"]
    assert f"FAILED in {agent['session']}" in echoed
    assert said(rig.daemon, agent["session"], "user") == [question]
    recorded = "\n".join(said(rig.daemon, agent["session"]))
    assert not any(words in recorded for words in (RULE, fact, decision, "It passed", "claimed"))

    run.kill()
    owner.close()
    all_ended(rig)
    successor = pi.run("Go on.").requests[0]
    assert "edited: tariff.py" in successor
    assert "failed: `make test`" in successor
    checks = {
        each["check"]: each["state"] for each in rig.daemon.json("doctor", check=False)["checks"]
    }
    assert (checks["opencode"], checks["opencode capture"]) == ("ok", "ok")


def test_a_revert_a_compaction_a_fork_and_a_private_client(rig):
    server, daemon = rig.harnesses["opencode"].server(), rig.daemon
    session = server.post("/session")["id"]

    def active(id=session):
        return said(daemon, id, active_only=True)

    server.prompt(session, "Price the kettle.", "It costs 30.")
    wrong = server.prompt(session, "Price the toaster.", "It costs 40.")
    eventually(lambda: len(active()) == 4)
    server.post(f"/session/{session}/revert", messageID=wrong)
    eventually(lambda: len(active()) == 2)
    server.prompt(session, "Price the teapot.", "It costs 12.")
    kept = ["Price the kettle.", "It costs 30.", "Price the teapot.", "It costs 12."]
    eventually(lambda: active() == kept)
    assert "Price the toaster." in said(daemon, session)

    server.post(f"/session/{session}/summarize", **MODEL)
    eventually(lambda: read(daemon, session)[1][-1]["type"] == "summary")
    server.prompt(session, "Price the mugs.")
    assert server.requests[-1].text.count(RULE) == 1
    assert "Price the teapot." in server.requests[-1].text.rpartition("</recalld-memory>")[0]

    eventually(lambda: active()[-1] == "Done.")
    before = daemon("status")["entries"]
    fork = server.post(f"/session/{session}/fork")["id"]
    server.prompt(fork, "Price the spoons.")
    assert server.requests[-1].text.count(RULE) == 1
    eventually(lambda: active(fork) == [*active(), "Price the spoons.", "Done."])
    assert daemon("status")["entries"] == before + 2
    assert [each["session"] for each in rig.ask("agent.list")["agents"]] == [fork]

    private = {"flags": ("--attach", server.url), "environment": {"RECALLD_RETAIN": "off"}}
    rig.harnesses["opencode"].run("Price the kingfisher.", **private)
    assert "kingfisher" in server.requests[-1]
    server.post("/instance/dispose")
    all_ended(rig)
    assert daemon.files_holding("kingfisher") == []
    server.kill()


def test_it_works_on_without_the_daemon_and_removal_is_exact(rig):
    opencode = rig.harnesses["opencode"]
    rig.daemon.recall("stop")
    (request,) = opencode.run("Name the otters.", environment={"RECALLD_AUTOSTART": "off"}).requests
    assert RULE in request
    assert "unavailable" in request
    assert eventually(lambda: rig.daemon.json("search", "otters")["hits"])

    rig.daemon.recall("setup", "opencode", "--remove", "--yes")
    assert not (opencode.folder / "plugins").exists()
    assert "recall" not in (opencode.folder / "opencode.json").read_text().replace("recalld-", "")
