"""Cline's documents of messages."""

import json

import pytest

from tests.support.transcripts import done, imported, new_id, read, said


class Cline:
    def __init__(self, home, session=None, agent=None):
        self.session, self.messages = session or new_id(), []
        folder = home / ".cline/data/sessions" / self.session
        folder.mkdir(parents=True, exist_ok=True)
        self.path = folder / f"{agent or self.session}.messages.json"
        (folder / f"{self.session}.json").write_text('{"cwd": "/srv/shop"}')

    def add(self, role, part, **metadata):
        part = {"type": "text", "text": part} if isinstance(part, str) else part
        at = 1767603600000 + len(self.messages)
        message = {"id": new_id(), "role": role, "content": [part], "ts": at, "metadata": metadata}
        self.messages.append(message)
        self.path.write_text(json.dumps({"version": 1, "messages": self.messages}))
        return self

    def tool(self, name, arguments, output):
        id = new_id()
        self.add("assistant", {"type": "tool_use", "id": id, "name": name, "input": arguments})
        result = {"type": "tool_result", "tool_use_id": id, "name": name, "content": output}
        return self.add("user", result)


@pytest.fixture
def cline(shared):
    return Cline(shared.user_home)


def test_only_the_users_words_are_the_users(shared, cline):
    cline.add(
        "user", '<user_input mode="act"><mode_notice>Now act</mode_notice>Tidy up</user_input>'
    )
    cline.add("user", "[SYSTEM] Call a tool.").add("user", "You are in a loop.", userRunSpan=0)
    cline.add("user", '<hook_context source="RunStart">\nBe brief.\n</hook_context>')
    cline.tool("ask_question", {"question": "Which?"}, "the old ones")
    cline.tool("submit_and_exit", {"summary": "Tidied."}, "Submission recorded: Tidied.")
    imported(shared, cline)
    assert said(shared, cline.session, "user") == ["Tidy up", "the old ones"]
    assert (
        said(shared, cline.session)[-1:] == said(shared, cline.session, "assistant") == ["Tidied."]
    )


def test_each_command_and_file_of_a_call_has_its_own_outcome(shared, cline):
    failed = {"result": "[Command exited with code 2]\nno rule", "error": "2", "success": False}
    passed = {"result": "fine", "success": True}
    cline.tool(
        "run_commands", {"commands": ["ls", {"command": "make", "args": ["all"]}]}, [passed, failed]
    )
    missing = {"error": "No such file", "success": False}
    cline.tool("read_files", {"files": [{"path": "gone.py"}, "cart.py"]}, [missing, passed])
    refusal = json.dumps({"error": "This tool call was rejected by the user and not executed."})
    cline.tool("run_commands", "rm -r logs", refusal)
    imported(shared, cline)
    listed, made, shown, removal = done(shared, cline.session)
    assert (listed.command, listed.failed, shown.path) == ("ls", False, "cart.py")
    assert (made.command, made.failed, made.output) == ("make all", True, "Exit code 2\nno rule")
    assert (removal.command, removal.declined) == ("rm -r logs", True)


def test_messages_that_are_taken_out_are_abandoned(shared, cline):
    imported(shared, cline.add("user", "Add a rate").add("user", "Drop the table"))
    cline.messages.pop()
    assert imported(shared, cline.add("user", "Rename it"))["entries"] == 1
    assert said(shared, cline.session, active_only=True) == ["Add a rate", "Rename it"]


def test_a_subagent_has_its_parents_folder(shared, cline):
    cline.add("user", "Delegate it")
    imported(shared, cline, Cline(shared.user_home, cline.session, "agent_1").add("user", "Count"))
    about = read(shared, f"{cline.session}__agent_1")[0]
    assert (about["parent"], about["cwd"]) == (cline.session, "/srv/shop")


def test_nothing_is_stored_while_the_sessions_folder_cannot_be_told(shared, cline):
    cline.add("user", "Plan the surprise").path.with_name(f"{cline.session}.json").write_text("{")
    result = shared("session.import", paths=[str(cline.path)])
    assert (result["entries"], result["failed_files"]) == (0, 1)
    assert "beside it, it is not valid JSON" in result["problems"][0]["cause"]
