"""Where the harnesses keep their files."""

import os
from pathlib import Path


def transcript_folders() -> list[str]:
    pi = os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    claude_code = os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    codex = os.environ.get("CODEX_HOME") or "~/.codex"
    folders = (
        f"{pi}/sessions",
        f"{claude_code}/projects",
        f"{codex}/archived_sessions",
        f"{codex}/sessions",
    )
    return [os.path.abspath(os.path.expanduser(folder)) for folder in folders]


def pi_package() -> Path:
    """The extension, as `pi install` takes it: in the checkout, or else where the wheel has it."""
    beside = Path(__file__).resolve().parents[1]
    in_checkout = beside.parent / "pi"
    return in_checkout if beside.name == "cli" else beside / "recalld_node" / "pi"


def current_session() -> str | None:
    """The session of the harness whose shell this is."""
    names = ("RECALLD_SESSION", "PI_SESSION_ID", "CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID")
    return next(filter(None, map(os.environ.get, names)), None)
