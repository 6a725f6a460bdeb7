import codecs
import json
import os
import shlex
import shutil
import stat
import tomllib

import pytest

from recalld_harnesses.pi.wiring import pi_package
from tests.support.daemon import BIN
from tests.support.samples import pi_header, pi_message

RECALL = str(BIN / "recall")
EVENTS = """
    SessionStart UserPromptSubmit PreToolUse PostToolUse Stop SubagentStart SubagentStop
    PreCompact SessionEnd
""".split()


def snapshot(user):
    files = (path for path in user.user_home.rglob("*") if path.is_file())
    return {str(path.relative_to(user.user_home)): path.read_bytes() for path in files}


def read(user, name):
    text = (user.user_home / name).read_text(encoding="utf-8-sig")
    return tomllib.loads(text) if name.endswith(".toml") else json.loads(text)


def commands(settings, event):
    return [hook["command"] for group in settings["hooks"][event] for hook in group["hooks"]]


def assert_wired(user, recall=RECALL):
    for name, harness in ((".claude/settings.json", "claude-code"), (".codex/hooks.json", "codex")):
        for event in EVENTS:
            ours = [each for each in commands(read(user, name), event) if " hook " in each]
            assert ours == [f"{shlex.quote(recall)} hook {harness}"]
    for server in (
        read(user, ".claude.json")["mcpServers"]["recalld"],
        read(user, ".codex/config.toml")["mcp_servers"]["recalld"],
    ):
        assert (server["command"], server["args"]) == (recall, ["mcp"])
    assert read(user, ".claude/settings.json")["permissions"]["allow"].count("mcp__recalld") == 1
    assert read(user, ".pi/agent/settings.json")["packages"].count(str(pi_package())) == 1


def is_subsequence(part, whole):
    rest = iter(whole)
    return all(each in rest for each in part)


@pytest.mark.parametrize(
    "saved",
    [
        lambda _, content: content,
        lambda _, content: content.rstrip().replace(b"\n", b"\r\n"),
        lambda name, content: (b"" if "hooks" in name else codecs.BOM_UTF8) + content,
        lambda _, content: b"",
        lambda name, _: b"\n" if name.endswith(".toml") else b"{ }\n",
        lambda *_: None,
    ],
    ids=["plain", "CRLF and no last newline", "BOM", "empty", "blank", "missing"],
)
def test_setup_only_adds_and_removal_restores_every_byte(user, saved):
    for name, content in snapshot(user).items():
        (user.user_home / name).unlink()
        if (content := saved(name, content)) is not None:
            (user.user_home / name).write_bytes(content)
    original = snapshot(user)

    assert "/hooks" in user.recall("setup", "--yes").stdout
    assert_wired(user)
    wired = snapshot(user)
    for name, content in original.items():
        assert is_subsequence(content, wired[name])
        assert wired[name].count(b"\r\n") == (wired[name].count(b"\n") if b"\r" in content else 0)
    assert "Nothing to change" in user.recall("setup").stdout
    assert snapshot(user) == wired

    user.recall("setup", "--remove", "--yes")
    assert snapshot(user) == original


def test_removal_keeps_what_the_user_changed_meanwhile(user):
    def edit(name, old, new):
        path = user.user_home / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    original = snapshot(user)
    user.recall("setup", "--yes")
    edit(".claude/settings.json", '"mcp__recalld"', '"mcp__recalld", "Read"')
    edit(".codex/config.toml", '"approve"', '"prompt"')
    edit(".codex/config.toml", '"deferred"]\n', '"deferred"]\n\n# Dark.\n[tui]\ntheme = "ink"\n')
    assert "Nothing to change" in user.recall("setup").stdout
    user.start().recall("setup", "--remove", "--yes")
    assert user.process.wait(60) == 0
    assert snapshot(user) == original | {
        ".claude/settings.json": original[".claude/settings.json"].replace(b')"]', b')", "Read"]'),
        ".codex/config.toml": original[".codex/config.toml"] + b'\n# Dark.\n[tui]\ntheme = "ink"\n',
    }


def test_codex_loses_the_waiting_time_that_release_1_set_and_keeps_the_users(user):
    config, grace = user.user_home / ".codex/config.toml", "mcp_optional_startup_grace_ms"
    user.recall("setup", "--yes", "codex")
    assert grace not in read(user, ".codex/config.toml")
    config.write_text(f"{grace} = 5000\n{config.read_text()}")
    receipts = json.loads((user.home / "setup.json").read_text())
    receipts[str(config.parent)]["added"] = {grace: 5000}
    (user.home / "setup.json").write_text(json.dumps(receipts))
    user.recall("setup", "--yes", "codex")
    assert grace not in read(user, ".codex/config.toml")
    user.recall("setup", "--yes", "--remove")
    config.write_text(f"{grace} = 5000\n")
    user.recall("setup", "--yes", "codex")
    user.recall("setup", "--yes", "--remove")
    assert config.read_text() == f"{grace} = 5000\n"


def test_nothing_changes_without_agreement(user):
    original = snapshot(user)
    shown = user.recall("setup", "--dry-run").stdout
    assert all(name in shown for name in original)
    assert f"{RECALL} hook claude-code" in shown
    assert "starts on demand" in shown
    plan = user.json("setup", "--dry-run")
    assert [len(each["files"]) for each in plan["harnesses"]] == [2, 2, 1]
    assert not plan["applied"]
    for answer in ("n\n", "\n", ""):
        assert user.recall("setup", input=answer, check=False).returncode == 1
    assert user.recall("setup", "--json", check=False).returncode == 2
    assert snapshot(user) == original
    assert not list(user.home.iterdir())
    user.recall("setup", input="y\n")
    assert_wired(user)


def test_links_and_modes_are_kept(user):
    link, target = user.user_home / ".codex/config.toml", user.root / "dotfiles/codex.toml"
    target.parent.mkdir()
    link.rename(target)
    link.symlink_to("../../dotfiles/codex.toml")
    target.chmod(0o640)
    for arguments in ((), ("--remove",)):
        user.recall("setup", "--yes", *arguments)
        assert ("approve" in target.read_text()) == (not arguments)
        assert link.is_symlink()
        assert stat.S_IMODE(target.stat().st_mode) == 0o640
        assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (".claude/settings.json", b'{\n  // Mine.\n  "model": "opus"\n}', "line 2 column 3"),
        (".claude/settings.json", b'{"hooks": {"Stop": {}}}', "hooks.Stop must be a list"),
        (".claude.json", b"[]", "must be an object"),
        (".claude.json", b'{"mcpServers": {"recalld": {"url": "x"}}}', "another MCP server"),
        (".codex/config.toml", b"model = gpt", "not valid TOML"),
        (".codex/config.toml", b'mcp_servers = {docs = {command = "x"}}', "inline"),
        (".codex/hooks.json", codecs.BOM_UTF8 + b"{}", "byte order mark"),
        (".pi/agent/settings.json", "{}".encode("utf-16"), "not UTF-8"),
        (".pi/agent/settings.json", None, "read-only"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_harness_with_unusable_settings_is_left_alone(user, name, content, cause):
    path = user.user_home / name
    path.write_bytes(content) if content else path.chmod(0o444)
    original = snapshot(user)
    done = user.recall("setup", "--yes", check=False)
    assert done.returncode == 1
    assert str(path) in done.stderr
    assert cause in done.stderr
    unchanged = {each for each, content in snapshot(user).items() if content == original[each]}
    assert unchanged == {each for each in original if each[:3] == name[:3]}


def test_only_installed_or_named_harnesses_are_wired_where_their_variables_say(user):
    shutil.rmtree(user.user_home / ".pi")
    original = snapshot(user)
    moved = {name: user.root / name for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME")}
    for folder in moved.values():
        folder.mkdir()
    user.environment |= {name: str(folder) for name, folder in moved.items()}
    user.environment["PI_CODING_AGENT_DIR"] = str(user.root / "pi")

    def written(*arguments):
        changed = user.json("setup", "--yes", *arguments)["harnesses"]
        paths = (file["path"] for each in changed for file in each["files"])
        return [path.removeprefix(f"{user.root}/") for path in paths]

    assert written("codex") == ["CODEX_HOME/hooks.json", "CODEX_HOME/config.toml"]
    assert written() == ["CLAUDE_CONFIG_DIR/settings.json", "CLAUDE_CONFIG_DIR/.claude.json"]
    assert written("pi") == ["pi/settings.json"]
    assert written("--remove", "pi") == ["pi/settings.json"]
    assert len(list(moved["CODEX_HOME"].iterdir())) == 2
    assert snapshot(user) == original


def test_a_moved_installation_is_repaired_in_place(user):
    old = user.root / 'my "old" $tools\'/recall'
    old.parent.mkdir()
    shutil.copy(RECALL, old)
    user.run(old, "setup", "--yes")
    assert_wired(user, str(old))
    # As if the extension too had been elsewhere.
    for path in (user.user_home / ".pi/agent/settings.json", user.home / "setup.json"):
        path.write_text(path.read_text().replace(str(pi_package()), str(user.root / "old")))
    shutil.rmtree(old.parent)

    checks = json.loads(user.recall("doctor", "--json", check=False).stdout)["checks"]
    gone = {each["check"] for each in checks if "no longer exists" in each["message"]}
    assert gone == {"claude-code", "codex", "pi"}
    user.recall("setup", "--yes")
    assert_wired(user)
    assert len(read(user, ".pi/agent/settings.json")["packages"]) == 3


def test_hooks_that_the_user_wrote_are_not_doubled(user):
    own = {"type": "command", "command": "RECALLD_TAGS_EXTRA=x recall hook codex", "timeout": 4}
    hooks = user.user_home / ".codex/hooks.json"
    hooks.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [own]}]}}))
    user.recall("setup", "--yes", "codex")
    assert read(user, ".codex/hooks.json")["hooks"]["Stop"] == [{"hooks": [own]}]


def test_history_is_imported_only_when_the_user_agrees(user):
    del user.environment["RECALLD_AUTOSTART"]
    transcript = user.user_home / ".pi/agent/sessions/--srv-shop--/one.jsonl"
    transcript.parent.mkdir(parents=True)
    lines = (pi_header(), pi_message("a", None, "the kiln fires on Tuesdays"))
    transcript.write_text("".join(json.dumps(line) + "\n" for line in lines))

    assert "recall import" in user.recall("setup", "pi", input="y\nn\n").stdout
    user.recall("setup", "--remove", "--yes")
    user.recall("setup", "--yes", "--no-import")
    assert user.json("status")["entries"] == 0
    user.recall("setup", "--remove", "--yes")
    assert "Imported 1 entry" in user.recall("setup", input="y\ny\n").stdout
    assert "Tuesdays" in user("recall", query="kiln")["text"]


def test_the_service_is_installed_once_and_removed_with_the_rest(user, user_manager):
    original = snapshot(user)
    assert user.json("setup", "--yes", "--no-service")["service"] == "none"
    assert [user.json("setup", "--yes")["service"] for _ in range(2)] == ["install", "keep"]
    assert user_manager.read_text().count("enable recalld.socket") == 1
    assert str(user.socket) in (user.user_home / ".config/systemd/user/recalld.socket").read_text()

    other = {"RECALLD_HOME": str(user.root / "other")}
    assert user.json("setup", "--dry-run", environment=other)["service"] == "none"
    assert user.json("setup", "--yes", "--remove", "pi")["service"] == "keep"
    assert user.json("setup", "--yes", "--remove")["service"] == "remove"
    assert snapshot(user) == original


def test_managed_mode_is_offered_once_and_never_assumed(user):
    config = user.home / "config.toml"
    config.write_text("# Mine.\n[pi]\ndisplay = true  # Shown.\n")
    assert "choose what pi's model is sent" in user.recall("setup", "pi", input="y\ny\n").stdout
    assert config.read_text() == '# Mine.\n[pi]\nplanner = "managed"\ndisplay = true  # Shown.\n'
    user.recall("setup", "pi", "--yes", "--planner", "off")
    assert tomllib.loads(config.read_text())["pi"]["planner"] == "off"


def test_hard_links_are_kept(user):
    original = snapshot(user)
    twins = {name: user.root / f"twin-{index}" for index, name in enumerate(original)}
    for name, twin in twins.items():
        twin.hardlink_to(user.user_home / name)
    for arguments in ((), ("--remove",)):
        user.recall("setup", "--yes", *arguments)
        for name, twin in twins.items():
            assert twin.samefile(user.user_home / name)
            assert (twin.read_bytes() == original[name]) == bool(arguments)


def test_removal_leaves_the_entries_that_the_user_had(user):
    def hooks(harness):
        handler = {"type": "command", "command": f"{RECALL} hook {harness}"}
        return {"hooks": {"Stop": [{"hooks": [handler]}]}}

    own = {
        ".claude/settings.json": {"permissions": {"allow": ["mcp__recalld"]}}
        | hooks("claude-code"),
        ".claude.json": {"mcpServers": {"recalld": {"command": RECALL, "args": ["mcp"]}}},
        ".codex/hooks.json": hooks("codex"),
        ".pi/agent/settings.json": {
            "packages": [os.path.relpath(pi_package(), user.user_home / ".pi/agent")]
        },
    }
    for name, settings in own.items():
        (user.user_home / name).write_text(json.dumps(settings))
    server = f'[mcp_servers.recalld]\ncommand = "{RECALL}"\nargs = ["mcp"]\n'
    (user.user_home / ".codex/config.toml").write_text(server)
    original = snapshot(user)
    for _ in range(2):
        user.recall("setup", "--yes")
    assert read(user, ".claude.json")["mcpServers"]["recalld"]["alwaysLoad"]
    for _ in range(2):
        assert "the permission mcp__recalld" in user.recall("setup", "--yes", "--remove").stdout
        assert snapshot(user) == original


@pytest.mark.parametrize("again", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        '{"permissions": {"allow": ["mcp__recalld"]}}',
        '{"hooks": {}, "permissions": {"allow": ["Read", "mcp__recalld"]}}',
        '{"permissions": {"allow": []}}',
        '{"model": "opus"}',
    ],
)
def test_removal_with_a_receipt_of_release_1(user, settings, again):
    (user.user_home / ".claude/settings.json").write_text(settings)
    original = snapshot(user)
    user.recall("setup", "--yes")
    receipts = json.loads((path := user.home / "setup.json").read_text())
    for receipt in receipts.values():
        del receipt["own"]
    path.write_text(json.dumps(receipts))
    if again:
        user.recall("setup", "--yes")
    user.recall("setup", "--yes", "--remove")
    assert snapshot(user) == original
