import pytest

from tests.support.hooks import ask, end, start
from tests.support.samples import repository
from tests.support.transcripts import ClaudeCode, Codex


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
