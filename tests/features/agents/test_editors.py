"""Cursor and VS Code as hosts of hooks and tools."""

import json

import recalld_harnesses as harnesses
from recalld.features.sessions.activity import files_to_edit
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


def test_cursor_runs_its_hook_with_the_payload_appended(daemon):
    daemon("memory.add", content="Prices are in pence", kind="rule")
    daemon.recall("setup", "cursor", "--yes", "--no-import", "--no-service")
    wired = json.loads((daemon.user_home / ".cursor/hooks.json").read_text())
    (handler,) = wired["hooks"]["sessionStart"]
    payload = json.dumps({"hook_event_name": "sessionStart", "conversation_id": "chat"})
    script = f"{handler['command']} <<'END'\n{payload}\nEND"
    printed = daemon.run("sh", "-c", script, input="", environment=PATIENT).stdout
    assert "Prices are in pence" in json.loads(printed)["additional_context"]


def test_vs_codes_edit_of_several_files_names_each():
    edits = [{"filePath": path, "newString": "0"} for path in ("cart.py", "tax.py", "cart.py")]
    report = harnesses.named("vscode").hooks.parse(
        {
            "hook_event_name": "PreToolUse",
            "session_id": "chat",
            "tool_name": "multi_replace_string_in_file",
            "tool_input": {"explanation": "Zero it.", "replacements": edits},
        }
    )
    assert files_to_edit(report.tool, report.arguments) == ["cart.py", "tax.py"]
