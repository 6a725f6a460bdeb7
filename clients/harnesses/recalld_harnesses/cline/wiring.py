"""Cline: a plugin for starts and prompts, hooks around tools, and the MCP server.

With hooks on tools, a plugin makes Cline print a warning of its own in every session.
"""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from recalld_harnesses.cline import HARNESS
from recalld_harnesses.shared.wiring.harness import SERVER, McpServer, Wiring
from recalld_harnesses.shared.wiring.scripts import Script, plugin_loader
from recalld_harnesses.shared.wiring.settings import JsonSettings
from recalld_protocol.errors import RecallError

_PLUGIN, _HOOK = "recalld's plugin", "recalld's hook"


class ClineWiring(Wiring):
    harness = HARNESS

    def __init__(self) -> None:
        super().__init__()
        self._plugin = self._open(Script, self.folder / "plugins" / f"{SERVER}.js")
        # It runs every file of the event's name. The user's own will hardly have this ending.
        paths = (self.folder / f"hooks/{event}.bash" for event in ("PreToolUse", "PostToolUse"))
        self._hooks = [self._open(Script, path) for path in paths]
        usual = Path(HARNESS.data(), "settings/cline_mcp_settings.json")
        moved = os.environ.get("CLINE_MCP_SETTINGS_PATH")
        self._servers = self._open(JsonSettings, Path(moved or usual))
        self._server = McpServer(self._servers, "mcpServers")

    def wired_paths(self) -> list[str]:
        parts: tuple[Script | McpServer, ...] = (self._plugin, *self._hooks, self._server)
        return [program for each in parts for program in each.programs()]

    def obstacles(self) -> Iterator[RecallError]:
        if self._servers.get(("mcpServers", SERVER), dict).get("disabled"):
            hint = f"Remove its `disabled` from {self._servers.path}."
            yield RecallError("settings", f"Cline has the MCP server {SERVER} switched off.", hint)

    def _entries(self) -> set[str]:
        return self._server.entries() | ({_PLUGIN} if self._plugin.programs() else set())

    def _wire(self, recall: str) -> None:
        self._plugin.wire(recall, _PLUGIN, plugin_loader(Path(__file__).with_name("plugin.js")))
        for hook in self._hooks:
            hook.wire(recall, _HOOK, lambda path: f"{shlex.quote(path)} hook cline || true\n")
        self._server.wire(recall)

    def _unwire(self, own: set[str]) -> None:
        # Only setup writes that file.
        own.discard(_PLUGIN)
        self._plugin.unwire(_PLUGIN)
        for hook in self._hooks:
            hook.unwire(_HOOK)
        self._server.unwire(own)


WIRING = ClineWiring
