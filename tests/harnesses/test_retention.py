"""A launch with retention off leaves nothing of itself in the store."""

from functools import partial

from tests.support.daemon import eventually


def stored_bytes(daemon):
    daemon.recall("stop")
    return b"".join(path.read_bytes() for path in daemon.home.rglob("*") if path.is_file())


def has_answered(codex, prompt):
    rollouts = (path.read_bytes() for path in codex.folder.rglob("rollout-*.jsonl"))
    return any(prompt.encode() in each and b'"task_complete"' in each for each in rollouts)


def test_retain_off_stores_nothing_but_still_recalls(rig):
    wired, daemon = rig.set_up(), rig.daemon
    daemon("memory.add", content="The plumcot harvest starts in June.")
    for harness in wired.harnesses.values():
        run = harness.run(
            "When does the plumcot harvest start? quince5521",
            harness.shell("echo quince5522"),
            harness.tool("recall_search", query="quince5523"),
            "It is quince5524.",
            environment={"RECALLD_RETAIN": "off"},
        )
        assert "starts in June" in run.requests[0]
    wired.claude.run("This one is kept: medlar7730.")
    daemon.settle()
    daemon.recall("import")
    assert not daemon("session.search", query="quince5521")["hits"]
    stored = stored_bytes(daemon)
    assert b"medlar7730" in stored
    assert b"quince" not in stored


def test_each_codex_terminal_has_its_own_launch_though_they_share_a_server(rig):
    rig.set_up("codex")
    for prompt, launch in (
        ("First, unrecorded: quince5521.", {"RECALLD_RETAIN": "off"}),
        ("Second, recorded: medlar7730.", {}),
        ("Third, unrecorded: quince5522.", {"RECALLD_RETAIN": "off"}),
    ):
        terminal = rig.codex.terminal(prompt, environment=launch)
        eventually(partial(has_answered, rig.codex, prompt))
        assert len(rig.ask("agent.list")["agents"]) == 1
        # Codex tells nobody when a terminal closes.
        terminal.kill()
        eventually(lambda: not rig.ask("agent.list")["agents"])

    eventually(lambda: rig.said("medlar7730"))
    rig.daemon.recall("import")
    assert b"quince" not in stored_bytes(rig.daemon)
