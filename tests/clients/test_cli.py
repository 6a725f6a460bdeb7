"""The `recall` command, as a person or a script uses it."""

import errno
import json
import re
import shlex
import shutil
import socket
import sys
from datetime import datetime, timedelta

import pytest

import recalld_harnesses as harnesses
from recalld_cli import app, connection
from tests.support.samples import entry, pi_chain, pi_header, record, tool_use, write
from tests.support.transcripts import ClaudeCode, imported


@pytest.fixture
def recall(shared, tmp_path, monkeypatch, capfd):
    """Runs a command line in this process, which saves starting Python for each."""
    for name in ("HOME", "RECALLD_HOME"):
        monkeypatch.setenv(name, shared.environment[name])
    for name in (harnesses.OWN_SESSION_VARIABLE, *harnesses.session_variables()):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    opened = []
    monkeypatch.setattr(
        connection, "Client", lambda make=connection.Client, **given: keep(make(**given))
    )

    def keep(client):
        opened.append(client)
        return client

    def recall(line, code=0):
        connection.client.cache_clear()
        monkeypatch.setattr(sys, "argv", ["recall", *shlex.split(line)])
        ended = app.run(sys.argv[1:])
        printed = capfd.readouterr()
        assert ended == code, (line, printed)
        return printed

    yield recall
    connection.client.cache_clear()
    for client in opened:
        client.close()


def test_a_memory_from_saving_to_undoing(recall, tmp_path):
    id = recall("memory add 'staging runs on birch' --here --key host --tag ops").out.split()[-1]
    assert recall("memory add 'staging runs on birch' --here").out == f"Already saved as {id}\n"
    refused = recall("memory add 'staging runs on cedar' --here --key host", code=4)
    assert "says: staging runs on birch" in refused.err and id in refused.err

    heading, text, parts = recall("search staging --here --explain").out.splitlines()
    assert re.fullmatch(rf"\d{{4}}-\d\d-\d\d \d\d:\d\d  fact  {id}", heading)
    assert (text, parts.startswith("  score "), "words +" in parts) == (
        "  staging runs on birch",
        True,
        True,
    )
    assert "key host, #ops" in recall(f"memory show {id}").out
    assert "#ops" not in recall(f"memory edit {id} --tag '' --key ''").out
    assert "[expired]  (moved)" in recall(f"memory expire {id} --reason moved").out
    assert "Nothing found" in recall("search staging --here").err
    recall(f"memory undo {id}")
    assert re.findall(r"revision (\d)", recall(f"memory history {id}").out) == list("1234")


def test_an_agents_shell_saves_as_its_tools_do(shared, recall, tmp_path, monkeypatch):
    shared("session.open", session="shell", cwd=str(tmp_path))
    monkeypatch.setenv("CODEX_THREAD_ID", "shell")
    id = recall("memory add 'the kiln is hot'").out.split()[-1]
    saved = shared("memory.get", id=id)
    assert (saved["scope"], saved["session"]) == ("project", "shell")

    recall("retain off --no-purge")
    for line in ("add plumcot", "add plumcot --here", f"edit {id} plumcot"):
        assert "retention is off" in recall(f"memory {line}", 1).err
    # A harness that is not wired has only its launch to go by.
    monkeypatch.setenv("CODEX_THREAD_ID", "unknown")
    recall("memory add 'the kiln is cold' --here")
    monkeypatch.setenv("RECALLD_RETAIN", "off")
    recall("memory add plumcot", 1)
    assert shared.files_holding("plumcot") == []


def test_every_option_says_what_it_does():
    def unexplained(command, path):
        for name in (name for name in command if not name.startswith("-")):
            yield from unexplained(command[name], (*path, name))
        if command.default_command:
            for each in command.assemble_argument_collection(parse_docstring=True):
                if each.show and each.name.startswith("-") and not each.parameter.help:
                    yield (*path, each.name)

    assert list(unexplained(app.whole(), ())) == []


def test_every_command_prints_text_or_json(recall, tmp_path):
    write(tmp_path / "s.jsonl", [pi_header("cli"), *pi_chain("otters swim")])
    one, two = (recall(f"memory add {text} --here").out.split()[-1] for text in ("one", "two"))
    token = recall("lease acquire held --shared").out.strip()
    commands = {
        "import s.jsonl": "entries",
        "flush": "sessions",
        "search otters": "hits",
        "injected cli": "injections",
        "injected --days 7": "days",
        "rules": "rules",
        "project": "root",
        "trust": "trusted",
        "status": "backlog",
        "start": "pid",
        "config": "settings",
        "log -n 1": "events",
        "memory add three --here": "created",
        "memory list": "next_offset",
        **{f"memory {verb} {one}": "status" for verb in ("show", "edit", "expire", "invalidate")},
        f"memory supersede {one} --by {two}": "superseded_by",
        f"memory undo {one}": "revision",
        f"memory history {one}": "revisions",
        "session list": "sessions",
        "session show cli": "entries",
        "session search otters": "complete",
        "session rename cli name": "name",
        **{f"session {verb} cli": "id" for verb in ("tag", "exclude", "include", "detach")},
        "lease acquire held --shared": "token",
        f"lease renew held {token}": "token",
        "lease list": "leases",
    }
    for command, field in commands.items():
        text = recall(command).out
        assert text and not text.startswith("{"), command
        assert field in json.loads(recall(f"{command} --json").out), command


@pytest.mark.parametrize(
    "line, code, kind, says",
    [
        ("serach otters", 2, "invalid_params", "search"),
        ("search otters --explian", 2, "invalid_params", "--explian"),
        ("memory add --tga", 2, "invalid_params", "--tga"),
        ("search otters --as-of 05/02/2026", 2, "invalid_params", "2026-02-05"),
        ("search otters --tag-groups {}", 2, "invalid_params", "--tag-groups"),
        ("memory add note --priority 200", 2, "invalid_params", "priority"),
        ("memory add note --cwd no/such", 2, "invalid_params", "no/such"),
        ("memory add caf\udce9", 2, "invalid_params", "UTF-8"),
        ("memory show m_none", 3, "not_found", "recall memory search"),
        ("lease release none 1", 4, "stale_token", "none"),
        (f"memory add {'x' * 5001} --kind rule", 1, "rules_full", "Shorten"),
    ],
    ids=lambda value: ascii(value)[1:31] if isinstance(value, str) else None,
)
def test_a_failure_has_an_exit_code_a_cause_and_a_next_step(recall, line, code, kind, says):
    printed = recall(line, code)
    assert (printed.out, printed.err.startswith("error: "), says in printed.err) == ("", True, True)
    error = json.loads(recall(f"{line} --json", code).out)["error"]
    assert (error["data"]["kind"], error["data"]["hint"] in printed.err) == (kind, True)


def test_text_may_start_with_a_dash_or_come_from_standard_input(shared, recall, tmp_path):
    for text in ("- use tabs", "--dry-run is the default", "-5 is the lowest"):
        recall(f"memory add '{text}' --here")
        assert f"  {text}\n" in recall(f"search '{text}' --here -n 1").out
    assert "is the default" in recall("search --here -- --dry-run").out

    shared.recall("memory", "add", "-", "--here", input="\ufeffpiped note\r\n", cwd=tmp_path)
    found = shared.json("search", "-", "--here", input="piped\n", cwd=tmp_path)
    assert found["hits"][0]["text"] == "piped note"


def test_stored_text_is_no_markup_and_cannot_drive_the_terminal(shared, recall, tmp_path):
    text = "[bold]otter[/bold] :smile: \x1b]0;title\x07 \x9b2J"
    shared("memory.add", content=text, cwd=str(tmp_path))
    for command in ("search otter --here", "search otter --here --block", "memory list --here"):
        shown, as_json = recall(command).out, recall(f"{command} --json").out
        assert "[bold]otter[/bold] :smile:" in shown
        assert not set(shown + as_json) & set("\x1b\x07\x9b")
    in_ascii = {"environment": {"PYTHONIOENCODING": "ascii"}, "cwd": tmp_path}
    assert "\\ufffd2J" in shared.recall("search", "otter", "--here", **in_ascii).stdout


def test_no_command_lets_any_stored_field_drive_the_terminal(shared, recall, tmp_path, monkeypatch):
    bad = "heron\x1b]0;title\x07\x9b2J\x08\u202e"
    (folder := tmp_path / bad).mkdir()
    monkeypatch.chdir(folder)
    about = {"key": bad, "source": bad, "reason": bad, "cwd": str(folder)}
    id = shared("memory.add", content=bad, **about)["id"]
    shared("memory.add", content=f"rule {bad}", kind="rule", cwd=str(folder))
    shared("lease.acquire", name=bad, holder=bad, ttl_ms=60_000)
    shared("session.open", session=bad, harness=bad, cwd=str(folder))
    said = [entry(f"please fix {bad} now", id=bad, author=bad), *tool_use(bad, {bad: bad}, bad)]
    shared("session.append", session=bad, entries=said)
    shared("session.update", session=bad, name=bad, extra_context=bad)
    model = {"provider": bad, "id": bad, "context_window": 8000}
    shared("context.plan", session=bad, model=model)
    shared("session.flush")
    (folder / "broken.jsonl").write_text(bad)

    commands = {
        0: f"""search heron --explain; rules; who; project; lease list; log; session list
            memory show {id}; memory history {id}; memory search heron; session search heron
            session show {bad}; session preview {bad}; session extra-context {bad}
            context list; context explain {bad}; context status {bad}
            handoff; code status""",
        1: "import broken.jsonl",
        3: f"memory show {bad}",
        4: f"lease acquire {bad}; memory add other --here --key {bad}",
    }
    quoting = 0
    for code, lines in commands.items():
        for line in re.split(r"[;\n] +(?=[a-z])", lines):
            shown = "".join(recall(line, code))
            assert not set(shown) & set("\x1b\x07\x9b\x08\u202e"), line
            assert not set("".join(recall(f"{line} --json", code))) & set("\x1b\x07\x9b\x08"), line
            quoting += "title" in shown
    assert quoting > 15


def test_the_daemon_starts_when_needed_and_stops_and_restarts(stopped):
    assert "recall start" in stopped.recall("status", check=False).stderr
    held_back = stopped.recall("rules", check=False, environment={"RECALLD_AUTOSTART": "off"})
    assert (held_back.returncode, stopped.socket.exists()) == (5, False)

    stopped.recall("memory", "add", "otters swim")
    first = stopped("status")["pid"]
    restarted = stopped.json("restart")
    assert (restarted["pid"] != first, restarted["memories"]) == (True, 1)
    assert [stopped.json("stop"), stopped.json("stop")] == [{"stopped": True}, {"stopped": False}]


def test_an_older_daemon_is_noticed(recall, monkeypatch):
    assert recall("rules").err == ""
    monkeypatch.setattr(connection, "__version__", "999.0.0")
    for command in ("status", "rules"):
        assert "recall restart" in recall(command).err


def test_a_sandbox_that_forbids_sockets_is_named_and_nothing_is_touched(
    shared, recall, monkeypatch
):
    def forbidden(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    before = shared("status")["pid"], sorted(shared.root.rglob("*"))
    monkeypatch.setattr(socket.socket, "connect", forbidden)
    message = recall("search otters", code=5).err
    assert "sandbox" in message and "MCP" in message
    assert (shared("status")["pid"], sorted(shared.root.rglob("*"))) == before


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_commands_options_and_values(shared, recall, tmp_path):
    (tmp_path / "completion").write_text(recall("completion bash").out)
    expected = {"mem": "memory", "memory inv": "invalidate", "search --budget h": "high"}
    for typed, word in {**expected, "search x --expl": "--explain"}.items():
        script = (
            f"source completion; COMP_WORDS=(recall {typed}); COMP_CWORD={len(typed.split())};"
            "$(complete -p recall | awk '{print $(NF-1)}'); echo ${COMPREPLY[@]}"
        )
        assert shared.run("bash", "-c", script, cwd=tmp_path).stdout.split() == [word]


def test_a_hit_is_followed_by_its_handle(shared, recall, tmp_path):
    yesterday = (datetime.now().astimezone() - timedelta(1)).isoformat()
    said = (
        entry("why is the quokka export slow?", at=yesterday),
        entry("It sorts twice. " + "Details follow. " * 200, role="assistant"),
        entry("now upgrade the postgres driver"),
    )
    record(shared, "quokka-session", *said, cwd=str(tmp_path))
    found = recall("search quokka --here --after yesterday --before yesterday").out
    (handle,) = re.findall(r"user  (\w{8})  ", found)
    shown = recall(f"session show {handle}").out
    assert "export slow" in shown and "sorts twice" in shown and "postgres" not in shown
    whole, onward = re.findall(r": recall (.*)", shown)
    assert recall(whole).out.count("Details follow") == 200 > shown.count("Details follow")
    assert "postgres" in recall(onward).out
    recall(f"feedback useful {handle} --query quokka --here")
    recall(f"feedback none {handle} --query quokka --here")

    for line in (
        "session rename {} export",
        "handoff {}",
        "injected {}",
        "purge --session {} --dry-run",
    ):
        for typed in (handle, "quokka-s"):
            assert "quokka-session" in recall(line.format(typed)).out
    assert "quokka-session" in recall("purge --session quokka-s --yes").out


def test_remember_and_forget_name_their_commands(shared, recall):
    saved = recall("remember 'the dingo port is 84'")
    id = saved.out.split()[-1]
    assert "recall memory add" in saved.err and "global (every project)" in saved.err
    assert "Scope: project" in recall("remember 'the dingo port is 85' --here").err
    assert "too short" in recall(f"forget {id[:3]}", 3).err.replace("ambiguous", "too short")
    forgotten = recall(f"forget {id[:9]}")
    assert id in forgotten.out and "[deleted]" in forgotten.out and "recall purge" in forgotten.err


def test_a_list_cuts_a_long_branch_short(shared, recall, tmp_path):
    agent = ClaudeCode(tmp_path, cwd=str(tmp_path), branch="dev/" + "ticket-" * 10)
    imported(shared, agent.prompt("speed up the ibis exporter"))
    assert "dev/ticket-ticket-ticke…  speed up" in recall("session list --here").out


def test_lists_have_subagents_only_when_asked(shared, recall, tmp_path):
    main = ClaudeCode(tmp_path, cwd=str(tmp_path))
    main.prompt("refactor the lynx scheduler to use a heap")
    helper = main.subagent()
    helper.prompt("find every caller of the scheduler")
    imported(shared, main, helper)
    assert len(shared("session.list", cwd=str(tmp_path))["sessions"]) == 2
    assert "refactor the lynx scheduler" in recall("session list --here").out
    assert recall("session list --here").out.count("claude-code") == 1
    assert recall("session list --here --subagents").out.count("claude-code") == 2
    for arguments, count in (({}, 1), ({"subagents": True}, 2)):
        listed = shared("tool.call", name="recall_sessions", arguments=arguments, cwd=str(tmp_path))
        assert listed["text"].count("claude-code") == count


def test_a_command_loads_its_own_module_and_a_group_loads_all(stopped):
    def loaded(*arguments):
        script = (
            "import sys; from recalld_cli import app; app.enough_for(sys.argv[1:]);"
            "print(*(n.rpartition('.')[2] for n in sys.modules if 'recalld_cli.commands.' in n))"
        )
        return set(stopped.run(sys.executable, "-c", script, *arguments).stdout.split())

    assert loaded("search", "context") == {"search"}
    assert loaded("context", "quality") >= {"context", "quality", "search"}
    for command, module in app.MODULES.items():
        found = app.whole()[command]
        defined = vars(sys.modules[f"recalld_cli.commands.{module}"]).values()
        assert any(each is (found.default_command or found) for each in defined), command


def test_a_search_without_options_needs_no_parser_and_prints_the_same(shared, recall):
    shared("memory.add", content="The okapi build runs at dawn")
    profiled = (sys.executable, "-X", "importtime", "-m", "recalld_cli")
    for line in ("search okapi build", "search okapi --json build"):
        ran = shared.run(*profiled, *line.split())
        assert "cyclopts" not in ran.stderr
        assert ("rich.console" in ran.stderr) != ("--json" in line)
        assert "runs at dawn" in ran.stdout
        assert re.sub(r'"score":[^,]*', "", ran.stdout) == re.sub(
            r'"score":[^,]*', "", recall(line).out
        )
    for line in ("search", "search --json", "search okapi --jsno"):
        assert shared.run("recall", *line.split(), check=False).returncode == 2


def test_a_search_without_options_fails_as_other_commands_do(stopped):
    off = {"RECALLD_AUTOSTART": "0"}
    ran = stopped.recall("search", "okapi", "--json", check=False, environment=off)
    assert (ran.returncode, json.loads(ran.stdout)["error"]["data"]["kind"]) == (5, "unavailable")
    assert "recall start" in ran.stderr
