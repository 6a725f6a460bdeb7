"""What is particular to the settings of these three."""

import json

import pytest

import recalld_harnesses as harnesses

RECALL = "/opt/bin/recall"
OWN = [{"hooks": [{"type": "command", "command": "bell"}]}]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RECALLD_HOME", str(tmp_path / "store"))
    for name in ("gemini", "qwen", "droid"):
        monkeypatch.delenv(harnesses.named(name).home_variable, raising=False)
    return tmp_path


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def set_up(name, *, remove=False):
    wiring = harnesses.named(name).wiring()
    wiring.unwire() if remove else wiring.wire(RECALL)
    wiring.save(wired=not remove)
    return wiring


@pytest.mark.parametrize(
    ("name", "file", "settings", "hint"),
    [
        ("gemini", ".gemini", {"hooksConfig": {"enabled": False}}, "hooksConfig.enabled"),
        ("gemini", ".gemini", {"hooksConfig": {"disabled": [f"{RECALL} hook gemini"]}}, "disabled"),
        ("gemini", ".gemini", {"mcp": {"allowed": ["docs"]}}, "mcp.allowed"),
        ("qwen", ".qwen", {"mcp": {"excluded": ["recall*"]}}, "mcp.excluded"),
        ("qwen", ".qwen", {"disableAllHooks": True}, "disableAllHooks"),
        ("droid", ".factory", {"hooks": {"hooksDisabled": True}}, "/hooks"),
    ],
)
def test_a_switch_that_defeats_the_wiring_is_named_and_left(home, name, file, settings, hint):
    text = f"// Mine.\n{json.dumps(settings)} /* The end. */"
    path = put(home / file / "settings.json", text)
    (obstacle,) = set_up(name).obstacles()
    assert hint in obstacle.hint
    set_up(name, remove=True)
    assert path.read_text() == text


@pytest.mark.parametrize("name", ["hooks.json", "hooks/hooks.json"])
def test_droids_hooks_go_where_they_count_and_hide_none_of_the_users(home, name):
    files = [
        put(home / ".factory/settings.json", {"hooks": {"Stop": OWN}, "blockOnMcpLoad": False}),
        put(home / ".factory" / name, {"SessionStart": OWN}),
    ]
    before = [each.read_text() for each in files]
    set_up("droid")
    settings, hooks = (json.loads(each.read_text()) for each in files)
    in_force = settings["hooks"] | hooks
    assert [event for event, groups in in_force.items() if groups[:1] == OWN] == [
        "Stop",
        "SessionStart",
    ]
    assert all("hook droid" in str(groups[-1]) for groups in in_force.values())
    set_up("droid", remove=True)
    assert [each.read_text() for each in files] == before


def test_droids_own_copies_of_the_hooks_are_removed_too(home):
    set_up("droid")
    wired = json.loads((home / ".factory/settings.json").read_text())["hooks"]
    put(home / ".factory/hooks.json", wired | {"Notification": OWN})
    assert not set_up("droid").changed()
    set_up("droid", remove=True)
    assert [each.name for each in (home / ".factory").iterdir()] == ["hooks.json"]
    assert json.loads((home / ".factory/hooks.json").read_text()) == {"Notification": OWN}
