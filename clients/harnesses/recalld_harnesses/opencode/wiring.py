"""OpenCode: a file in `plugins/` that loads `plugin.js`, and the MCP server in its settings."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recalld_harnesses.opencode import HARNESS
from recalld_harnesses.shared.wiring.harness import SERVER, McpServer, Wiring
from recalld_harnesses.shared.wiring.scripts import Script, plugin_loader
from recalld_harnesses.shared.wiring.settings import JsoncSettings
from recalld_protocol.errors import RecallError

_PLUGIN = Path(__file__).with_name("plugin.js")
_ENTRY = "recalld's plugin"
# OpenCode merges them all, and itself edits the first that there is.
_SETTINGS = ("opencode.jsonc", "opencode.json", "config.json")


class _Server(McpServer):
    program_key = ("command", 0)

    def _entry(self, recall: str) -> dict[str, Any]:
        return {**self._options, "command": [recall, "mcp"]}


class OpenCodeWiring(Wiring):
    harness = HARNESS

    def __init__(self) -> None:
        super().__init__()
        self._loader = self._open(Script, self.folder / "plugins" / f"{SERVER}.js")
        names = [name for name in _SETTINGS if os.path.exists(self.folder / name)]
        files = [self._open(JsoncSettings, self.folder / each) for each in names or _SETTINGS[1:2]]
        settings = next((f for f in files if SERVER in f.get(("mcp",), dict)), files[0])
        self._server = _Server(settings, "mcp", args=None, type="local")

    def wired_paths(self) -> list[str]:
        return [*self._loader.programs(), *self._server.programs()]

    def obstacles(self) -> Iterator[RecallError]:
        return self._server.obstacles(HARNESS.title)

    def _entries(self) -> set[str]:
        return self._server.entries() | ({_ENTRY} if self._loader.programs() else set())

    def _wire(self, recall: str) -> None:
        self._loader.wire(recall, _ENTRY, plugin_loader(_PLUGIN))
        self._server.wire(recall)

    def _unwire(self, own: set[str]) -> None:
        # Only setup writes that file.
        own.discard(_ENTRY)
        self._loader.unwire(_ENTRY)
        self._server.unwire(own)


WIRING = OpenCodeWiring
