"""Zed: the MCP server, as a context server in settings.json."""

from recalld_harnesses.shared.wiring.harness import McpServer
from recalld_harnesses.shared.wiring.settings import JsoncSettings
from recalld_harnesses.shared.wiring.tools_only import ToolsOnly
from recalld_harnesses.zed import HARNESS


class ZedWiring(ToolsOnly):
    harness = HARNESS

    def _find_server(self) -> McpServer:
        settings = self._open(JsoncSettings, self.folder / "settings.json")
        return McpServer(settings, "context_servers")


WIRING = ZedWiring
