"""Gemini CLI and its fork, Qwen Code: hooks and the MCP server in one settings.json."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, ClassVar

from recalld_harnesses.shared.wiring.harness import SERVER, McpServer, Wiring
from recalld_harnesses.shared.wiring.hooks import Hooks
from recalld_harnesses.shared.wiring.settings import JsoncSettings
from recalld_protocol.errors import RecallError

# Newer releases of Qwen Code count in seconds, but still take this as milliseconds.
_TIMEOUT_MS = 10_000


class GeminiFamilyWiring(Wiring):
    events: ClassVar[tuple[str, ...]]
    matchers: ClassVar[dict[str, str]]
    server_options: ClassVar[dict[str, Any]]

    def __init__(self) -> None:
        super().__init__()
        self._settings = self._open(JsoncSettings, self.folder / "settings.json")
        timeouts = dict.fromkeys(self.events, _TIMEOUT_MS)
        self._hooks = Hooks(self._settings, self.harness.name, timeouts)
        self._server = McpServer(self._settings, "mcpServers", **self.server_options)

    def wired_paths(self) -> list[str]:
        return [*(hook.program for hook in self._hooks), *self._server.programs()]

    def obstacles(self) -> Iterator[RecallError]:
        def names_server(setting: str) -> bool:
            listed = self._settings.get(("mcp", setting), list)
            return any(fnmatchcase(SERVER, str(each)) for each in listed)

        if names_server("excluded"):
            yield self._obstacle("does not start recalld's tools", "mcp.excluded")
        elif self._settings.get(("mcp", "allowed"), list) and not names_server("allowed"):
            yield self._obstacle("does not start recalld's tools", "mcp.allowed")

    def _obstacle(self, effect: str, setting: str) -> RecallError:
        hint = f"Change {setting} in {self._settings.path}."
        return RecallError("settings", f"{self.harness.title} {effect}.", hint)

    def _entries(self) -> set[str]:
        return self._hooks.entries() | self._server.entries()

    def _wire(self, recall: str) -> None:
        self._hooks.wire(recall, self.matchers)
        self._server.wire(recall)

    def _unwire(self, own: set[str]) -> None:
        self._server.unwire(own)
        self._hooks.unwire(own)
