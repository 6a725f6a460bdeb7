"""Aider, Goose and Zed, whose sessions are only imported."""

import json

import pytest
import zstandard

from tests.support.databases import execute, sample
from tests.support.transcripts import done, read, said

# `$` stands for the two spaces that end Aider's own lines.
HISTORY = """
# aider chat started at 2026-01-05 09:00:00

> Aider v0.86.2$

# aider chat started at 2026-01-05 10:00:00

> Aider v0.86.2$

#### Raise the rate$
#### $
#### to 21$

It follows the law.

notes.md
```
#### Rates
> Twenty-one
```

> Applied edit to notes.md$
> Running make check$

#### /ask why?$

#### why?$

cart.py
```python
<<<<<<< SEARCH
A
=======
B
>>>>>>> REPLACE
```

> The block did not match$

#### /exit$
"""


def imported(daemon, path, cwd):
    """The sessions of that folder."""
    assert daemon("session.import", paths=[str(path)])["problems"] == []
    return [each["id"] for each in daemon("session.list", cwd=str(cwd))["sessions"]]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("$", "  "),
        lambda text: text.replace(" $", "").replace("$", ""),
        lambda text: "\ufeff" + text.lstrip().replace("$", "  ").replace("\n", "\r\n"),
    ],
    ids=["as written", "trimmed", "windows"],
)
def test_each_launch_of_aider_with_something_said_is_a_session(shared, tmp_path, saved):
    (history := tmp_path / ".aider.chat.history.md").write_bytes(saved(HISTORY).encode())
    inputs = "\n# 2026-01-05 09:00:05.5\n+/ask why?\n\n# 2026-01-05 11:30:00.5\n+/ask why?\n"
    (tmp_path / ".aider.input.history").write_text(inputs)
    (session,) = imported(shared, tmp_path, tmp_path)
    assert said(shared, session, "user") == ["Raise the rate\n\nto 21", "why?"]
    assert said(shared, session, "assistant") == ["It follows the law."]
    edit, ran = done(shared, session)
    assert (edit.path, ran.command, ran.failed) == ("notes.md", "make check", None)
    entries = shared("session.read", session=session)["entries"]
    assert (entries[0]["at"][11:16], entries[-1]["at"][11:16]) == ("10:00", "11:30")

    history.write_bytes(saved(HISTORY[HISTORY.index("\n# aider", 5) :]).encode())
    assert shared("session.import", paths=[str(history)], again=True)["entries"] == 0


def test_a_models_markdown_and_aiders_long_notices_are_not_the_users(shared, tmp_path):
    reply = "#### Plan\n\n> Quoted"
    text = f"#### Go$\n\n{reply}\n\n> Tokens: 2$\n> # It failed\n\nbecause of this$\n\nSorry.\n"
    history = tmp_path / "renamed.md"
    history.write_text(f"# aider chat started at 2026-01-05 09:00:00\n\n{text}".replace("$", "  "))
    (session,) = imported(shared, history, tmp_path)
    assert said(shared, session) == ["Go", reply, "Sorry."]


def test_a_history_that_cannot_be_read_is_not_taken_for_notes(shared, tmp_path):
    (history := tmp_path / ".aider.chat.history.md").write_text(HISTORY, encoding="utf-16")
    result = shared("session.import", paths=[str(history)])
    assert (result["failed_files"], result["memories"]) == (1, 0)
    assert "UTF-8" in result["problems"][0]["cause"]


def test_goose_rewrites_all_rows_when_it_compacts_and_only_the_summary_is_new(shared, tmp_path):
    path = sample("goose", tmp_path / "goose") / "sessions/sessions.db"
    execute(path, "UPDATE sessions SET working_dir = ?", (str(tmp_path),))
    (session,) = imported(shared, path, tmp_path)
    before = said(shared, session)
    assert "For the screen" not in "".join(before)
    execute(path, """UPDATE messages SET id = id + 100, metadata_json = '{"agentVisible":false}'""")
    for role, text, seen in (
        ("user", "The night rate is mended.", False),
        ("assistant", "Go on from the summary.", False),
        ("user", "fix the night tariff", True),
        ("user", "A hint for the model.", False),
    ):
        row = (
            role,
            json.dumps([{"type": "text", "text": text}]),
            json.dumps({"userVisible": seen}),
        )
        execute(
            path, "INSERT INTO messages VALUES (NULL, NULL, '20260105_1', ?, ?, 1767603700, ?)", row
        )
    for id, kind in (("20260105_2", "hidden"), ("20260105_3", "sub_agent")):
        row = (id, kind, str(tmp_path))
        execute(
            path,
            "INSERT INTO sessions VALUES (?, '', ?, ?, '2026-01-05 09:10:00', '', '20260105_1')",
            row,
        )
    imported(shared, path, tmp_path)
    assert said(shared, session) == [*before, "The night rate is mended."]
    assert read(shared, "goose-20260105_3-091000")[0]["parent"] == session
    assert shared.refusal("session.read", session="goose-20260105_2-091000").kind == "not_found"


def test_a_thread_that_zed_upgrades_and_saves_again_is_stored_once(shared, tmp_path):
    path = tmp_path / "threads.db"
    execute(path, "CREATE TABLE threads (id PRIMARY KEY, summary, updated_at, data_type, data)")

    def save(day, *messages, id="thread"):
        snapshot = {"worktree_snapshots": [{"worktree_path": str(tmp_path)}]}
        document = json.dumps({"messages": messages, "initial_project_snapshot": snapshot})
        row = (id, f"2026-01-{day}T09:00:00+00:00", zstandard.compress(document.encode()))
        execute(path, "REPLACE INTO threads VALUES (?, 'Rates', ?, 'zstd', ?)", row)

    turns = {"user": "Why pence?", "assistant": "Floats lose a penny."}
    save(10, *({"role": r, "segments": [{"type": "text", "text": t}]} for r, t in turns.items()))
    assert imported(shared, path, tmp_path) == ["thread"]
    mention = {"uri": {"File": {"abs_path": "/srv/cart.py"}}, "content": "the whole file"}
    save(
        11,
        {"User": {"content": [{"Text": turns["user"]}]}},
        {"Agent": {"content": [{"Text": turns["assistant"]}, {"RedactedThinking": "x"}]}},
        {"Compaction": {"Summary": "Pence it is."}},
        {"User": {"content": [{"Text": "Look at "}, {"Mention": mention}]}},
    )
    execute(path, "INSERT INTO threads VALUES ('damaged', '', '2026-01-01', 'zstd', x'00')")
    result = shared("session.import", paths=[str(path)])
    assert [each["path"] for each in result["problems"]] == [f"{path}/damaged"]
    assert said(shared, "thread") == [*turns.values(), "Pence it is.", "Look at /srv/cart.py"]
