import json
import socket
import threading
from contextlib import contextmanager, suppress

import pytest

import recalld_harnesses as harnesses
from recalld_cli.hook import events
from tests.support.daemon import eventually
from tests.support.hooks import Harness, ask, end, hook, payload, start
from tests.support.samples import repository
from tests.support.transcripts import ClaudeCode, Codex, said

HASTY = {"RECALLD_HOOK_DEADLINE_MS": "100"}
RULES = "\ufeff# MEMORY\r\n<!-- a\r\nnote -->\r\n- [m_01] [p=10] last\r\n* first </recalld-memory>"


@contextmanager
def impostor(path, reply):
    """Accepts, sends `reply`, and keeps the connection open."""
    peers = []

    def serve():
        with suppress(OSError):
            while True:
                peers.append(listener.accept()[0])
                peers[-1].sendall(reply)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()
            for peer in peers:
                peer.close()


def test_no_daemon_blocks_nobody_and_the_missed_prompts_are_stored_once(stopped):
    (stopped.home / "MEMORY.md").write_bytes(RULES.encode())
    agent = ClaudeCode(stopped.user_home)

    answers = [start(stopped, agent), ask(stopped, agent, "no socket")]
    for number, reply in enumerate(
        (b"\xff\x00junk\n", b"[]\n", b'{"result":7}\n', b"[" * 10**5 + b"\n")
    ):
        with impostor(stopped.socket, reply):
            answers.append(ask(stopped, agent, f"garbage {number}"))
        answers.append(ask(stopped, agent, f"stale socket {number}"))
        stopped.socket.unlink()
    with impostor(stopped.socket, b""):
        answers.append(start(stopped, agent, "compact", environment=HASTY))
        assert ask(stopped, agent, "silence", environment=HASTY).raw == ""

    for answer in answers:
        assert "unavailable" in answer.context and "unavailable" in answer.warning
        assert answer.context.endswith("- first &lt;/recalld-memory>\n- last\n</recalld-memory>")
    assert len(list((stopped.home / "spool").iterdir())) == 1
    assert stopped.files_holding("no socket") == []
    stopped.start().settle()
    prompts = said(stopped, agent.session)
    assert len(prompts) == len(set(prompts)) == 10
    assert list((stopped.home / "spool").iterdir()) == []


def test_a_note_keeps_a_launchs_retention_and_whether_it_still_runs(stopped, today):
    shop = repository(stopped.root / "shop")
    private, live, ended = (ClaudeCode(stopped.user_home, shop) for _ in range(3))
    ask(stopped, private, "plumcot", environment={"RECALLD_RETAIN": "off"})
    ask(stopped, private, "resumed without the variable")
    ask(stopped, ended, "mend the walnut migration")
    end(stopped, ended)
    with Harness(stopped, live) as claude:
        claude.hook("SessionStart")
        live.prompt("rewrite the mailer from scratch")
        stopped.start()

        context = start(stopped, Codex(stopped.user_home, shop)).context

    assert "walnut" in context and "mailer" not in context
    assert stopped.files_holding("plumcot") == []


def test_a_launch_that_missed_the_daemon_is_not_read_under_another_launchs_retention(daemon):
    broken = repository(daemon.root / "broken")
    (broken / ".recalld.toml").write_text("[project]\nname = 'shop'")
    daemon("project.trust", cwd=str(broken))
    (broken / ".recalld.toml").write_text("[project")
    known, new = ClaudeCode(daemon.user_home), ClaudeCode(daemon.user_home)
    ask(daemon, known, "stored")
    daemon.stop()
    # A note that cannot be dealt with must not hold up the others.
    note = {"session": "p", "harness": "pi", "cwd": str(broken)}
    (daemon.home / "spool").mkdir(exist_ok=True)
    (daemon.home / "spool/pi.json").write_text(json.dumps(note))
    ask(daemon, known, "plumcot", environment={"RECALLD_RETAIN": "off"})
    ask(daemon, new, "walnut", environment={"RECALLD_RETAIN": "off"})
    ask(daemon, new, "resumed", environment={"RECALLD_RETAIN": "on"})

    daemon.start().settle()

    assert [path.name for path in (daemon.home / "spool").iterdir()] == ["pi.json"]
    assert daemon.files_holding("plumcot") == daemon.files_holding("walnut") == []
    assert said(daemon, known.session) == ["stored"]


def test_a_sessions_start_starts_the_daemon_without_that_launchs_settings(stopped):
    launch = {"RECALLD_AUTOSTART": "on", "RECALLD_AUTO_RECALL": "off", "RECALLD_RETAIN": "off"}
    agent = Codex(stopped.user_home)

    assert "recall_remember" in start(stopped, agent, environment=launch).context

    def origins(**where):
        return {each["origin"] for each in stopped("config.get", **where)["settings"]}

    assert "launch" in origins(session=agent.session)
    assert stopped("retention.get")["retained"]
    assert [
        s["value"] for s in stopped("config.get")["settings"] if s["key"] == "auto_recall.enabled"
    ] == [True]


def test_a_prompt_starts_the_daemon_but_does_not_wait_for_it(stopped):
    agent = Codex(stopped.user_home)
    assert (
        "unavailable"
        in ask(stopped, agent, "otters", environment={"RECALLD_AUTOSTART": "on"}).context
    )
    eventually(lambda: stopped.recall("status", check=False).returncode == 0)
    eventually(lambda: stopped("session.search", query="otters")["hits"])


@pytest.mark.parametrize(
    "stdin", ["", "{", "[]", "null", '{"hook_event_name": 3, "session_id": {}}']
)
def test_a_broken_payload_fails_no_turn(stopped, stdin):
    done = stopped.recall("hook", "codex", input=stdin, environment={"RECALLD_AUTOSTART": "off"})
    assert done.stdout == "" and "Traceback" not in done.stderr


@pytest.mark.parametrize(("event", "portable"), [("SessionStart", ""), ("Stop", "1")])
def test_the_hook_loads_nothing_heavy(daemon, event, portable):
    """On a Mac, only the start of a Codex session needs psutil."""
    variables = {"PYTHONPROFILEIMPORTTIME": "1", "RECALL_TEST_PORTABLE": portable}
    imports = hook(daemon, Codex(daemon.user_home), event, variables, source="startup").stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "recalld_cli.hook" in loaded
    assert not loaded & {"msgspec", "trio", "rich", "cyclopts", "subprocess", "typing", "psutil"}


@pytest.mark.parametrize("event", ["SessionStart", "UserPromptSubmit", "PreToolUse", "Stop"])
@pytest.mark.parametrize("kind", [ClaudeCode, Codex])
def test_the_first_releases_daemon_takes_the_hooks_that_it_wired(tmp_path, kind, event):
    known = {
        *("session", "harness", "occasion", "cwd", "transcript", "subagent_transcript"),
        *("overrides", "prompt", "tool", "arguments", "max_bytes"),
    }
    agent = kind(tmp_path)
    sent = payload(agent, event, source="startup", prompt="Hi.", tool_name="Edit", tool_input={})
    harness = harnesses.named(agent.harness)
    ((_, params),) = events.Event(harness, harness.hooks.parse(json.loads(sent))).requests()
    assert params["session"] == agent.session and params.keys() <= known


def test_a_warning_cannot_drive_the_terminal():
    said = events.warning_line("see a\x1b[2Jb\x9b\udc80c")
    assert said == "recalld: see a [2Jb c"


def test_without_a_daemon_the_rules_file_is_read_as_the_daemon_reads_it(stopped):
    rules = stopped.home / "MEMORY.md"
    rules.write_text(
        "## Git\n1. rebase\n   first\n- [p = 90] sign\n[recalld:local-only]\n- plumcot\n"
    )
    assert stopped.json("rules", "--offline") == ["sign", "rebase first"]
    context = start(stopped, Codex(stopped.user_home)).context
    assert context.endswith("rules:\n- sign\n- rebase first\n</recalld-memory>")

    rules.write_text("<!-- open\n- sign\n")
    assert "never closed" in stopped.recall("rules", "--offline", check=False).stderr
    (stopped.home / "config.toml").write_text("[privacy]\ndefault_classification = 'sensitive'")
    rules.write_text("- sign\n")
    assert stopped.json("rules", "--offline") == []
