"""Where the harnesses keep their files."""

import os
from pathlib import Path

HARNESS_OF_VARIABLE = {
    "CLAUDE_CODE_SESSION_ID": "claude-code",
    "CODEX_THREAD_ID": "codex",
    "PI_SESSION_ID": "pi",
}
SESSION_VARIABLES = ("RECALLD_SESSION", *HARNESS_OF_VARIABLE)
_FOLDERS = {
    "pi": ("PI_CODING_AGENT_DIR", "~/.pi/agent"),
    "claude-code": ("CLAUDE_CONFIG_DIR", "~/.claude"),
    "codex": ("CODEX_HOME", "~/.codex"),
}
_TRANSCRIPTS = {
    "pi": ["sessions"],
    "claude-code": ["projects"],
    "codex": ["archived_sessions", "sessions"],
}


def folder(harness: str) -> str:
    variable, usual = _FOLDERS[harness]
    return os.path.abspath(os.path.expanduser(os.environ.get(variable) or usual))


def transcript_folders(*harnesses: str) -> list[str]:
    """Those of all harnesses, unless some are named."""
    return [
        os.path.join(folder(harness), name)
        for harness in harnesses or _TRANSCRIPTS
        for name in _TRANSCRIPTS[harness]
    ]


def pi_package() -> Path:
    """The extension, as `pi install` takes it: in the checkout, or else where the wheel has it."""
    beside = Path(__file__).resolve().parents[1]
    in_checkout = beside.parent / "pi"
    return in_checkout if beside.name == "cli" else beside / "recalld_node" / "pi"


def current_session() -> str | None:
    """The session of the harness whose shell this is."""
    return next(filter(None, map(os.environ.get, SESSION_VARIABLES)), None)
