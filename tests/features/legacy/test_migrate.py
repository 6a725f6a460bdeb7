"""`recall migrate`, on a home that has all three tools."""

import json
import tomllib
from contextlib import closing

import apsw
import pytest

from tests.support import old_tools
from tests.support.old_tools import ds4
from tests.support.samples import pi_chain, pi_header, tick, write

KEY = "hs-7f3a9c1d5e"
EPIMETHEUS = """\ufeff{\r
  // The team's. /* "Not" a string.\r
  "apiUrl": "http://127.0.0.1:9/a//b", "bankId": 42,\r
  "autoRecallBudget": "lavish", "autoRecallTags": ["{project}"], "colour": "red",\r
  "autoRecallDisplay": true, "recallShowDateTime": false,\r
  "constantTags": ["harness:pi", "user:me",],\r
  "retainContent": {"assistant": ["text", "toolCall"], "user": ["text", "image"]},\r
  "toolFilter": {"toolResult": {"exclude": ["bash"]}},\r
  "entities": [{"text": "Acme, Inc. \\"]\\"", "type": "ORG"}], /* Known. */\r
}"""
DS4 = {
    "context": {"targetFillRatio": 0.6, "maxProjectTokens": 900, "maxPinnedTokens": 16_000},
    "privacy": {"enabled": True, "remoteProviders": {"open.router": ["normal"]}},
    "modelAwareness": {"overrides": {"a/b.5": {"contextWindow": 9000, "safetyMarginTokens": 5}}},
    "storage": {"busyTimeoutMs": 5},
}
OWN = "# Mine.\n[pi]\ndisplay = false  # Quiet.\n\n# The end.\n"


@pytest.fixture
def agent(daemon):
    (folder := daemon.user_home / ".pi/agent").mkdir(parents=True)
    return folder


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())


def snapshot(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def migrate(daemon, *flags, code=0, **environment):
    done = daemon.recall("migrate", *flags, check=False, environment=environment, cwd=daemon.root)
    assert done.returncode == code, done.stdout + done.stderr
    assert KEY not in done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in flags else done.stdout + done.stderr


def memories(daemon, **filters):
    return {each["content"]: each for each in daemon("memory.search", **filters)["hits"]}


def test_settings_and_projects_move_and_the_users_own_stay(daemon, agent):
    shop = daemon.root / "shop"
    put(agent / "epimetheus/config.jsonc", EPIMETHEUS)
    put(agent / "epimetheus/config.json", {"debug": True})
    put(agent / "epimetheus/queue/s1/tool/1.json", old_tools.queued("Unsent.", "s1", shop))
    put(agent / "ds4-context.json", DS4)
    packages = ["npm:ds4-context-engine@0.2.0", {"source": "git:x/epimetheus", "extensions": []}]
    put(agent / "settings.json", {"packages": packages})
    put(shop / ".pi/epimetheus/config.json", {"projectName": "Corner Shop"})
    put(shop / ".pi/ds4-context.json", {"project": {"maxFiles": 50}, "ranking": {"mode": "shadow"}})
    write(agent / "sessions/a/1.jsonl", [pi_header(cwd=str(shop)), *pi_chain("Said: medlar.")])
    daemon.configure(OWN)
    config, sources = daemon.home / "config.toml", snapshot(agent, shop)
    variables = {
        "HINDSIGHT_API_KEY": KEY,
        "PI_HINDSIGHT_CONTEXT_MAX_LENGTH": "70",
        "EPIMETHEUS_CONTEXT_MAX_LENGTH": "80",
        "EPIMETHEUS_AUTO_FLUSH_PENDING_ON": '["startup"]',
    }
    seq = daemon("status")["seq"]
    foreseen = migrate(daemon, "--dry-run", "--json", **variables)
    assert (config.read_text(), daemon("status")["seq"]) == (OWN, seq)

    outcome = migrate(daemon, "--json", **variables)
    assert (outcome["settings"], outcome["left"]) == (foreseen["settings"], foreseen["left"])
    assert snapshot(agent, shop) == sources
    text = config.read_text()
    assert all(line in text for line in OWN.splitlines())
    assert config.stat().st_mode & 0o777 == 0o600
    assert tomllib.loads(text) == {
        "pi": {"display": False, "planner": "managed", "old_tools": ["hindsight", "ds4"]},
        "auto_recall": {"date": False, "tags": ["{project}"], "tags_match": "any"},
        "bank": {
            "enabled": False,
            "url": "http://127.0.0.1:9/a//b",
            "name": "42",
            "api_key": KEY,
            "context_chars": 80,
            "entities": [{"text": 'Acme, Inc. "]"', "type": "ORG"}],
        },
        "context": {
            "target": 0.6,
            "code_tokens": 900,
            "models": {"a/b.5": {"context_window": 9000}},
        },
        "observations": {"entities": [{"text": 'Acme, Inc. "]"', "type": "ORG"}]},
        "flush": {"pending_on": ["start"]},
        "privacy": {"providers": {"open.router": ["normal"]}},
        "retention": {
            "assistant": ["text", "tool_call"],
            "user": ["text"],
            "exclude_results": ["bash"],
        },
        "tags": {"constant": ["user:me"]},
    }
    assert daemon("config.get")["warnings"] == []
    assert {each["where"].rpartition(" ")[2] for each in outcome["left"]} == {
        *("colour", "autoRecallBudget", "autoRecallDisplay"),
        *("storage.busyTimeoutMs", "modelAwareness.overrides.a/b.5.safetyMarginTokens"),
        *("projectName", "project.maxFiles", "ranking.mode"),
    }
    (enabled,) = (each for each in outcome["warnings"] if "still enabled" in each)
    assert "ds4-context-engine" in enabled
    assert daemon("session.search", query="medlar")["hits"]
    assert memories(daemon).keys() == {"Unsent."}

    assert 'project.name = "Corner Shop"' in migrate(daemon, "--projects", **variables)
    assert config.read_text() == text
    assert daemon("project.get", cwd=str(shop))["name"] == "Corner Shop"
    assert tomllib.loads((shop / ".recalld.toml").read_text())["code"] == {"max_files": 50}


def test_no_session_is_read_past_settings_that_cannot_be(daemon, agent):
    put(
        agent / "epimetheus/config.json", f'{{"apiKey": "{KEY}",\n"retainSessionsByDefault": fals}}'
    )
    write(agent / "sessions/a/1.jsonl", [pi_header(), *pi_chain("Said: medlar.")])
    assert "line 2" in migrate(daemon, code=1)
    assert not (daemon.home / "config.toml").exists()
    put(agent / "epimetheus/config.json", {"retainSessionsByDefault": False})
    assert migrate(daemon, "--json")["imported"]["unretained_entries"] == 1
    assert not daemon.files_holding("medlar")


def test_memoria_moves_once_and_nothing_done_here_is_undone(daemon, agent):
    folder = agent / "memoria"
    facts = [(f"m_{word}", f"Likes {word}.", ["Fruit", "x y"]) for word in ("fig", "kiwi", "lime")]
    token = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    db = old_tools.memoria_database(folder / "store", *facts, ("m_key", f"Use {token}.", []))
    rules = (
        "\ufeff# MEMORY\r\n- [h_1a] [p=90] Indent\r\n  with tabs.\r\n* Be brief.\r\n" + "x" * 5001
    )
    put(folder / "MEMORY.md", rules)
    put(folder / "synonyms.json", {"k8s": ["kubernetes"], "db": ["database"]})
    put(daemon.home / "synonyms.json", {"db": ["postgres"]})
    sources = snapshot(folder)
    assert folder / "store-wal" in sources

    def carry(**fields):
        carried = daemon("migration.carry", memoria=str(folder), **fields)
        return {name: tuple(each.values()) for name, each in carried["tallies"].items()}, carried

    expected = {"facts": (4, 0, 0), "rules": (3, 0, 0), "synonyms": (1, 0, 1)}
    assert carry(preview=True)[0] == expected
    assert not memories(daemon)
    tallies, carried = carry()
    assert tallies == expected
    assert ["rules are full" in each["cause"] for each in carried["left"]] == [True, False]
    assert snapshot(folder) == sources
    fig = daemon("memory.get", id="m_fig")
    assert (fig["tags"], fig["source"], fig["scope"]) == (["Fruit", "x y"], "chat", "global")
    assert (fig["created_at"][:10], fig["updated_at"][:10]) == ("2025-03-01", "2025-04-02")
    assert "[m_1a] [p=90] Indent with tabs." in (daemon.home / "MEMORY.md").read_text()
    assert not daemon.files_holding(token)
    assert json.loads((daemon.home / "synonyms.json").read_text()) == {
        "db": ["postgres"],
        "k8s": ["kubernetes"],
    }

    daemon("memory.edit", id="m_fig", content="Loves figs.")
    daemon("memory.delete", id=memories(daemon)["Be brief."]["id"])
    daemon("purge", memory="m_kiwi")
    db.execute("UPDATE memories SET content = 'No more.' WHERE id IN ('m_fig', 'm_lime')")
    db.close()
    assert carry()[0] == {"facts": (0, 1, 3), "rules": (0, 0, 3), "synonyms": (0, 0, 2)}
    found = memories(daemon)
    assert found["No more."]["id"] == "m_lime"
    assert "Loves figs." in found
    assert not found.keys() & {"Be brief.", "Likes kiwi."}
    assert set(folder.iterdir()) == {
        folder / each for each in ("store", "MEMORY.md", "synonyms.json")
    }

    put(folder / "store", "SQLite format 3\0 and then nothing")
    assert any(each["failed"] and "store" in each["where"] for each in carry()[1]["left"])


def test_ds4s_pins_and_claims_keep_their_scope_history_and_class(daemon, agent, tmp_path):
    def claim(id, text, scope="project", **more):
        return {"id": id, "scope": scope, "claim": text, "projectPath": str(tmp_path), **more}

    shared = [
        *pi_chain("One.", "Two."),
        ds4("pin", "m1", "add", item={"id": "p1", "scope": "session", "content": "Stay calm."}),
        ds4("memory", "m1", "add", item=claim("c1", "Port is 1.", key="port")),
        ds4("memory", "m1", "add", item=claim("c3", "Code 77.", classification="local-only")),
    ]
    branch = {"id": "p2", "scope": "branch", "content": "On this branch.", "branchLeafId": "m1"}
    own = [
        ds4("pin", "m1", "add", item=branch),
        ds4("memory", "m1", "add", item=claim("c4", "Was so.")),
        ds4("memory", "m1", "status", memoryId="c4", status="expired", reason="moved"),
        ds4("memory", "m1", "add"),
    ]
    forked = [
        ds4("pin", "m1", "status", pinId="p1", status="deleted"),
        ds4(
            "memory", "m1", "supersede", previousId="c1", item=claim("c2", "Port is 2.", key="port")
        ),
    ]
    secret = [
        old_tools.meta("h", None, retained=False),
        ds4("memory", "h", "add", item=claim("c9", "Unsaid.")),
    ]
    for id, entries in {"s1": shared + own, "s2": shared + forked, "s3": secret}.items():
        write(agent / f"sessions/{id}.jsonl", [pi_header(id, cwd=str(tmp_path)), *entries])
    sessions = [str(agent / "sessions")]
    daemon("session.import", paths=sessions)
    left = daemon("migration.carry", sessions=sessions)["left"]
    assert [(each["where"][-11:], each["failed"]) for each in left] == [
        ("s1.jsonl:10", True),
        ("/s3.jsonl:3", False),
    ]

    def pins(session):
        return {each["content"] for each in daemon("memory.standing", session=session)["pins"]}

    assert (pins("s1"), pins("s2")) == ({"Stay calm.", "On this branch."}, set())
    facts = memories(daemon, cwd=str(tmp_path))
    assert facts.keys() == {"Port is 2.", "Code 77."}
    assert facts["Code 77."]["classification"] == "local-only"
    retired = memories(daemon, statuses=["superseded", "expired"])
    assert retired["Port is 1."]["superseded_by"] == facts["Port is 2."]["id"]
    assert retired["Was so."]["reason"] == "migrated: moved"
    seq = daemon.settle()["seq"]
    again = daemon("migration.carry", sessions=sessions)["tallies"]
    assert [(each["new"], each["updated"]) for each in again.values()] == [(0, 0)] * 2
    assert daemon("status")["seq"] == seq


def test_epimetheuss_unsent_facts_move_once(shared, project, tmp_path):
    folder, session = tmp_path / "epimetheus", project.session("s")
    file = write(tmp_path / "s.jsonl", [pi_header(session, cwd=project.cwd), *pi_chain("Hello.")])
    waiting = old_tools.queued("Deploys need two approvals.", session, project.cwd, by="Ops")
    put(folder / "queue/s/tool/a.json", "\ufeff" + json.dumps(waiting))
    put(folder / "queue/s/tool/broken.json", {"content": 5})
    put(folder / "queue/s/pending/marker.json", {})
    put(folder / "queue/x/tool/.inflight/1/.claim.json", {})
    put(folder / "queue/x/tool/.inflight/1/b.json", old_tools.queued("Orphan.", "x", project.cwd))
    shared("session.import", paths=[str(file)])
    for tally in ({"new": 2, "updated": 0, "known": 0}, {"new": 0, "updated": 0, "known": 2}):
        carried = shared("migration.carry", epimetheus=[str(folder)], sessions=[str(file)])
        assert carried["tallies"] == {"facts": tally}
        assert [each["where"][-11:] for each in carried["left"]] == ["broken.json"]
    found = memories(shared, cwd=project.cwd)
    fact = found["Deploys need two approvals."]
    assert (fact["scope"], fact["session"], fact["tags"]) == ("project", session, ["process"])
    assert (fact["source"], fact["created_at"][:10]) == ("by: Ops", "2025-05-06")
    assert (found["Orphan."]["scope"], found["Orphan."]["session"]) == ("project", None)


def test_a_session_that_ds4_excluded_has_no_say_in_its_project(shared, project, tmp_path):
    def claim(id, scope="project"):
        item = {"id": project.session(id), "scope": scope, "claim": f"Claim {id}."}
        return ds4("memory", "m0", "add", item=item)

    good, bad = project.session("good"), project.session("bad")
    undoing = ds4("memory", "m0", "status", memoryId=project.session("kept"), status="invalid")
    label = old_tools.custom("f", "m0", "ds4-context-ranking-feedback-v1", {})
    said = {good: [claim("kept"), label], bad: [claim("barred"), claim("own", "session")]}
    said[bad].append({**undoing, "timestamp": tick()})
    for name, entries in said.items():
        header = pi_header(name, cwd=project.cwd)
        write(tmp_path / f"sessions/{name}.jsonl", [header, *pi_chain("Hello."), *entries])
    database = tmp_path / "ds4 #1/projects/0a.db"
    put(database, "no database" * 99)
    asked = {"sessions": [str(tmp_path / "sessions")], "ds4": str(tmp_path / "ds4 #1/context.db")}
    shared("session.import", paths=asked["sessions"])
    waited = shared("migration.carry", **asked)
    assert (waited["tallies"], waited["left"][0]["failed"]) == ({}, True)

    database.unlink()
    with closing(apsw.Connection(str(database))) as db:
        db.pragma("journal_mode", "wal")
        db.execute("CREATE TABLE project_memory_source_exclusions (project_path, session_id)")
        db.execute("INSERT INTO project_memory_source_exclusions VALUES ('', ?)", (bad,))
    sources = snapshot(database.parent)
    causes = sorted(each["cause"] for each in shared("migration.carry", **asked)["left"])
    assert [f"exclude {bad}" in causes[0], "feedback (1)" in causes[1]] == [True, True]
    assert memories(shared, session=bad).keys() == {"Claim kept.", "Claim own."}
    assert snapshot(database.parent) == sources
