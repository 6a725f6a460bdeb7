"""The settings of Goose, Zed and OpenCode, as people keep them."""

import pytest
import yaml

import recalld_harnesses as harnesses
from recalld_protocol.errors import RecallError

FILES = {"goose": "config.yaml", "zed": "settings.json", "opencode": "opencode.jsonc"}
OTHER = "extensions:  # mine\n    other:\n        cmd: x\n        args:\n        - |\n          a\n"


@pytest.fixture(autouse=True)
def scratch_home(tmp_path, monkeypatch):
    for name in ("HOME", "RECALLD_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "GOOSE_PATH_ROOT"):
        monkeypatch.delenv(name, raising=False)


def written(name, text, file=None):
    path = harnesses.named(name).wiring().folder / (file or FILES[name])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def wire(name, recall):
    wiring = harnesses.named(name).wiring()
    wiring.wire(recall) if recall else wiring.unwire()
    wiring.save(wired=bool(recall))
    return set(harnesses.named(name).wiring().wired_paths())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("goose", ""),
        ("goose", "# nothing yet"),
        ("goose", "---\nGOOSE_MODEL: a"),
        ("goose", "extensions: {}  # none\nGOOSE_MODEL: a\n"),
        ("goose", "extensions:\n\n# The model\nGOOSE_MODEL: a\n"),
        ("goose", OTHER),
        ("goose", "extensions:\n  other:\n    enabled:\n"),
        ("goose", f"\ufeff{OTHER}\n# Modèle\nGOOSE_MODEL: a".replace("\n", "\r\n")),
        ("zed", '// Zed settings\n{\n  "theme": "One", // dark\n}\n'),
        ("opencode", '{\n  // mine\n  "mcp": {"other": {"type": "remote"},},\n}'),
    ],
)
def test_wiring_follows_a_move_and_comes_out_exactly(name, text):
    path = written(name, text)
    for recall in ("/old/recall", '/new: "#1"/recall'):
        assert wire(name, recall) == {recall}
    if name == "goose":
        entry = yaml.safe_load(path.read_bytes())["extensions"]["recalld"]
        assert (entry["cmd"], entry["args"], entry["enabled"]) == (recall, ["mcp"], True)
    assert wire(name, None) == set()
    assert (path.read_bytes(), list(path.parent.iterdir())) == (text.encode(), [path])


def test_removal_works_after_goose_has_rewritten_its_file():
    path = written("goose", OTHER)
    wire("goose", "/bin/recall")
    settings = yaml.safe_load(path.read_text())
    settings["extensions"]["recalld"] |= {"envs": {}, "bundled": None, "enabled": False}
    path.write_text(yaml.safe_dump(settings))
    (obstacle,) = harnesses.named("goose").wiring().obstacles()
    assert "switched off" in obstacle.message
    wire("goose", None)
    assert yaml.safe_load(path.read_text()) == yaml.safe_load(OTHER)


@pytest.mark.parametrize(
    ("name", "file", "text", "cause"),
    [
        ("goose", None, "extensions: {other: {cmd: x}}\n", "cannot be edited safely"),
        ("goose", None, "a: 1\rb: 2\r", "CR alone"),
        ("goose", None, "a: 1\n\tb: 2\n", "not valid YAML.*line 2"),
        ("goose", None, "extensions:\n  - other\n", "extensions must be an object"),
        ("zed", None, '{"context_servers": {"recalld": {"url": "x"}}}', "another MCP server"),
        ("opencode", "plugins/recalld.js", "export const Mine = () => ({})", "not recalld's"),
    ],
)
def test_a_file_that_cannot_take_it_is_left_alone(name, file, text, cause):
    path = written(name, text, file)
    with pytest.raises(RecallError, match=cause):
        wire(name, "/bin/recall")
    assert path.read_bytes() == text.encode()
