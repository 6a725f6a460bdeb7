"""Copilot CLI: a file of its own in hooks/, and the MCP server in mcp-config.json."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from recalld_harnesses.copilot import HARNESS
from recalld_harnesses.shared.wiring.flat import FlatWiring
from recalld_harnesses.shared.wiring.harness import SERVER, McpServer
from recalld_harnesses.shared.wiring.settings import JsoncSettings
from recalld_protocol.errors import RecallError


class CopilotWiring(FlatWiring):
    harness = HARNESS
    events = (
        "sessionStart",
        "userPromptSubmitted",
        "subagentStart",
        "agentStop",
        "preCompact",
        "sessionEnd",
    )
    # A command that fails is a success to it, so postToolUseFailure brings nothing.
    tools: ClassVar = {
        "preToolUse": "edit|create|apply_patch",
        "postToolUse": "bash|powershell|view",
    }

    def __init__(self) -> None:
        super().__init__()
        # It refuses a tool call whose hook fails, as this one would once recalld is gone.
        self._hooks.ending = " || true"
        servers = self._open(JsoncSettings, self.folder / "mcp-config.json")
        self._server = McpServer(servers, "mcpServers", type="local", tools=["*"])

    def obstacles(self) -> Iterator[RecallError]:
        for file in (self._hook_file, JsoncSettings(self.folder / "settings.json", {})):
            if file.get((), dict).get("disableAllHooks"):
                hint = f"Remove disableAllHooks from {file.path}."
                yield RecallError("settings", "Copilot CLI does not run recalld's hooks.", hint)

    def _hook_path(self) -> Path:
        return self.folder / "hooks" / f"{SERVER}.json"


WIRING = CopilotWiring
