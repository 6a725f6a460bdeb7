CREATE TABLE threads (
    id TEXT PRIMARY KEY, summary TEXT, updated_at TEXT, data_type TEXT, data BLOB, parent_id TEXT,
    folder_paths TEXT, created_at TEXT
);

-- Zed also reads a document that is not compressed.
INSERT INTO threads VALUES ('0198c0de-0000-7000-8000-00000000002e', 'Night rates',
'2026-01-05T09:00:09.123456789+00:00', 'json', CAST('{"version": "0.3.0", "messages": [
    {"User": {"id": "u1", "content": [{"Text": "fix the night tariff"}]}},
    {"Agent": {
        "content": [{"ToolUse": {"id": "c1", "name": "edit_file", "input": {"path": "shop/tariff.py"}}}],
        "tool_results": {"c1": {"tool_use_id": "c1", "is_error": false, "content": {"Text": "Edited."}}}
    }},
    {"Agent": {
        "content": [{"ToolUse": {"id": "c2", "name": "terminal",
            "input": {"type": "json", "value": {"command": "pytest -k night", "cd": "shop"}}}}],
        "tool_results": {"c2": {"tool_use_id": "c2", "is_error": false, "content": [
            {"Text": "Command \"pytest -k night\" failed with exit code 1.\n\n```\n1 failed\n```"}
        ]}}
    }},
    "Resume",
    {"Agent": {"content": [{"Text": "one test still fails"}], "tool_results": {}}}
]}' AS BLOB), NULL, '/srv/shop', '2026-01-05T09:00:00+00:00');
