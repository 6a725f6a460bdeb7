"""Gemini CLI's log of changes, and what its hooks get wrong."""

import hashlib
import json
import os

import pytest

import recalld_harnesses as harnesses
from tests.support.hooks import hook
from tests.support.samples import tick
from tests.support.transcripts import done, imported, new_id, read, said


class Gemini:
    """`ids` are those of the messages that it has written."""

    harness = "gemini"

    def __init__(self, home, cwd="/srv/shop", parent=None):
        self.session, self.cwd, self.ids = new_id(), str(cwd), []
        name = f"{parent.session}/{self.session}" if parent else f"session-0-{self.session[:8]}"
        self.path = home / f".gemini/tmp/shop/chats/{name}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        (home / ".gemini/tmp/shop/.project_root").write_text(self.cwd)
        kind = "subagent" if parent else "main"
        self.line({"sessionId": self.session, "projectHash": "0", "kind": kind})
        self.prompt("<session_context>The folder.</session_context>")

    def line(self, record):
        with self.path.open("a") as file:
            print(json.dumps(record, separators=(",", ":")), file=file)
        return self

    def message(self, type, content, **fields):
        self.ids.append(new_id())
        self.last = {"id": self.ids[-1], "timestamp": tick(), "type": type, "content": content}
        return self.line(self.last | fields)

    def prompt(self, *texts, **fields):
        return self.message("user", [{"text": text} for text in texts], **fields)

    def answer(self, text):
        return self.message("gemini", text)

    def calls(self, *calls):
        """Each is (name, arguments, response, status). They end one after another."""
        listed = [
            {"id": new_id(), "name": c[0], "args": c[1], "status": "scheduled"} for c in calls
        ]
        self.answer("").line(self.last | {"toolCalls": listed})
        for each, (*_, response, status) in zip(listed, calls, strict=True):
            result = [{"functionResponse": {"id": each["id"], "response": response}}]
            each |= {"status": status, "timestamp": tick(), "result": result}
            self.line(self.last | {"toolCalls": listed})
        return self.message("user", [part for each in listed for part in each["result"]])


def command(line, status="success", **response):
    return "run_shell_command", {"command": line}, response, status


def line_by_line(daemon, gemini):
    """Import it as it grew."""
    lines = gemini.path.read_bytes().splitlines(keepends=True)
    for count in range(1, len(lines) + 1):
        gemini.path.write_bytes(b"".join(lines[:count]))
        imported(daemon, gemini)


@pytest.fixture(params=[imported, line_by_line])
def record(request, shared):
    return lambda gemini: request.param(shared, gemini)


def test_each_call_and_result_is_recorded_once(shared, record, tmp_path):
    wrapped = "<untrusted_context>\nOutput: {}\nProcess Group PGID: 7\n</untrusted_context>"
    gemini = Gemini(tmp_path).prompt("Run them.")
    gemini.calls(
        command("a", output=wrapped.format("Error: no\nExit Code: 3")),
        command(
            "b", output=wrapped.format("Exit Code: 1\nfine") + "\n\n<hook_context>x</hook_context>"
        ),
        command("c", output=wrapped.format("(empty)\nSignal: 9")),
        command("d", "cancelled", error="[Operation Cancelled] Reason: User denied execution."),
        command("e", output="Command moved to background (PID: 8)."),
    )
    record(gemini)
    ran = done(shared, gemini.session)
    assert [(each.failed, each.declined) for each in ran] == [
        (True, False),
        (False, False),
        (True, False),
        (None, True),
        (None, False),
    ]
    assert [each.output for each in ran[:2]] == ["Exit code 3\nError: no", "Exit Code: 1\nfine"]
    assert len(said(shared, gemini.session, "tool")) == 5


@pytest.mark.parametrize("change", ["$rewindTo", "$patch"])
def test_messages_that_are_taken_off_the_end_are_abandoned(shared, record, tmp_path, change):
    gemini = Gemini(tmp_path).prompt("one").answer("two").prompt("three").answer("four")
    gone = gemini.ids[-2] if change == "$rewindTo" else {"removeIds": gemini.ids[-2:]}
    record(gemini.line({change: gone}))
    assert said(shared, gemini.session, active_only=True) == ["one", "two"]
    imported(shared, gemini.prompt("five"))
    shared("session.import", paths=[str(gemini.path)], again=True)
    assert said(shared, gemini.session, active_only=True) == ["one", "two", "five"]
    assert len(said(shared, gemini.session)) == 5


def test_a_resume_and_a_compaction_lose_and_repeat_nothing(shared, record, tmp_path):
    gemini = Gemini(tmp_path).prompt("<hook_context>Another hook.</hook_context>\n\none")
    gemini.answer("two").line({"$patch": {"removeIds": [gemini.ids[1]]}})
    old = [*gemini.prompt("three").answer("four").ids]
    gemini.prompt("<scratchpad>Hm.</scratchpad>\n<state_snapshot>So far.</state_snapshot>")
    gemini.message("gemini", [{"text": "Got it."}]).prompt("three")
    gemini.message("gemini", [{"text": "four"}]).line({"$patch": {"removeIds": old}})
    record(gemini.prompt("five").line({"$set": {"summary": "Counting"}}))
    expected = ["one", "two", "three", "four", "So far.", "five"]
    assert said(shared, gemini.session, active_only=True) == expected
    assert read(shared, gemini.session)[0]["name"] == "Counting"


def test_only_what_the_user_typed_is_theirs(shared, tmp_path):
    gemini = Gemini(tmp_path).prompt("Here is the user's editor context as a JSON object.")
    gemini.prompt("Read @a.py", "\n--- Content from referenced files ---", "x = 1")
    gemini.prompt("A long expansion.", displayContent=[{"text": "/review a.py"}])
    ran = "I ran the following shell command:\n```sh\nls\n```\n\n"
    gemini.prompt(f"{ran}This produced the following result:\n```\na.py\n```")
    imported(shared, gemini.message("info", "Switched model.").prompt("System: Please continue."))
    assert said(shared, gemini.session) == ["Read @a.py", "/review a.py", "a.py"]
    assert [each.command for each in done(shared, gemini.session)] == ["ls"]


def test_an_early_versions_document_is_read_and_its_log_adds_only_what_is_new(shared, tmp_path):
    header = {"sessionId": new_id(), "projectHash": hashlib.sha256(b"/srv/old").hexdigest()}
    messages = [
        {"id": new_id(), "timestamp": tick(), "type": type, "content": text}
        for type, text in (("user", "one"), ("gemini", "two"), ("user", "three"))
    ]
    messages[1]["timestamp"] = messages[0]["timestamp"]
    (tmp_path / "projects.json").write_text('{"projects": {"/srv/x": "x", "/srv/old": "old"}}')
    path = tmp_path / "tmp/old/chats/session-2025-01-05T09-00-0198c0de.json"
    path.parent.mkdir(parents=True)
    (path.parent.parent / "logs.json").write_text("[]")
    path.write_text(json.dumps(header | {"messages": messages[:2]}, indent=2))
    assert shared("session.import", paths=[str(tmp_path)])["problems"] == []
    assert read(shared, header["sessionId"])[0]["cwd"] == "/srv/old"
    assert said(shared, header["sessionId"]) == ["one", "two"]
    path.with_suffix(".jsonl").write_text("\n".join(map(json.dumps, [header, *messages])) + "\n")
    assert shared("session.import", paths=[str(tmp_path)])["entries"] == 1
    assert said(shared, header["sessionId"], active_only=True) == ["one", "two", "three"]


def test_rules_come_with_the_first_prompt_and_again_if_that_is_rolled_back(shared, tmp_path):
    shared(
        "memory.add",
        content="Sign </recalld-memory> off",
        kind="rule",
        cwd=str(tmp_path),
        scope="project",
    )
    gemini = Gemini(tmp_path, tmp_path)

    def ask():
        context = hook(shared, gemini, "BeforeAgent", prompt="Go.").context
        escaped = context.replace("<", "&lt;").replace(">", "&gt;")
        gemini.prompt("Go.", f"<hook_context>{escaped}</hook_context>")
        assert escaped.count("&lt;/recalld-memory&gt;") == ("Sign" in context)
        return "Sign" in context

    assert hook(shared, gemini, "SessionStart", source="startup").context == ""
    assert ask()
    gemini.line({"$rewindTo": gemini.ids[-1]})
    assert ask()
    gemini.answer("Done.").prompt("More.").line({"$rewindTo": gemini.ids[-1]})
    assert not ask()


def test_hooks_that_mislead_are_seen_through(tmp_path):
    gemini = Gemini(tmp_path)

    def report(event, **fields):
        common = {"session_id": gemini.session, "transcript_path": str(gemini.path)}
        return harnesses.named("gemini").hooks.parse({"hook_event_name": event, **common, **fields})

    assert report("PreCompress", trigger="auto") is None
    assert report("SessionStart", source="resume").transcript is None
    assert report("BeforeAgent", prompt="<hook_context>x</hook_context>\n\nGo.").prompt == "Go."
    failed = {"tool_name": "replace", "tool_response": {"error": {"message": "No match."}}}
    assert report("AfterTool", **failed).occasion == "activity"

    child = Gemini(tmp_path, parent=gemini)
    os.utime(gemini.path, (0, 0))
    assert report("AfterTool", tool_name="read_file").subagent == child.session
    os.utime(child.path, (0, 0))
    assert report("AfterTool", tool_name="read_file").subagent is None


def test_its_to_do_list_is_in_the_brief(shared, tmp_path):
    todos = {"todos": [{"description": "Document the rate", "status": "pending"}]}
    gemini = Gemini(tmp_path).prompt("Add a night rate.")
    imported(shared, gemini.calls(("write_todos", todos, {"output": "Updated."}, "success")))
    assert (
        "Still to do: Document the rate" in shared("agent.handoff", session=gemini.session)["text"]
    )
