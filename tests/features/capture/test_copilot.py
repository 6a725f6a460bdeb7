"""Copilot CLI's sessions, as its schema of events describes them."""

import json

import pytest

from tests.support.hooks import PATIENT
from tests.support.samples import jsonl, tick
from tests.support.transcripts import done, imported, new_id, read, said


class Copilot:
    def __init__(self, home):
        self.session = new_id()
        self.path = home / ".copilot/session-state" / self.session / "events.jsonl"
        self.path.parent.mkdir(parents=True)
        self.event("session.start", sessionId=self.session, context={"cwd": "/srv/shop"})

    def event(self, type, agent=None, **data):
        line = {"type": type, "data": data, "id": new_id(), "timestamp": tick(), "parentId": None}
        with self.path.open("ab") as file:
            file.write(jsonl([line | ({"agentId": agent} if agent else {})]))
        return self

    def turn(self, prompt, answer):
        return self.event("user.message", content=prompt).event("assistant.message", content=answer)

    def tool(self, name, arguments, output=None, error=None, agent=None):
        call = {"toolCallId": new_id()}
        requests = [{**call, "name": name, "arguments": arguments}]
        self.event("assistant.message", agent, content="", toolRequests=requests)
        outcome = {"error": {"message": error}} if error else {"result": {"content": output}}
        return self.event("tool.execution_complete", agent, **call, success=not error, **outcome)


@pytest.fixture
def copilot(shared):
    return Copilot(shared.user_home)


def test_only_the_users_words_are_the_users(shared, copilot):
    copilot.event("user.message", content="Tidy up", transformedContent="<now>9</now> Tidy up")
    copilot.event("user.message", content="How to fill in forms", source="skill-pdf")
    copilot.event("user.message", content="Keep going", isAutopilotContinuation=True)
    refusal = "The user rejected this tool call. User feedback: keep the logs"
    copilot.tool("bash", {"command": "rm -r logs"}, error=refusal)
    copilot.tool("ask_user", {"question": "Which?"}, "User selected: the old ones")
    copilot.tool("view", {"path": "poll.txt"}, "User selected: nobody")
    imported(shared, copilot)
    assert said(shared, copilot.session, "user") == ["Tidy up", "keep the logs", "the old ones"]
    assert done(shared, copilot.session)[0].declined


def test_a_command_has_its_real_outcome_and_nothing_of_a_hook(shared, copilot):
    hooked = '\n\nTool "bash" succeeded. Additional guidance from postToolUse hooks:\nBe brief.'
    copilot.tool("bash", {"command": "make"}, f"no rule\n<exited with exit code 2>{hooked}")
    waiting = "<command with shellId: 4 is still running after 30 seconds. Use read_bash.>"
    copilot.tool("bash", {"command": "pytest"}, f"collected\n{waiting}")
    copilot.tool("read_bash", {"shellId": "4"}, "1 failed\n<shellId: 4 completed with exit code 1>")
    copilot.event("system.notification", kind={"shellId": "4", "exitCode": 1})
    for shell, command in enumerate(("npm ci", "npm start")):
        started = f"<command started in background with shellId: {shell}>"
        copilot.tool("bash", {"command": command}, started)
    copilot.event("system.notification", kind={"shellId": "0", "exitCode": 0})
    imported(shared, copilot)
    make, tests, installed, serving = done(shared, copilot.session)
    assert (make.failed, make.output) == (True, "Exit code 2\nno rule")
    assert (tests.failed, tests.output) == (True, "collected\nExit code 1\n1 failed")
    assert (installed.failed, serving.failed) == (False, None)


def test_a_subagent_in_its_parents_file_is_a_session_of_its_own(shared, copilot):
    agent = new_id()
    copilot.event("user.message", content="Delegate it").event("subagent.started", agent)
    copilot.event("user.message", agent, content="Count them", source=f"agent-{copilot.session}")
    assert imported(shared, copilot)["files"] == 1
    copilot.tool("create", {"path": "count.txt"}, "Created.", agent=agent)
    copilot.event("subagent.completed", agent).event("assistant.message", content="Four")
    imported(shared, copilot)
    assert said(shared, copilot.session) == ["Delegate it", "Four"]
    assert said(shared, agent) == ["Count them", "Created."]
    about = read(shared, agent)[0]
    assert (about["parent"], about["cwd"]) == (copilot.session, "/srv/shop")
    assert imported(shared, copilot.turn("Thanks", "Welcome"))["entries"] == 2

    stop = json.dumps({"sessionId": copilot.session, "stopReason": "end_turn"})
    shared.recall("hook", "copilot", input=stop, environment=PATIENT)
    shared.settle()
    assert shared("capture.status")["stalls"] == []


def test_lines_that_a_rewind_took_out_are_abandoned(shared, copilot):
    kept = copilot.turn("Add a rate", "Added").path.read_bytes()
    imported(shared, copilot.turn("Drop the table", "Dropped"))
    copilot.path.write_bytes(kept)
    imported(shared, copilot)
    assert said(shared, copilot.session, active_only=True) == ["Add a rate", "Added"]
    imported(shared, copilot.turn("Rename it", "Renamed"))
    assert said(shared, copilot.session, "user", active_only=True) == ["Add a rate", "Rename it"]
    assert "Dropped" in said(shared, copilot.session)


def test_a_fork_names_its_parent_and_stores_nothing_that_was_not_retained(shared, copilot):
    start = json.dumps({"sessionId": copilot.session, "cwd": "/srv/shop", "source": "new"})
    shared.recall("hook", "copilot", input=start, environment={**PATIENT, "RECALLD_RETAIN": "off"})
    copied = copilot.turn("Plan the surprise", "Planned").path.read_bytes().partition(b"\n")[2]
    shared("capture.status")
    fork = Copilot(shared.user_home)
    fork.path.write_bytes(fork.path.read_bytes() + copied)
    notice = f'Forked from "Plans" ({copilot.session}) as "Plans (fork)" ({fork.session}).'
    imported(shared, fork.event("session.info", infoType="fork", message=notice))
    assert read(shared, fork.session)[0]["parent"] == copilot.session
    assert not shared.files_holding("Plan the surprise")


def test_an_unknown_event_is_reported_and_costs_no_other(shared, copilot):
    copilot.event("session.mood").event("hologram.shown").turn("Go on", "Done")
    result = shared("session.import", paths=[str(copilot.path)])
    assert (result["entries"], [each["line"] for each in result["problems"]]) == (2, [3])


def test_the_rules_come_again_once_after_a_compaction(shared, copilot):
    def hook(**fields):
        payload = json.dumps({"sessionId": copilot.session, "cwd": "/srv/shop", **fields})
        return shared.recall("hook", "copilot", input=payload, environment=PATIENT).stdout

    shared("memory.add", content="Prices are in pence", kind="rule")
    assert "in pence" in hook(source="new")
    copilot.turn("Add a rate", "Added")
    assert hook(prompt="Yes") == ""
    copilot.event("session.compaction_complete", summaryContent="A rate was added.")
    shared("capture.status")
    assert hook(prompt="Yes", timestamp="2026-01-05T09:00:00Z") == "", "that is VS Code's"
    assert hook(prompt="Yes").count("in pence") == 1
    assert hook(prompt="Yes") == ""


def test_its_hooks_refuse_no_tool_once_recalld_is_gone(stopped):
    stopped.environment["RECALLD_AUTOSTART"] = "off"
    stopped.recall("setup", "copilot", "--yes", "--no-import", "--no-service")
    wired = json.loads((stopped.user_home / ".copilot/hooks/recalld.json").read_text())
    (handler,) = wired["hooks"]["preToolUse"]
    done = stopped.run("sh", "-c", f"/gone{handler['command']}", check=False)
    assert (done.returncode, "not found" in done.stderr) == (0, True)
