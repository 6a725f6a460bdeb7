"""What Cursor and VS Code have in common.

They also run the hooks of other harnesses, with payloads of their own. Those hooks leave them
alone: an editor is served once, through the hooks that setup gives it.
"""

import sys

from recalld_harnesses.shared.harness import Harness
from recalld_protocol import processes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The folder of VS Code's extension, in a workspace's storage.
COPILOT_CHAT = "github.copilot-chat"

# Arguments of the process that runs a window's extensions, here and on a remote machine.
_EXTENSION_HOSTS = ("--type=utility", "--type=extensionHost")
SETTINGS = "~/Library/Application Support" if sys.platform == "darwin" else "~/.config"


class Editor(Harness):
    """Its home is its `User` folder."""

    home_variable = "" if sys.platform == "darwin" else "XDG_CONFIG_HOME"

    def process(self, pid: int, cwd: str | None) -> processes.Process | None:
        return next(filter(self._is_own, processes.ancestors(pid)[1:]), None)

    def serves_many(self, process: processes.Process) -> bool:
        """Electron may rewrite its arguments as one."""
        words = " ".join(processes.arguments(process)).split()
        return any(each in words for each in _EXTENSION_HOSTS)

    def _is_own(self, process: processes.Process) -> bool:
        return self.serves_many(process)


def is_cursors(payload: "dict[str, Any]") -> bool:
    """Its variables prove nothing, since an agent may be started from one of its hooks."""
    return "cursor_version" in payload or "workspace_roots" in payload


def is_vscodes(payload: "dict[str, Any]") -> bool:
    """Claude Code always names a transcript. A window without a folder has none."""
    if path := payload.get("transcript_path"):
        return COPILOT_CHAT in str(path).lower().split("/")
    return isinstance(payload.get("timestamp"), str)
