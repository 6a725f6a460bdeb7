import pytest

from tests.support.daemon import BIN

CLAUDE_SETTINGS = """\
{
    "model": "opus",
    "permissions": {"allow": ["Bash(make:*)"], "deny": [ ]},
    "hooks": {
        "Stop": [
            {"hooks": [{"type": "command", "command": "notify-send fini\\u0301 ✓"}]}
        ],
        "PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint 'it"}]}],
        "PreCompact": []
    },
    "cleanupPeriodDays": 3e1
}
"""
CODEX_CONFIG = """\
# Mine.
model   = "gpt-5.5"  # Aligned.
notes = '''
[mcp_servers.recalld]
'''

[mcp_servers.docs]
command = "docs-server"

# For reviews.
[profiles.review]
model = "other"
# The end.
"""
USER_FILES = {
    ".claude/settings.json": CLAUDE_SETTINGS,
    ".claude.json": '{\n  "numStartups": 3,\n  "mcpServers": {}\n}',
    ".codex/hooks.json": '{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"bell"}]}]}}',
    ".codex/config.toml": CODEX_CONFIG,
    ".pi/agent/settings.json": '{\n\t"packages": [\n\t\t"npm:kit",\n\t\t{"source": "x"}\n\t]\n}\n',
}


@pytest.fixture
def user(stopped):
    """Someone who has settings of their own for each harness, and no systemd."""
    stopped.environment |= {"PATH": str(BIN), "RECALLD_AUTOSTART": "off"}
    for name, text in USER_FILES.items():
        (stopped.user_home / name).parent.mkdir(parents=True, exist_ok=True)
        (stopped.user_home / name).write_text(text)
    return stopped


@pytest.fixture
def user_manager(user):
    """Stands in for `systemctl --user`. The returned file gets a line for each call."""
    program = user.root / "bin/systemctl"
    program.parent.mkdir()
    program.write_text(
        f'#!/bin/sh\necho "$*" >> {user.root}/calls\n'
        '[ "$2" != is-active ] || echo "${UNIT_STATE:-active}"\n'
    )
    program.chmod(0o755)
    user.environment["PATH"] += f":{program.parent}"
    return user.root / "calls"
