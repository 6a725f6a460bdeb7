"""Claude Code: hooks and a permission in settings.json, and the MCP server in .claude.json."""

import os
from collections.abc import Iterator
from pathlib import Path

from recalld_harnesses.claude_code import HARNESS
from recalld_harnesses.shared.wiring.harness import SERVER, McpServer, Wiring
from recalld_harnesses.shared.wiring.hooks import Hooks
from recalld_harnesses.shared.wiring.settings import JsonSettings
from recalld_protocol.errors import RecallError

_TOOLS = {
    "PreToolUse": "Edit|Write|MultiEdit|NotebookEdit",
    "PostToolUse": "Bash|PowerShell|Read",
    "PostToolUseFailure": "Bash|PowerShell",
}
_ALLOWED = ("permissions", "allow")
_PERMISSION = f"mcp__{SERVER}"
_PERMISSION_ENTRY = f"the permission {_PERMISSION}"


class ClaudeCodeWiring(Wiring):
    harness = HARNESS

    def __init__(self) -> None:
        super().__init__()
        self._settings = self._open(JsonSettings, self.folder / "settings.json")
        self._hooks = Hooks(self._settings, HARNESS.name)
        beside = self.folder if os.environ.get("CLAUDE_CONFIG_DIR") else Path.home()
        servers = self._open(JsonSettings, beside / ".claude.json")
        # Without `alwaysLoad`, the model must search for a tool before it can save anything.
        self._server = McpServer(servers, "mcpServers", type="stdio", alwaysLoad=True)

    def wired_paths(self) -> list[str]:
        return [*(hook.program for hook in self._hooks), *self._server.programs()]

    def obstacles(self) -> Iterator[RecallError]:
        if self._settings.get((), dict).get("disableAllHooks"):
            yield RecallError(
                "settings",
                "Claude Code runs no hooks.",
                f"Remove disableAllHooks from {self._settings.path}.",
            )

    def _entries(self) -> set[str]:
        allowed = {_PERMISSION_ENTRY} if _PERMISSION in self._settings.get(_ALLOWED, list) else ()
        return {*self._hooks.entries(), *self._server.entries(), *allowed}

    def _wire(self, recall: str) -> None:
        self._hooks.wire(recall, _TOOLS)
        if _PERMISSION not in self._settings.get(_ALLOWED, list):
            self._settings.append(_ALLOWED, _PERMISSION)
            self._settings.changes.append(f"allow the tools of {_PERMISSION} without a prompt")
        self._server.wire(recall)

    def _unwire(self, own: set[str]) -> None:
        self._hooks.unwire(own)
        allowed = self._settings.get(_ALLOWED, list)
        if _PERMISSION in allowed and _PERMISSION_ENTRY not in own:
            self._settings.delete((*_ALLOWED, allowed.index(_PERMISSION)))
            self._settings.changes.append(f"remove {_PERMISSION_ENTRY}")
        self._server.unwire(own)

    def _perhaps_own(self) -> set[str]:
        """The permission does no harm without the server, so it goes only if setup added it.

        That is evident if its place was empty, or if it follows a `hooks` that setup made.
        """
        settings, names = self._settings, list(self._settings.get((), dict))
        groups = (
            each for each in settings.get(("hooks",), dict).values() if isinstance(each, list)
        )
        made_both = (
            self.was_wired
            and names[-2:] == ["hooks", "permissions"]
            and not settings.was_blank(("hooks",))
            and sum(map(len, groups)) == len(list(self._hooks)) > 0
            and not any(settings.was_blank(hook.key[:2]) for hook in self._hooks)
        )
        was_empty = any(settings.was_blank(_ALLOWED[:depth]) for depth in range(3))
        return set() if made_both or was_empty else {_PERMISSION_ENTRY}


WIRING = ClaudeCodeWiring
