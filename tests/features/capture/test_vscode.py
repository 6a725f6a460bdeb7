"""VS Code's saved chats, in the shapes that its source gives them."""

import json

import pytest

from tests.support.samples import jsonl
from tests.support.transcripts import done, imported, new_id, read, said


def request(text, *response, **fields):
    sent = {"requestId": new_id(), "timestamp": 1767603600000, "message": {"text": text}}
    return {**sent, "response": response, **fields}


def command(line, confirmed=4, **state):
    data = {"kind": "terminal", "commandLine": line, "terminalCommandState": state}
    tool = {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal"}
    return {**tool, "isConfirmed": {"type": confirmed}, "toolSpecificData": data}


class Chat:
    def __init__(self, home):
        self.session = new_id()
        self.storage = home / ".config/Code/User/workspaceStorage" / new_id()
        self.path = self.storage / "chatSessions" / f"{self.session}.jsonl"
        self.path.parent.mkdir(parents=True)

    def snapshot(self, *requests):
        chat = {"version": 3, "sessionId": self.session, "requests": requests}
        self.path.write_bytes(jsonl([{"kind": 0, "v": chat}]))
        return self

    def change(self, kind, *path, **fields):
        with self.path.open("ab") as file:
            file.write(jsonl([{"kind": kind, "k": path, **fields}]))
        return self


@pytest.fixture
def chat(shared):
    return Chat(shared.user_home)


def test_a_response_becomes_prose_edits_and_commands(shared, chat):
    file = {"scheme": "file", "path": "/srv/shop/cart.py"}
    response = (
        {"value": "Look at "},
        {"kind": "inlineReference", "inlineReference": file},
        {"value": " first."},
        {"value": "\n```\n"},
        {"kind": "codeblockUri", "uri": file},
        {"kind": "textEditGroup", "uri": file},
        {"value": "\n```\n"},
        {"value": "\nNow:\n```sh\nmake\n```"},
        command({"original": "make", "userEdited": "make all"}, exitCode=2),
        command({"original": "rm -r logs"}, confirmed=5),
        {"kind": "hologram"},
    )
    going_on = request("@agent Continue", confirmation="Continue")
    imported(shared, chat.snapshot(request("Tidy up", *response), going_on))
    assert said(shared, chat.session, "user") == ["Tidy up"]
    prose = ["Look at `cart.py` first.", "Now:\n```sh\nmake\n```"]
    assert said(shared, chat.session, "assistant") == prose
    edit, made, removal = done(shared, chat.session)
    assert (edit.path, made.command, made.failed) == (file["path"], "make all", True)
    assert removal.declined


def test_changes_are_replayed_and_one_that_removes_is_a_rewind(shared, chat):
    first = request("Add a rate", {"value": "Add"}, modelState={"value": 0})
    imported(shared, chat.snapshot().change(2, "requests", v=[first]))
    chat.change(2, "requests", 0, "response", i=0, v=[{"value": "Added"}])
    chat.change(3, "requests", 0, "modelState").change(1, "customTitle", v="Rates")
    imported(shared, chat.change(2, "requests", v=[request("Drop the table")]))
    assert said(shared, chat.session) == ["Add a rate", "Added", "Drop the table"]
    imported(shared, chat.change(2, "requests", i=1))
    assert said(shared, chat.session, active_only=True) == ["Add a rate", "Added"]
    assert read(shared, chat.session)[0]["name"] == "Rates"

    compacted = {**first, "response": [{"value": "Added"}], "modelState": {"value": 1}}
    assert imported(shared, chat.snapshot(compacted, request("Rename it")))["entries"] == 1
    chat.change(1, "requests", 7, "vote", v=1)
    (problem,) = shared("session.import", paths=[str(chat.path)])["problems"]
    assert problem["line"] == 2


def test_a_whole_storage_is_imported_with_its_old_documents(shared, chat):
    listed = shared.root / "shop.code-workspace"
    listed.write_text('{"folders": [{"path": "till"},], // The first counts.\n}')
    (chat.storage / "workspace.json").write_text(json.dumps({"workspace": listed.as_uri()}))
    old = {"version": 3, "requesterUsername": "dev", "requests": [request("Count the herons")]}
    chat.path.with_suffix(".json").write_text(json.dumps(old, indent=2))
    copy = chat.storage / f"GitHub.copilot-chat/transcripts/{chat.session}.jsonl"
    copy.parent.mkdir(parents=True)
    start = {"type": "session.start", "data": {"sessionId": "copy", "vscodeVersion": "1.130.0"}}
    copy.write_bytes(jsonl([start]))
    result = shared("session.import", paths=[str(chat.storage)])
    assert (result["entries"], result["problems"]) == (1, [])
    assert read(shared, chat.session)[0]["cwd"] == str(shared.root / "till")
