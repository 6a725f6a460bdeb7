"""Cursor and VS Code also run the hooks of other harnesses, with payloads of their own.

Those hooks leave them alone: an editor is served once, through the hooks that setup gives it.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The folder of VS Code's extension, in a workspace's storage.
COPILOT_CHAT = "github.copilot-chat"


def is_cursors(payload: "dict[str, Any]") -> bool:
    """Its variables prove nothing, since an agent may be started from one of its hooks."""
    return "cursor_version" in payload or "workspace_roots" in payload


def is_vscodes(payload: "dict[str, Any]") -> bool:
    """Claude Code always names a transcript. A window without a folder has none."""
    if path := payload.get("transcript_path"):
        return COPILOT_CHAT in str(path).lower().split("/")
    return isinstance(payload.get("timestamp"), str)
