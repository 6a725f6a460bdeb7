"""pi when no daemon answers."""

import socket

import pytest

from recalld_protocol.tools import TOOLS
from tests.harnesses.dialects import Call
from tests.harnesses.pi_user import PiUser, assert_cache_kept, install, system, tool_names
from tests.support.rebuilds import HeldRebuild

UNAVAILABLE = "Memory is unavailable"


@pytest.fixture
def alone(rig):
    install(rig)
    return PiUser(rig, rig.project)


def test_the_turn_goes_on_and_a_daemon_that_comes_later_catches_up(alone):
    rules = (
        "\ufeff# MEMORY\r\n<!-- One rule\r\na line. -->\r\n"
        "- Use the vault at\r\n  [recalld:local-only]the shed.\r\n"
        "- [m_1a] [p=50] Indent with tabs."
    )
    (alone.daemon.home / "MEMORY.md").write_bytes(rules.encode())
    pi = alone.open(RECALLD_AUTOSTART="off")
    first, second = pi.prompt("Said early: walnut.", Call("recall_search", {"query": "nuts"}))
    assert "MEMORY.md:\n- Indent with tabs.\n</recalld>" in system(first)
    assert set(TOOLS) - set(tool_names(first)) == {"recall_artifact"}
    assert UNAVAILABLE in first
    assert UNAVAILABLE in second.messages[-1]["content"]
    assert pi.shown("setStatus")[-1] == "memory ✗"
    assert "recall start" in pi.slash("/recall")

    alone.daemon.start()
    alone.remember("Never push on Fridays.", kind="rule")
    (third,) = pi.prompt("Hello again.")
    assert "Memory is available again" in third
    assert "Never push on Fridays." in third
    assert pi.shown("setStatus")[-1] == "memory ✓"
    assert alone.stored("walnut")
    assert_cache_kept(pi.run.requests)


def test_a_rebuilding_daemon_gives_the_projects_rules(alone):
    alone.daemon.start()
    rule = {"content": "Amounts are cents.", "kind": "rule", "scope": "project"}
    alone.daemon("memory.add", cwd=str(alone.project), **rule)
    held = HeldRebuild(alone.daemon).stop().start()
    pi = alone.open()
    (first,) = pi.prompt("Said early: walnut.")
    assert "Amounts are cents." in system(first)
    assert pi.shown("setStatus")[-1] == "memory ✗"

    held.release()
    alone.daemon.settle()
    (second,) = pi.prompt("Hello again.")
    assert second.text.count("Amounts are cents.") == 1
    assert pi.shown("setStatus")[-1] == "memory ✓"
    assert alone.stored("walnut")


def test_sessions_that_ended_without_a_daemon_are_recorded_if_they_may_be(alone):
    alone.daemon.configure("[pi]\nenabled = false\n")
    launches = {
        "maple": {"RECALLD_PI": "on"},
        "larch": {"RECALLD_PI": "on", "RECALLD_RETAIN": "off"},
        "aspen": {},
    }
    for word, variables in launches.items():
        alone.print(f"Said alone: {word}.", RECALLD_AUTOSTART="off", **variables)
    alone.daemon.start()
    assert [word for word in launches if alone.stored(word)] == ["maple"]
    assert not list((alone.daemon.home / "spool").iterdir())


def test_a_daemon_that_never_answers_holds_up_nothing(alone):
    with socket.socket(socket.AF_UNIX) as silent:
        silent.bind(str(alone.daemon.socket))
        silent.listen()
        run = alone.print(
            "Write it.", alone.rig.pi.write("a.txt", "a"), RECALLD_PI_TIMEOUT_MS="100"
        )
    assert run.requests[-1].text.count(UNAVAILABLE) == 1
    assert (alone.project / "a.txt").exists()
    assert run.output.count("did not answer") == 1


def test_pi_starts_the_daemon_again_and_keeps_its_overrides_to_itself(alone):
    assert UNAVAILABLE not in alone.print("Hello.", RECALLD_PI="off").requests[0]
    assert not alone.daemon.socket.exists()
    pi = alone.open(RECALLD_PI_ROLE="assistant")
    pi.prompt("Said before: hazel.")
    alone.daemon.recall("stop")
    assert UNAVAILABLE not in pi.prompt("Said after: rowan.")[0]
    assert alone.stored("hazel")
    assert alone.stored("rowan")
    assert alone.sessions()[pi.id]["held"]
    assert {each["key"]: each["value"] for each in alone.daemon("config.get")["settings"]}[
        "pi.role"
    ] == "user"
