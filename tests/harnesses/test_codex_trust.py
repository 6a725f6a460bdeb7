"""Codex's own verdict on the hooks, through setup, upgrade and removal."""

import json

import pytest

from tests.support.daemon import BIN

OURS = 9


def doctor_on_codex(rig):
    checks = json.loads(rig.daemon.recall("doctor", "--json", check=False).stdout)["checks"]
    return [each["state"] for each in checks if each["check"] == "codex"]


def trust(rig):
    return {hook["key"]: (hook["command"], hook["trustStatus"]) for hook in rig.codex.hooks()}


def add_own_hook(rig, command):
    path = rig.codex.folder / "hooks.json"
    settings = json.loads(path.read_text()) if path.exists() else {"hooks": {"Stop": []}}
    settings["hooks"]["Stop"].append({"hooks": [{"type": "command", "command": command}]})
    path.write_text(json.dumps(settings))


@pytest.fixture
def rig(rig):
    rig.daemon.environment["RECALLD_AUTOSTART"] = "off"
    return rig


def test_trust_outlives_a_second_setup_and_an_upgrade(rig):
    # As pipx and uv install it: a link that stays, into an environment that is replaced.
    link = rig.daemon.root / "bin é/recall"
    link.parent.mkdir()
    link.symlink_to(BIN / "recall")
    add_own_hook(rig, "echo before")
    rig.daemon.run(link, "setup", "--yes", "codex")
    assert [status for _, status in trust(rig).values()] == ["untrusted"] * (OURS + 1)
    assert doctor_on_codex(rig) == ["fail"]

    add_own_hook(rig, "echo after")
    rig.codex.trust_hooks()
    trusted = trust(rig)
    assert [status for _, status in trusted.values()] == ["trusted"] * (OURS + 2)
    assert doctor_on_codex(rig) == ["ok"]

    rig.daemon.recall("setup", "--yes", "codex")
    link.unlink()
    link.write_bytes((BIN / "recall").read_bytes())
    link.chmod(0o755)
    assert "trust" not in rig.daemon.run(link, "setup", "--yes", "codex").stdout
    assert trust(rig) == trusted

    # Another path is another command to Codex, and setup says so.
    assert "/hooks" in rig.daemon.recall("setup", "--yes", "codex").stdout
    assert (
        sorted(status for _, status in trust(rig).values()) == ["modified"] * OURS + ["trusted"] * 2
    )
    assert doctor_on_codex(rig) == ["fail"]

    rig.daemon.recall("setup", "--yes", "--remove")
    assert list(trust(rig).values()) == [("echo before", "trusted"), ("echo after", "trusted")]


def test_removal_restores_the_config_after_codex_has_written_its_trust(rig):
    (linked := rig.daemon.root / "linked").symlink_to(rig.codex.folder)
    rig.daemon.environment["CODEX_HOME"] = str(linked)
    original = (linked / "config.toml").read_text()
    rig.set_up("codex")
    assert doctor_on_codex(rig) == ["ok"]
    rig.daemon.recall("setup", "--yes", "--remove")
    assert (linked / "config.toml").read_text() == original
    assert not (linked / "hooks.json").exists()


def test_setup_adds_the_hooks_that_release_1_lacked_and_keeps_the_trust_in_the_rest(rig):
    rig.daemon.recall("setup", "--yes", "codex")
    path = rig.codex.folder / "hooks.json"
    whole = json.loads(path.read_text())
    later = {"SubagentStart", "PostToolUse"}
    earlier = {event: groups for event, groups in whole["hooks"].items() if event not in later}
    path.write_text(json.dumps({"hooks": earlier}))
    rig.codex.trust_hooks()
    trusted = trust(rig)

    assert "/hooks" in rig.daemon.recall("setup", "--yes", "codex").stdout
    assert json.loads(path.read_text()) == whole
    now = trust(rig)
    assert trusted.items() <= now.items()
    assert [now[key][1] for key in now.keys() - trusted.keys()] == ["untrusted"] * len(later)
