"""OpenCode's database, and with it what holds for all sessions that are rewritten."""

import itertools
import json
from contextlib import closing

import apsw
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.daemon import eventually
from tests.support.databases import sample
from tests.support.transcripts import done, read, said

_clock = itertools.count(1_767_700_000_000, 1000)


class Chat:
    """One session in a database that stays open, as it does while OpenCode runs."""

    def __init__(self, daemon, db, cwd, parent=None):
        self.daemon, self.db, self.cwd = daemon, db, str(cwd)
        self.id = f"ses_{next(_clock)}"
        self.path = f"{db.filename}/{self.id}"
        row = (self.id, parent, self.cwd, next(_clock))
        db.execute("INSERT INTO session VALUES (?, 'p', ?, ?, 'Title', NULL, ?, 0)", row)

    def add(self, role, *parts, closed=True):
        id = f"msg_{(now := next(_clock))}"
        data = json.dumps({"role": role, "time": {"completed": now} if closed else {}})
        with self.db:
            row = (id, self.id, now, data)
            self.db.execute("INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)", row)
            self.revise(id, *parts)
        return id

    def revise(self, id, *parts):
        with self.db:
            self.db.execute("DELETE FROM part WHERE message_id = ?", (id,))
            for number, part in enumerate(parts):
                data = json.dumps({"type": "text", "text": part} if isinstance(part, str) else part)
                row = (f"{id}_{number}", id, self.id, next(_clock), data)
                self.db.execute("INSERT INTO part VALUES (?, ?, ?, ?, ?)", row)

    def delete(self, id):
        self.db.execute("DELETE FROM message WHERE id = ?", (id,))

    def report(self, **params):
        where = {"session": self.id, "transcript": self.path, "cwd": self.cwd}
        self.daemon("agent.report", harness="opencode", **where, **params)

    def imported(self, **params):
        result = self.daemon("session.import", paths=[self.path], **params)
        assert result["problems"] == []
        return result["entries"]

    def active(self):
        return said(self.daemon, self.id, active_only=True)


def tool(name, status, **state):
    return {"type": "tool", "tool": name, "callID": name, "state": {"status": status, **state}}


@pytest.fixture
def db(tmp_path):
    with closing(apsw.Connection(str(sample("opencode", tmp_path / "data") / "opencode.db"))) as db:
        db.execute("PRAGMA synchronous = OFF; DELETE FROM session")
        yield db


@pytest.fixture
def chat(shared, db, tmp_path):
    return Chat(shared, db, tmp_path)


EDITS = st.tuples(
    st.sampled_from(["add", "revise", "delete"]), st.integers(0, 5), st.sampled_from("ab")
)


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(EDITS, min_size=4, max_size=10))
def test_after_any_edits_the_active_branch_is_the_session_as_it_is_now(shared, db, tmp_path, edits):
    chat = Chat(shared, db, tmp_path)
    now = {chat.add("user", "first"): "first"}
    for kind, place, text in edits:
        later = list(now)[1:]
        if kind == "add" or not later:
            now[chat.add("assistant", text)] = text
        elif kind == "revise":
            chat.revise(id := later[place % len(later)], text)
            now[id] = text
        else:
            chat.delete(id := later[place % len(later)])
            del now[id]
        chat.imported()
        assert chat.active() == list(now.values())
    assert chat.imported(again=True) == 0
    assert chat.active() == list(now.values())


def test_a_revert_rewinds_at_once_and_can_be_taken_back(chat):
    chat.add("user", "one")
    second = chat.add("user", "two")
    chat.imported()
    for revert, left in [(json.dumps({"messageID": second}), ["one"]), (None, ["one", "two"])] * 2:
        chat.db.execute("UPDATE session SET revert = ?", (revert,))
        assert (chat.imported(), chat.active()) == (0, left)


def test_sessions_are_followed_through_the_log_and_each_part_is_stored_once(chat, shared):
    other = Chat(shared, chat.db, chat.cwd)
    for each in (chat, other):
        each.report()
    shared.settle()
    chat.add("user", "run it")
    other.add("user", "meanwhile")
    words = {"type": "text", "text": "Running it.", "time": {"start": next(_clock)}}
    answer = chat.add("assistant", {**words, "text": "Runn"}, closed=False)
    eventually(lambda: (chat.active(), other.active()) == (["run it"], ["meanwhile"]))

    words["time"]["end"], command = next(_clock), {"command": "make"}
    chat.revise(answer, words, tool("bash", "running", input=command))
    eventually(lambda: [each.failed for each in done(shared, chat.id)] == [None])
    ended = tool("bash", "completed", input=command, output="boom", metadata={"exit": 2})
    assert shared.stop() == 0
    chat.revise(answer, words, ended)
    shared.start()
    eventually(lambda: said(shared, chat.id) == ["run it", "Running it.", "Exit code 2\nboom"])

    chat.db.execute("DELETE FROM session")
    assert shared("capture.status")["stalls"] == []


def test_a_revision_brings_back_nothing_that_was_purged_or_not_retained(chat, shared):
    first = chat.add("user", "hello")
    chat.add("assistant", "the vault word is zebrafinch")
    chat.imported()
    shared("purge", text="zebrafinch")
    chat.revise(first, "hello again")
    chat.imported()
    assert chat.active()[0] == "hello again"

    private = Chat(shared, chat.db, chat.cwd)
    secret = private.add("user", "about the kingfisher")
    private.report(overrides={"RECALLD_RETAIN": "0"})
    private.report(overrides={})
    private.revise(secret, "more about the kingfisher")
    private.add("user", "in the open")
    private.report()
    shared.settle()
    assert private.active() == ["in the open"]
    assert shared.files_holding("zebrafinch") + shared.files_holding("kingfisher") == []


def test_only_the_users_words_are_the_users(chat, shared):
    chat.add(
        "user", '"say \\"hi\\" twice"\npiped text', {"type": "text", "text": "x", "synthetic": True}
    )
    refusal = "The user rejected permission to use this specific tool call"
    error = f"{refusal} with the following feedback: use pnpm"
    refused = tool("bash", "error", input={"command": "npm i"}, error=error)
    asked = tool("question", "completed", output="Answered", metadata={"answers": [["Blue"], []]})
    chat.add("assistant", refused, asked)
    ran = "The following tool was executed by the user"
    chat.add("user", {"type": "text", "text": ran, "synthetic": True})
    chat.add("assistant", tool("bash", "completed", input={"command": "ls"}, output="a.py"))
    chat.imported()
    assert said(shared, chat.id, "user") == [
        'say "hi" twice\npiped text',
        "use pnpm",
        "Blue",
        "a.py",
    ]
    assert [each.declined for each in done(shared, chat.id)] == [True, False]


def test_a_crash_and_a_broken_row_cost_only_themselves(chat, shared):
    chat.add("user", "one")
    chat.add("assistant", "cut off", closed=False)
    chat.add("oracle", "of a later version")
    broken = chat.add("user", "two")
    chat.db.execute("UPDATE part SET data = '{' WHERE message_id = ?", (broken,))
    chat.add("assistant", "three")
    result = shared("session.import", paths=[chat.db.filename])
    assert (result["files"], result["unknown_lines"], result["broken_lines"]) == (1, 1, 1)
    assert chat.active() == ["one", "cut off", "three"]


def test_subagents_that_start_together_keep_their_own_words(chat, shared):
    children = [Chat(shared, chat.db, chat.cwd, chat.id) for _ in "ab"]
    for child, task in zip(children, ("read a.py", "read b.py"), strict=True):
        child.add("user", task)
    chat.db.execute("UPDATE message SET time_created = ?", (next(_clock),))
    shared("session.import", paths=[chat.db.filename])
    assert [child.active() for child in children] == [["read a.py"], ["read b.py"]]
    assert read(shared, children[0].id)[0]["parent"] == chat.id


def test_a_session_goes_on_in_the_tables_of_opencode_2(chat, shared):
    first = int(chat.add("user", "one").removeprefix("msg_"))
    chat.imported()
    state = {"status": "completed", "input": {"command": "make"}, "content": [{"text": "boom"}]}
    call = {"type": "tool", "id": "c", "name": "shell", "state": {**state, "metadata": {"exit": 2}}}
    messages = [
        ("user", {"text": "one"}),
        ("synthetic", {"text": "a reminder"}),
        ("assistant", {"content": [call], "time": {"completed": first}}),
        ("compaction", {"status": "completed", "summary": "It failed."}),
        ("assistant", {"content": [{"type": "text", "text": "still typ"}]}),
    ]
    chat.db.execute("CREATE TABLE session_v2 AS SELECT * FROM session")
    for seq, (kind, data) in enumerate(messages):
        row = (f"m{seq}", chat.id, kind, seq, first + seq, json.dumps(data))
        chat.db.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, 0, ?)", row)
    assert chat.imported() == 3
    assert chat.active() == ["one", "Exit code 2\nboom", "It failed."]


def test_a_database_that_cannot_be_read_is_named_with_the_cause(chat, shared, tmp_path):
    chat.db.execute("DROP TABLE message")
    damaged = tmp_path / "damaged.db"
    damaged.write_bytes(b"SQLite format 3\0" + b"\xff" * 5000)
    result = shared("session.import", paths=[chat.db.filename, str(damaged)])
    assert result["failed_files"] == 2
    assert [each["cause"] for each in result["problems"]] == [
        "its database has an unknown layout: no such table: message",
        "its database is damaged",
    ]
