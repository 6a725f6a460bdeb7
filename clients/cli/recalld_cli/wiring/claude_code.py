"""Claude Code: hooks and a permission in settings.json, and the MCP server in .claude.json."""

import os
from collections.abc import Iterator
from pathlib import Path

from recalld_cli.wiring.harness import SERVER, McpServer, Wiring
from recalld_cli.wiring.hooks import Hooks
from recalld_cli.wiring.settings import JsonSettings
from recalld_protocol.errors import RecallError

_EDITING_TOOLS = "Edit|Write|MultiEdit|NotebookEdit"
_ALLOWED = ("permissions", "allow")
_PERMISSION = f"mcp__{SERVER}"


class ClaudeCode(Wiring):
    name = "claude-code"
    title = "Claude Code"
    program = "claude"

    def __init__(self) -> None:
        super().__init__()
        self._settings = self._open(JsonSettings, self.folder / "settings.json")
        self._hooks = Hooks(self._settings, self.name)
        beside = self.folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
        self._server = McpServer(self._open(JsonSettings, beside / ".claude.json"), "mcpServers")

    def wire(self, recall: str) -> None:
        self._hooks.wire(recall, _EDITING_TOOLS)
        if _PERMISSION not in self._settings.get(_ALLOWED, list):
            self._settings.append(_ALLOWED, _PERMISSION)
            self._settings.changes.append(f"allow the tools of {_PERMISSION} without a prompt")
        # Otherwise the model must search for a tool before it can save anything.
        self._server.wire(recall, type="stdio", alwaysLoad=True)

    def unwire(self) -> None:
        self._hooks.unwire()
        if _PERMISSION in (allowed := self._settings.get(_ALLOWED, list)):
            self._settings.delete((*_ALLOWED, allowed.index(_PERMISSION)))
            self._settings.changes.append(f"remove the permission {_PERMISSION}")
        self._server.unwire()

    def wired_paths(self) -> list[str]:
        return [*(hook.program for hook in self._hooks), *self._server.programs()]

    def obstacles(self) -> Iterator[RecallError]:
        if self._settings.get((), dict).get("disableAllHooks"):
            yield RecallError(
                "settings",
                "Claude Code runs no hooks.",
                f"Remove disableAllHooks from {self._settings.path}.",
            )
