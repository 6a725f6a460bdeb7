"""Where the harnesses keep their files."""

import os


def transcript_folders() -> list[str]:
    pi = os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    return [os.path.abspath(os.path.expanduser(os.path.join(pi, "sessions")))]
