"""Goose: the MCP server, as an extension in config.yaml."""

from recalld_harnesses.goose import HARNESS
from recalld_harnesses.shared.wiring.harness import SERVER, McpServer
from recalld_harnesses.shared.wiring.tools_only import ToolsOnly
from recalld_harnesses.shared.wiring.yaml_settings import YamlSettings


class _Extension(McpServer):
    program_key = ("cmd",)


class GooseWiring(ToolsOnly):
    harness = HARNESS

    def _find_server(self) -> McpServer:
        return _Extension(
            self._open(YamlSettings, self.folder / "config.yaml"),
            "extensions",
            type="stdio",
            name=SERVER,
            description="Long-term memory",
            enabled=True,
            timeout=300,
        )


WIRING = GooseWiring
