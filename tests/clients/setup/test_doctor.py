import json
import os
import re
import resource
import signal
import sys

import pytest

import recalld_harnesses as harnesses
from recalld_protocol.paths import Paths, daemon_pid
from tests.support.samples import pi_header, pi_message

# A sandbox such as Codex's refuses the system call itself.
SANDBOXED = """
import errno, socket, sys
from recalld_cli.__main__ import main

def refuse(*_):
    raise OSError(errno.EPERM, "Operation not permitted")

socket.socket.connect = refuse
main()
"""


@pytest.fixture
def wired(user):
    user.recall("setup", "--yes", "claude-code", "pi")
    return user.start()


def failures(user, command=("recall",), **options):
    """What failed, by check, each with its remedy."""
    done = user.run(*command, "doctor", "--json", check=False, **options)
    report = json.loads(done.stdout)
    assert all(bool(each["remedy"]) == (each["state"] != "ok") for each in report["checks"])
    failed = {}
    for each in report["checks"]:
        if each["state"] == "fail":
            said = f"{each['message']} {each['remedy']}"
            failed[each["check"]] = failed.get(each["check"], "") + said
    assert (done.returncode, report["ok"]) == ((1, False) if failed else (0, True))
    return failed


def test_with_nothing_set_up_it_says_what_to_run_and_starts_nothing(user):
    del user.environment["RECALLD_AUTOSTART"]
    failed = failures(user)
    assert "recall start" in failed.pop("daemon")
    assert failed == {
        name: f"Not wired. Run `recall setup {name}`." for name in ("claude-code", "codex", "pi")
    }
    assert not list(user.home.iterdir())


def test_each_fault_of_the_store_is_found(wired):
    for text in ("first", "second"):
        wired("memory.add", content=text)
    # A purge closes the segment. The daemon would mend an open one.
    wired("purge", text="second")
    wired("retention.pause")
    said = wired.recall("doctor").stdout
    assert "No check failed." in said and "Recording is paused." in said

    wired.configure("[embeding]\nenabled = false\n")
    limit = resource.prlimit(wired.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(wired.process.pid, resource.RLIMIT_FSIZE, (1, limit[1]))
    wired.refusal("memory.add", content="refused")
    resource.prlimit(wired.process.pid, resource.RLIMIT_FSIZE, limit)
    (wired.home / "log").chmod(0o755)
    segment = wired.segments[0]
    # In place: the daemon stops if it sees a segment emptied, even for a moment.
    with segment.open("r+b") as file:
        file.write(segment.read_bytes().replace(b"first", b"fyrst"))

    failed = failures(wired)
    assert set(failed) == {"config", "writes", "permissions", "log"}
    assert "did you mean embedding.enabled" in failed["config"]
    assert "File too large" in failed["writes"]
    assert f"chmod 700 {wired.home}/log" in failed["permissions"]
    assert str(segment) in failed["log"]


def test_a_model_that_cannot_be_had_fails(user):
    del user.environment["RECALLD_EMBEDDING"]
    user.environment |= {"HF_HOME": str(user.root / "empty"), "HF_HUB_OFFLINE": "1"}
    user.start().settle()
    assert "keywords only" in failures(user)["embeddings"]


def test_a_daemon_out_of_reach_is_named_and_not_doubled(wired):
    del wired.environment["RECALLD_AUTOSTART"]
    said = failures(wired, (sys.executable, "-c", SANDBOXED))["daemon"]
    assert "sandbox" in said
    assert "MCP tools" in said
    assert wired.socket.exists()

    wired.process.send_signal(signal.SIGSTOP)
    os.unlink(wired.socket)
    assert f"Process {wired.process.pid} holds the store" in failures(wired)["daemon"]
    assert daemon_pid(Paths(wired.home)) == wired.process.pid


def test_wiring_that_was_undone_or_switched_off_fails(wired):
    wired.recall("setup", "--yes", "codex")
    path = wired.user_home / ".claude/settings.json"
    settings = json.loads(path.read_text())
    del settings["hooks"]["SessionEnd"]
    path.write_text(json.dumps(settings | {"disableAllHooks": True}))
    (wired.user_home / ".pi/agent/settings.json").write_text("{}")

    failed = failures(wired)
    assert set(failed) == {"claude-code", "codex", "pi"}
    assert "disableAllHooks" in failed["claude-code"]
    assert "on SessionEnd" in failed["claude-code"]
    assert "/hooks" in failed["codex"]
    assert "recall setup pi" in failed["pi"]


def test_a_service_that_would_not_start_the_daemon_fails(user, user_manager):
    user.recall("setup", "--yes", "pi")
    assert "service" not in failures(user)
    assert "not active" in failures(user, environment={"UNIT_STATE": "inactive"})["service"]
    unit = user.user_home / ".config/systemd/user/recalld.service"
    unit.write_text(unit.read_text().replace(sys.executable, "/gone/python"))
    assert "recall service install" in failures(user)["service"]
    assert user.json("setup", "--yes", "pi")["service"] == "install"


def test_a_transcript_that_is_no_longer_understood_is_named_with_its_backlog(wired):
    transcript = wired.root / "session.jsonl"
    lines = [pi_header(), pi_message("a", None, "the kiln fires on Tuesdays")]
    transcript.write_text("".join(json.dumps(line) + "\n" for line in lines))
    wired("agent.report", session="s1", harness="pi", transcript=str(transcript))
    assert not failures(wired)

    with transcript.open("a") as file:
        file.write('{"kind": "novel", "words": "unheard of"}\n' * 40)
    said = failures(wired)["pi capture"]
    assert str(transcript) in said
    assert "Backlog: 40 lines" in said
    assert re.search(r"Last good capture: \d{4}-", said)


def test_an_unknown_version_is_only_a_warning(wired):
    package = wired.root / "lib/node_modules/claude"
    package.mkdir(parents=True)
    (package / "claude").write_text("#!/bin/sh\necho '99.0.1 (Claude Code)'\n")
    (package / "claude").chmod(0o755)
    wired.environment["PATH"] += f":{package}"

    def warnings():
        checks = wired.json("doctor")["checks"]
        return [(each["state"], each["message"]) for each in checks if "version" in each["check"]]

    ((state, message),) = warnings()
    assert state == "warn" and "Claude Code is 99.0.1" in message
    patched = harnesses.named("claude-code").tested_version + "9"
    (package / "package.json").write_text(json.dumps({"version": patched, "bin": "claude"}))
    assert warnings() == []
