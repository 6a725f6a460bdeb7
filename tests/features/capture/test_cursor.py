"""Cursor's database and transcripts, in the shapes that others have documented."""

import json

import pytest

from recalld_harnesses.cursor import project_name
from tests.support.daemon import eventually
from tests.support.databases import execute
from tests.support.hooks import PATIENT
from tests.support.samples import jsonl
from tests.support.transcripts import done, imported, new_id, read, said

TABLES = "".join(
    f"CREATE TABLE IF NOT EXISTS {name} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB);"
    for name in ("ItemTable", "cursorDiskKV")
)


def put(database, table, key, value):
    database.parent.mkdir(parents=True, exist_ok=True)
    execute(database, f"{TABLES} INSERT INTO {table} VALUES (?, ?)", (key, json.dumps(value)))


class Chat:
    def __init__(self, home):
        self.session, self.ids = new_id(), []
        self.user = home / ".config/Cursor/User"
        self.database = self.user / "globalStorage/state.vscdb"
        self.path = self.database / self.session

    def save(self, **fields):
        headers = [{"bubbleId": id} for id in self.ids]
        chat = {"createdAt": 1767603600000, "fullConversationHeadersOnly": headers, **fields}
        put(self.database, "cursorDiskKV", f"composerData:{self.session}", chat)
        return self

    def bubble(self, type, text="", **fields):
        self.ids.append(id := new_id())
        bubble = {"bubbleId": id, "type": type, "text": text, **fields}
        put(self.database, "cursorDiskKV", f"bubbleId:{self.session}:{id}", bubble)
        return self.save()

    def command(self, command, status="completed", **result):
        tool = {"name": "run_terminal_cmd", "rawArgs": json.dumps({"command": command})}
        return self.bubble(
            2, toolFormerData={**tool, "status": status, "result": json.dumps(result)}
        )


def transcript(home, folder, session, *texts):
    name = f".cursor/projects/{project_name(str(folder))}/agent-transcripts/{session}"
    (path := home / name / f"{session}.jsonl").parent.mkdir(parents=True)
    roles = zip(("user", "assistant"), texts, strict=False)
    lines = ({"role": r, "message": {"content": [{"type": "text", "text": t}]}} for r, t in roles)
    path.write_bytes(jsonl([*lines, {"type": "turn_ended", "status": "success"}]))
    return path


def hook(daemon, session, version, folder):
    payload = {"hook_event_name": "stop", "conversation_id": session, "cursor_version": version}
    sent = json.dumps({**payload, "workspace_roots": [str(folder)], "transcript_path": None})
    assert daemon.recall("hook", "cursor", input=sent, environment=PATIENT).stdout == ""


@pytest.fixture
def chat(shared):
    return Chat(shared.user_home)


def test_a_command_has_its_real_outcome(shared, chat):
    chat.command("make", output="no rule", exitCode=2).command("ls", output="cart.py")
    chat.command("rm -r logs", rejected=True).command("sleep 99", "cancelled")
    imported(shared, chat.command("npm start", "loading"))
    outcomes = [(each.failed, each.declined) for each in done(shared, chat.session)]
    assert outcomes == [(True, False), (False, False), (None, True), (None, False), (None, False)]


def test_a_chat_is_followed_as_it_is_written_and_revised(shared, chat):
    chat.bubble(1, "Add a rate").bubble(2, "Add").save(status="generating")
    hook(shared, chat.session, "3.20.17", "/srv/shop")
    eventually(lambda: said(shared, chat.session) == ["Add a rate"])
    chat.ids.pop()
    chat.bubble(2, "Added").bubble(1, "Drop the table")
    eventually(lambda: "Drop the table" in said(shared, chat.session))
    chat.ids.pop()
    chat.bubble(1, "Rename it")
    now = ["Add a rate", "Added", "Rename it"]
    eventually(lambda: said(shared, chat.session, active_only=True) == now)
    assert "Add" not in said(shared, chat.session)

    child = Chat(shared.user_home).bubble(1, "Count them")
    child.save(subagentInfo={"parentComposerId": chat.session})
    chat.save(subagentComposerIds=[child.session])
    eventually(lambda: shared("session.search", query="count them", mode="phrase")["hits"])
    assert read(shared, child.session)[0]["parent"] == chat.session
    assert shared("capture.status")["stalls"] == []


def test_an_old_chat_gets_its_folder_from_its_workspace_and_is_read_once(shared, chat):
    storage = chat.user / "workspaceStorage/5a1e"
    listed = {"allComposers": [{"composerId": chat.session}]}
    put(storage / "state.vscdb", "ItemTable", "composer.composerData", listed)
    (storage / "workspace.json").write_text('{"folder": "file:///srv/my%20shop"}')
    chat.save(conversation=[{"type": 1, "text": "Count the herons"}, {"type": 2, "text": "Four"}])
    put(chat.database, "ItemTable", "cursorAuth/accessToken", "the-login")
    put(chat.database, "cursorDiskKV", "composerData:empty-tab", {"createdAt": 1})
    transcript(shared.user_home, "/srv/my shop", chat.session, "Count the herons", "Four")
    assert shared.json("import")["problems"] == []
    assert said(shared, chat.session) == ["Count the herons", "Four"]
    assert read(shared, chat.session)[0]["cwd"] == "/srv/my shop"
    assert shared.refusal("session.read", session="empty-tab")
    assert not shared.files_holding("the-login")


def test_the_command_lines_transcript_is_found_and_dated(shared):
    (folder := shared.root / "night.rates").mkdir()
    time = "Monday, Jan 5, 2026, 12:30 AM (UTC+5:30)"
    prompt = f"<timestamp>{time}</timestamp>\n<user_query>\nGo\n</user_query>"
    live, old = new_id(), new_id()
    transcript(shared.user_home, folder, live, prompt, "Gone.\n\n[REDACTED]")
    hook(shared, live, "2026.02.13-41ac335", folder)
    eventually(lambda: said(shared, live) == ["Go", "Gone."])
    shared("session.import", paths=[str(transcript(shared.user_home, folder, old, prompt))])
    found = shared("session.read", session=old)
    assert found["session"]["cwd"] == str(folder)
    assert found["entries"][0]["at"].startswith("2026-01-04T19:00:00")
