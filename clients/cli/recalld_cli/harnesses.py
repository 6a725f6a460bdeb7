"""Where the harnesses keep their files."""

import os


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
