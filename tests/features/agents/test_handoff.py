import pytest

from tests.support.daemon import Daemon
from tests.support.hooks import ask, end, start
from tests.support.samples import repository
from tests.support.transcripts import ClaudeCode, Codex, Pi, imported


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


def leave_unfinished(daemon, shop):
    agent = ClaudeCode(daemon.user_home, shop).prompt("port the tariff table to the new schema")
    end(daemon, agent.edit(shop / "tariff.py").command("make test", "FAILED test_night", 1))


def is_offered(daemon, shop):
    agent = Codex(daemon.user_home, shop)
    context = start(daemon, agent).context
    end(daemon, agent)
    return "test_night" in context


@pytest.mark.parametrize(
    ("prompt", "edits", "taken"),
    [
        ("What is 2+2?", None, False),
        ("continue the mailer's retry logic", "mailer.py", False),
        ("ok, carry on", None, True),
        ("the tariff table needs the new schema", None, True),
        ("rounding is off by a cent", "tariff.py", True),
    ],
)
def test_a_handoff_lasts_until_its_work_is_taken_up(shared, shop, today, prompt, edits, taken):
    leave_unfinished(shared, shop)
    other = ClaudeCode(shared.user_home, shop)
    assert "test_night" in start(shared, other).context
    other.prompt(prompt)
    if edits:
        other.edit(shop / edits)
    end(shared, other.answer("There."))
    assert is_offered(shared, shop) != taken


def test_work_is_taken_up_before_the_watcher_reports_it(shared, shop, today):
    leave_unfinished(shared, shop)
    other = Codex(shared.user_home, shop)
    assert "test_night" in start(shared, other).context
    shared.settle()
    # inotify does not report a write through a link in another folder.
    (unwatched := shared.root / other.session).hardlink_to(other.path)
    other.path = unwatched
    other.prompt("ok, carry on")
    assert not is_offered(shared, shop)


def test_a_task_survives_agents_that_were_only_told_to_go_on(shared, shop, today):
    first = ClaudeCode(shared.user_home, shop).prompt("Port the tariff table. Never touch vendor/.")
    end(shared, first.edit(shop / "tariff.py"))
    for file in ("day.py", "night.py"):
        agent = Codex(shared.user_home, shop)
        start(shared, agent)
        end(shared, agent.prompt("Go on with the task.").edit(shop / file))
    brief = shared("agent.handoff", cwd=str(shop))["text"]
    assert "Goal: Port the tariff table." in brief
    assert "constraints: Never touch vendor/." in brief
    assert "Files edited: night.py, day.py, tariff.py" in brief
    assert "Go on" not in brief


def test_stale_work_waits_to_be_asked_for(shared, shop):
    leave_unfinished(shared, shop)
    agent = Codex(shared.user_home, shop)
    assert "test_night" not in start(shared, agent).context
    assert "test_night" in shared("agent.handoff", cwd=str(shop))["text"]
    assert "mid-task" in ask(shared, agent, "pick up where we left off").context
    assert "mid-task" not in ask(shared, agent, "pick up where we left off").raw


def test_an_open_list_and_a_subagents_work_are_handed_off(shared, shop, today):
    agent = ClaudeCode(shared.user_home, shop).prompt("port the tariff table")
    items = [{"content": "Port the day rate", "status": "completed"}]
    items += [{"content": "Port the night rate", "status": "pending"}]
    agent.tools(("TodoWrite", {"todos": items}, "Todos have been modified", False))
    helper = agent.subagent().prompt("never touch the ledger").edit(shop / "day.py")
    helper.command("pytest", "FAILED test_day", 1).answer("I could not mend it.")
    end(shared, agent.answer("The day rate is ported."))

    context = start(shared, Codex(shared.user_home, shop)).context

    assert "Still to do: Port the night rate" in context
    assert "Files edited: day.py" in context and "`pytest` → FAILED test_day" in context
    assert "ledger" not in context and "could not mend" not in context


def test_a_codex_command_has_the_outcome_of_the_call_that_waited_for_it(shared, shop):
    def output(state, text):
        return f"Command: /bin/zsh -lc pytest\nChunk ID: 1a\nProcess {state}\nOutput:\n{text}"

    agent = Codex(shared.user_home, shop).prompt("port the tariff table")
    agent.tool("exec_command", {"cmd": "pytest"}, output("running with session ID 71", ""))
    agent.tool("write_stdin", {"session_id": 71}, output("exited with code 1", "FAILED test_day"))
    end(shared, agent)
    assert "`pytest` → FAILED test_day" in shared("agent.handoff", session=agent.session)["text"]


SHELL = "exec_command failed for `/bin/zsh -lc 'git commit -m Port && pytest'`: CreateProcess "


@pytest.mark.parametrize(
    ("harness", "output"),
    [
        (ClaudeCode, "The user doesn't want to proceed with this tool use."),
        (ClaudeCode, "Permission to use Bash with command pytest has been denied."),
        (ClaudeCode, "<tool_use_error>Sibling tool call errored</tool_use_error>"),
        (Codex, "exec command rejected by user"),
        (Codex, SHELL + r'{ message: "Rejected(\"rejected by user\")" }'),
        (Codex, SHELL + '{ message: "Codex(Sandbox(Denied" }'),
        (Codex, "aborted by user after 21.0s"),
        (Pi, "collected 9 items\n\nCommand aborted"),
    ],
)
def test_a_declined_or_cancelled_command_changes_nothing(shared, harness, output):
    command = "git commit -m 'Port it' && pytest"
    agent = harness(shared.user_home).prompt("port the tariff table")
    imported(shared, agent.command("pytest", "FAILED test_day", 1).answer("One test fails."))
    before = shared("agent.handoff", session=agent.session)["text"]
    if harness is ClaudeCode:
        agent.tools(("Bash", {"command": command}, output, True))
    elif harness is Codex:
        agent.tool("exec_command", {"cmd": command}, output)
    else:
        agent.tool("bash", {"command": command}, output, is_error=True)
    imported(shared, agent.answer("One test fails."))
    assert "`pytest` → FAILED test_day" in before
    assert shared("agent.handoff", session=agent.session)["text"] == before


def test_a_wait_that_went_wrong_is_not_the_commands_outcome(shared):
    running = "Chunk ID: 1a\nProcess running with session ID 71\nOutput:\n"
    agent = Codex(shared.user_home).prompt("port the tariff table")
    agent.tool("exec_command", {"cmd": "pytest"}, running)
    imported(shared, agent.tool("write_stdin", {"session_id": 71}, "write_stdin failed: closed"))
    text = shared("agent.handoff", session=agent.session)["text"]
    assert "Started, with no result: `pytest`" in text


NOTING_STATS = """
import os
stat = os.stat
def noting(path, **options):
    with open(os.environ["NOTES"], "a") as notes:
        print(path, file=notes)
    return stat(path, **options)
os.stat = noting
"""


def test_a_start_looks_at_no_idle_transcript_of_another_worktree(tmp_path, shop):
    (tmp_path / "sitecustomize.py").write_text(NOTING_STATS)
    notes = tmp_path / "notes"
    with Daemon() as daemon:
        daemon.environment |= {"PYTHONPATH": str(tmp_path), "NOTES": str(notes)}
        # Without inotify, the watcher itself looks at every followed file.
        daemon.environment.pop("RECALL_TEST_PORTABLE", None)
        daemon.start()
        idle, new = (
            ClaudeCode(daemon.user_home, folder).prompt("hello")
            for folder in (repository(tmp_path / "other"), shop)
        )
        start(daemon, idle)
        daemon.settle()
        assert str(idle.path) in notes.read_text()
        notes.write_text("")
        start(daemon, new)
        looked_at = notes.read_text()
    assert str(new.path) in looked_at and str(idle.path) not in looked_at
