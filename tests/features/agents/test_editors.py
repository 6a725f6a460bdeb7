"""Cursor and VS Code run Claude Code's hooks too."""

import json

from tests.support.hooks import PATIENT


def test_an_editor_is_not_taken_for_claude_code(daemon):
    daemon("memory.add", content="Prices are in pence", kind="rule")
    foreign = daemon.root / "GitHub.copilot-chat/transcripts/chat.jsonl"
    foreign.parent.mkdir(parents=True)
    foreign.write_text('{"of": "another shape"}\n')
    start = {"hook_event_name": "SessionStart", "session_id": "chat", "source": "new"}
    sent = (
        {"cursor_version": "3.20.17", "transcript_path": None, "hook_event_name": "sessionStart"},
        {"workspace_roots": ["/srv/shop"], "transcript_path": str(daemon.root / "chat.jsonl")},
        {"timestamp": "2026-01-05T09:00:00.000Z", "transcript_path": str(foreign)},
        {"timestamp": "2026-01-05T09:00:00.000Z"},
    )
    for fields in sent:
        payload = json.dumps(start | fields)
        done = daemon.recall("hook", "claude-code", input=payload, environment=PATIENT)
        assert (done.stdout, done.stderr) == ("", "")
    assert daemon("session.list")["sessions"] == []
    assert daemon("capture.status")["stalls"] == []
