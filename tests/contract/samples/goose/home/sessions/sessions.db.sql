PRAGMA journal_mode = WAL;
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, name TEXT, session_type TEXT, working_dir TEXT, created_at TIMESTAMP,
    extension_data TEXT, parent_session_id TEXT
);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, message_id TEXT, session_id TEXT, role TEXT,
    content_json TEXT, created_timestamp INTEGER, metadata_json TEXT
);

INSERT INTO sessions VALUES
    ('20260105_1', 'Night rates', 'user', '/srv/shop', '2026-01-05 09:00:00', '{}', NULL);
INSERT INTO messages (message_id, session_id, role, created_timestamp, content_json) VALUES
    ('m1', '20260105_1', 'user', 1767603601, '[{"type":"text","text":"fix the night tariff"}]'),
    ('m2', '20260105_1', 'assistant', 1767603602, '[{"type":"toolRequest","id":"c1","toolCall":{"status":"success","value":{"name":"developer__text_editor","arguments":{"command":"str_replace","path":"tariff.py","old_str":"22","new_str":"23"}}}}]'),
    ('m3', '20260105_1', 'user', 1767603602, '[{"type":"toolResponse","id":"c1","toolResult":{"status":"success","value":[{"type":"text","text":"Edited.","annotations":{"audience":["assistant"]}},{"type":"text","text":"For the screen","annotations":{"audience":["user"]}}]}}]'),
    ('m4', '20260105_1', 'assistant', 1767603603, '[{"type":"toolRequest","id":"c2","toolCall":{"status":"success","value":{"name":"shell","arguments":{"command":"pytest -k night"}}}}]'),
    ('m5', '20260105_1', 'user', 1767603604, '[{"type":"toolResponse","id":"c2","toolResult":{"status":"success","value":{"content":[{"type":"text","text":"1 failed"}],"isError":true}}}]'),
    ('m6', '20260105_1', 'assistant', 1767603605, '[{"type":"text","text":"one test still fails"}]');
