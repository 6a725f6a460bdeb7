"""A daemon and its clients as on a Mac: psutil, no pidfd, no inotify, and 256 open files."""

import json
import subprocess
from contextlib import ExitStack

import pytest

from recalld_harnesses import codex
from recalld_protocol import overrides, processes, system
from tests.support import hooks
from tests.support.daemon import Daemon, eventually
from tests.support.samples import repository
from tests.support.transcripts import ClaudeCode, Codex

OFF = {"RECALLD_RETAIN": "off"}


@pytest.fixture(scope="module")
def mac():
    with Daemon(**{system.PORTABLE: "1"}) as daemon:
        for program in ("codex", "claude"):
            (daemon.root / program).symlink_to("/bin/sh")
        yield daemon.start(["sh", "-c", "ulimit -Sn 256; exec recalld serve"])
        assert "a request failed" not in daemon.stderr


class SharedServer:
    """Codex's terminals, and the server that runs their hooks in an environment of its own."""

    def __init__(self, daemon, home, cleanup):
        self._daemon, self._cleanup = daemon, cleanup
        self._home = {"CODEX_HOME": str(home)}

    def terminal(self, cwd, launch, *arguments):
        """With None, its environment reads as empty, as that of a restricted program does."""
        process = subprocess.Popen(
            [self._daemon.root / "codex", "-c", "echo; read _", *arguments],
            cwd=cwd,
            env={} if launch is None else self._home | launch,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._cleanup.enter_context(process).stdout.readline()
        return process

    def start(self, cwd, started_with=None):
        """The new session, whether it is retained, and the warning."""
        agent = Codex(self._daemon.user_home, cwd)
        done = self._daemon.run(
            *(self._daemon.root / "codex", "-c", "recall hook codex; true"),
            *("app-server", "--managed-daemon"),
            input=hooks.payload(agent, "SessionStart", source="startup"),
            environment=hooks.PATIENT | self._home | (started_with or {}),
        )
        retained = self._daemon("retention.get", session=agent.session)["retained"]
        return agent.session, retained, hooks.Answer(done.stdout).warning


@pytest.fixture
def server(mac, tmp_path):
    with ExitStack() as cleanup:
        yield SharedServer(mac, tmp_path / "codex", cleanup)


def live(daemon):
    return [agent["session"] for agent in daemon("agent.list")["agents"]]


def test_each_codex_terminal_has_its_own_retention_and_ends_its_session(mac, server, tmp_path):
    private, usual = repository(tmp_path / "private"), repository(tmp_path / "usual")
    server.terminal(private, OFF)
    terminal = server.terminal(usual, {})
    assert server.start(private)[1:] == (False, "")
    session, *outcome = server.start(usual, started_with=OFF)
    assert outcome == [True, ""]
    assert session in live(mac)
    terminal.kill()
    eventually(lambda: session not in live(mac))


@pytest.mark.parametrize("case", ["hidden", "unfound", "disagreeing", "sent from elsewhere"])
def test_a_launch_that_cannot_be_told_is_not_recorded_and_says_so(mac, server, tmp_path, case):
    if case != "unfound":
        server.terminal(tmp_path, None if case == "hidden" else {})
    if case == "disagreeing":
        server.terminal(tmp_path, OFF)
    if case == "sent from elsewhere":
        server.terminal("/", OFF, "--cd", tmp_path)
    session, retained, warning = server.start(tmp_path)
    assert not retained
    assert "not recorded" in warning and f"`recall retain on --session {session}`" in warning
    assert mac("retention.set", session=session, retained=True)["retained"]


def test_nor_is_one_where_no_process_can_be_seen(monkeypatch):
    monkeypatch.setattr(processes._table(), "status", lambda _: None)
    assert isinstance(codex.HARNESS.launch_variables("start", "/"), overrides.Untold)
    # A later hook must not take that back with the server's variables.
    monkeypatch.setenv("RECALLD_RETAIN", "on")
    assert codex.HARNESS.launch_variables("prompt", "/") is None


def stop_recording_after_a_clear(daemon, cwd, program):
    """The tool's result, and whether the new session is retained."""
    old, new = ClaudeCode(daemon.user_home, cwd), ClaudeCode(daemon.user_home, cwd)
    reports = [
        hooks.payload(old, "SessionStart", source="startup"),
        hooks.payload(old, "SessionEnd", reason="clear"),
        hooks.payload(new, "SessionStart", source="clear"),
    ]
    script = 'for each; do echo "$each" | recall hook claude-code >&2; done; recall mcp; true'
    about = {"name": "test", "version": "1"}
    greeting = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}
    call = {"name": "recall_session", "arguments": {"retain": False}}
    with subprocess.Popen(
        [program, "-c", script, "-", *reports],
        cwd=cwd,
        env={**daemon.environment, **hooks.PATIENT, "CLAUDE_CODE_SESSION_ID": old.session},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as agent:
        for method, params in (("initialize", greeting), ("tools/call", call)):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            print(json.dumps(request), file=agent.stdin, flush=True)
            result = json.loads(agent.stdout.readline())["result"]
    return result, daemon("retention.get", session=new.session)["retained"]


def test_stop_recording_reaches_the_session_after_a_clear(mac, tmp_path):
    result, retained = stop_recording_after_a_clear(mac, tmp_path, mac.root / "claude")
    assert (result["isError"], retained) == (False, False)


def test_it_is_refused_if_the_agents_process_cannot_be_found(mac, tmp_path):
    # Deeper than the search goes, so that an agent that runs these tests is not found either.
    (nested := tmp_path / "nested").write_text(
        '#!/bin/sh\nif [ ${#DEPTH} = 8 ]; then sh "$@"; else DEPTH=x$DEPTH "$0" "$@"; fi; true\n'
    )
    nested.chmod(0o755)
    result, _ = stop_recording_after_a_clear(mac, tmp_path, nested)
    assert result["isError"]
    assert "cannot be told which session" in result["content"][0]["text"]


def test_lines_are_read_from_a_transcript_that_stays_open(mac, tmp_path):
    agent = ClaudeCode(mac.user_home, tmp_path)
    agent.prompt("first of all")
    hooks.start(mac, agent)
    mac.settle()
    with agent.path.open("ab"):
        agent.prompt("the heron has landed")
        eventually(lambda: mac("session.search", query="heron")["hits"])


def test_more_clients_are_served_than_the_usual_limit_of_open_files(mac):
    clients = [mac.connect() for _ in range(300)]
    assert clients[-1]("status")["pid"] == mac.process.pid
    for client in clients:
        client.close()


@pytest.mark.parametrize("ignores_case", [True, False])
def test_claims_ignore_case_where_the_volume_does(mac, tmp_path, ignores_case):
    shop = repository(tmp_path / "shop")
    if ignores_case:
        (tmp_path / "SHOP").symlink_to(shop)
    first, second = (f"{name}-{ignores_case}" for name in ("first", "second"))
    for session in (first, second):
        mac("session.open", session=session, cwd=str(shop))
    claim = mac("claim.acquire", session=first, file="src/Caf\u00e9.py")
    respelt = f"{tmp_path}/Shop/SRC/cafe\u0301.py"
    call = {"tool": "Edit", "arguments": {"file_path": respelt}, "occasion": "tool"}
    warned = mac("agent.report", session=second, harness="claude-code", cwd=str(shop), **call)
    assert ("src/Caf\u00e9.py is claimed" in warned["text"]) == ignores_case
    if ignores_case:
        assert mac.refusal("claim.acquire", session=second, file=respelt).kind == "lease_held"
        mac("claim.release", session=first, file="src/caf\u00e9.PY")
    assert mac("claim.acquire", session=second, file="src/caf\u00e9.py")["token"] != claim["token"]
