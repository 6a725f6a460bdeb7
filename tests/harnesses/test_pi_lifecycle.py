"""What pi's sessions leave in the store, and when it is flushed."""

import pytest

from tests.support.daemon import eventually

# pi's RPC mode has no commands of its own for these.
NAVIGATION = """
export default function (pi) {
  pi.registerCommand("go", { handler: async (id, ctx) => void (await ctx.navigateTree(id)) });
  pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
}
"""


@pytest.fixture
def pi(pi_user):
    (extension := pi_user.project / "navigation.js").write_text(NAVIGATION)
    return pi_user.open("--extension", extension)


def prompts(pi):
    return [message["entryId"] for message in pi.command("get_fork_messages")["messages"]]


def test_each_event_flushes_only_if_it_is_configured_to(pi_user, pi):
    events = {
        "switch": lambda: pi.command("new_session"),
        "fork": lambda: pi.command("fork", entryId=prompts(pi)[-1]),
        "reload": lambda: pi.slash("/again"),
        "compact": pi.compact,
        "tree": lambda: pi.slash(f"/go {prompts(pi)[-1]}"),
    }

    def pending_after(act, triggers):
        pi_user.daemon.configure(f"[flush]\npending_on = []\nsession_on = {triggers}\n")
        pi.prompt("Say something.")
        session = pi.id
        act()
        pi_user.daemon("capture.status")
        pi_user.daemon.settle()
        return pi_user.sessions()[session]["pending"]

    for event, act in events.items():
        assert pending_after(act, [each for each in (*events, "quit", "lost") if each != event])
        assert not pending_after(act, [event]), event
    assert [id for id, each in pi_user.sessions().items() if each["held"]] == [pi.id]
    assert not pending_after(pi.quit, ["quit"])


def test_a_tree_move_changes_the_active_branch(pi_user, pi):
    pi.prompt("First.", "One.")
    pi.prompt("Second.", "Two.")
    pi.slash(f"/go {prompts(pi)[-1]}")
    active = pi_user.daemon("session.read", session=pi.id, active_only=True)["entries"]
    assert [entry["blocks"][0]["text"] for entry in active] == ["First.", "One."]
    assert pi.quit().strip() == ""


def test_a_reload_keeps_the_claims_and_the_cache(pi_user, pi):
    pi_user.remember("The staging database listens on port 6543.")
    (before,) = pi.prompt("Which port does the staging database listen on?")
    pi_user.daemon("claim.acquire", session=pi.id, task="ports")
    pi.slash("/again")
    (after,) = pi.prompt("Thanks.")
    assert after.messages[: len(before.messages)] == before.messages
    assert after.tools == before.tools
    (agent,) = pi_user.daemon("agent.list", cwd=str(pi_user.project))["agents"]
    assert [claim["subject"] for claim in agent["claims"]] == ["ports"]


@pytest.mark.parametrize("stop", ["stop", "kill"])
def test_claims_outlast_a_restart_of_the_daemon_and_end_with_pi(pi_user, stop):
    # A report at the turn's end may meet the stop, and would start a daemon before this test does.
    pi = pi_user.open(RECALLD_AUTOSTART="off")
    daemon, claim = pi_user.daemon, {"session": f"rival of {pi.id}", "task": "ports"}
    take = pi_user.rig.pi.tool("recall_claim", action="claim", task="ports")
    assert "Claimed" in pi.prompt("Take the ports.", take, "Taken.")[-1]
    getattr(daemon, stop)()
    rival = daemon.start().connect()
    rival("session.open", session=claim["session"], cwd=str(pi_user.project))
    # pi is idle, and need not have connected again.
    assert rival.refusal("claim.acquire", **claim).kind == "lease_held"
    pi.prompt("Carry on.")
    assert rival.refusal("claim.acquire", **claim).kind == "lease_held"
    pi.quit()
    assert rival("claim.acquire", **claim)["token"]
    rival("session.event", session=claim["session"], event="quit")


def test_a_killed_pi_is_flushed_and_its_words_reach_the_next(pi_user):
    pi = pi_user.open()
    pi.prompt("We decided that refunds are approved by the ledger service.")
    session = pi.id
    pi.run.kill()
    eventually(lambda: (found := pi_user.sessions()[session])["entries"] and not found["pending"])
    assert "ledger" in pi_user.print("Which service approves refunds?").requests[0]


def test_a_blocked_flush_is_shown_at_quit(pi_user):
    pi_user.daemon.configure("[retention]\nrequire_extra_context = true\n")
    assert "extra context" in pi_user.print("The hero lives in Lisbon.").output


def test_a_launch_without_retention_or_a_file_stores_nothing(pi_user):
    pi_user.remember("The staging database listens on port 6543.")
    pi = pi_user.open(RECALLD_RETAIN="off")
    assert "6543" in pi.prompt("Which port does the staging database listen on, zebra?")[0]
    pi.prompt("Second zebra.")
    assert pi.quit().strip() == ""
    pi = pi_user.open("--no-session")
    pi.prompt("Third zebra.")
    assert "Retention is off (launch)" in pi.slash("/recall retain")
    assert "--no-session" in pi.slash("/recall retain on")
    pi.quit()
    assert not pi_user.stored("zebra")
    assert not any(b"zebra" in segment.read_bytes() for segment in pi_user.daemon.segments)
