"""Cursor: hooks in hooks.json, and the MCP server in mcp.json."""

from typing import ClassVar

from recalld_harnesses.cursor import HARNESS
from recalld_harnesses.shared.wiring.flat import FlatWiring
from recalld_harnesses.shared.wiring.harness import McpServer
from recalld_harnesses.shared.wiring.settings import JsoncSettings


class CursorWiring(FlatWiring):
    harness = HARNESS
    events = ("sessionStart", "beforeSubmitPrompt", "stop", "preCompact", "sessionEnd")
    tools: ClassVar = {"postToolUse": "Shell|Read|Write", "postToolUseFailure": "Shell"}

    def __init__(self) -> None:
        super().__init__()
        self._server = McpServer(self._open(JsoncSettings, self.folder / "mcp.json"), "mcpServers")


WIRING = CursorWiring
