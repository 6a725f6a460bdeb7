PRAGMA journal_mode = WAL;
CREATE TABLE session (
    id TEXT PRIMARY KEY, project_id TEXT, parent_id TEXT, directory TEXT, title TEXT, revert TEXT,
    time_created INTEGER, time_updated INTEGER
);
CREATE TABLE message (
    id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, time_updated INTEGER, data TEXT
);
CREATE TABLE part (
    id TEXT PRIMARY KEY, message_id TEXT, session_id TEXT, time_updated INTEGER, data TEXT
);
CREATE TABLE session_message (
    id TEXT PRIMARY KEY, session_id TEXT, type TEXT, seq INTEGER, time_created INTEGER,
    time_updated INTEGER, data TEXT
);

INSERT INTO session VALUES
    ('ses_night', 'shop', NULL, '/srv/shop', 'Night rates', NULL, 1767603600000, 1767603609000);
INSERT INTO message VALUES
    ('msg_1', 'ses_night', 1767603601000, 1767603601000, '{"role":"user"}'),
    ('msg_2', 'ses_night', 1767603602000, 1767603603000, '{"role":"assistant","time":{"completed":1767603603000}}'),
    ('msg_3', 'ses_night', 1767603604000, 1767603605000, '{"role":"assistant","time":{"completed":1767603605000}}'),
    ('msg_4', 'ses_night', 1767603606000, 1767603607000, '{"role":"assistant","time":{"completed":1767603607000}}');
INSERT INTO part VALUES
    ('prt_1', 'msg_1', 'ses_night', 1767603601000, '{"type":"text","text":"\"fix the night tariff\""}'),
    ('prt_2', 'msg_1', 'ses_night', 1767603601000, '{"type":"text","text":"An attached file","synthetic":true}'),
    ('prt_3', 'msg_2', 'ses_night', 1767603602000, '{"type":"step-start"}'),
    ('prt_4', 'msg_2', 'ses_night', 1767603603000, '{"type":"tool","tool":"edit","callID":"call_1","state":{"status":"completed","input":{"filePath":"tariff.py","oldString":"22","newString":"23"},"output":"Edited.","metadata":{}}}'),
    ('prt_5', 'msg_3', 'ses_night', 1767603605000, '{"type":"tool","tool":"bash","callID":"call_2","state":{"status":"completed","input":{"command":"pytest -k night"},"output":"1 failed","metadata":{"exit":1}}}'),
    ('prt_6', 'msg_4', 'ses_night', 1767603607000, '{"type":"text","text":"one test still fails","time":{"start":1767603606500,"end":1767603607000}}');
