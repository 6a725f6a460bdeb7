"""VS Code: a file of hooks that its settings name, and the MCP server in mcp.json."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from recalld_harnesses.shared.wiring.flat import FlatWiring
from recalld_harnesses.shared.wiring.harness import SERVER, McpServer
from recalld_harnesses.shared.wiring.settings import JsoncSettings
from recalld_harnesses.vscode import HARNESS
from recalld_protocol.errors import RecallError

# It takes no absolute path, and Copilot CLI would also run a file in the usual folder.
_HOOK_FILE = f"~/.vscode/{SERVER}-hooks.json"
_LOCATION = ("chat.hookFilesLocations", _HOOK_FILE)
_ENTRY = f"{_HOOK_FILE} in {_LOCATION[0]}"


class VsCodeWiring(FlatWiring):
    harness = HARNESS
    events = ("SessionStart", "UserPromptSubmit", "SubagentStart", "PreCompact", "Stop")
    # It ignores matchers.
    tools: ClassVar = {"PreToolUse": "", "PostToolUse": ""}

    def __init__(self) -> None:
        super().__init__()
        self._settings = self._open(JsoncSettings, self.folder / "settings.json")
        servers = self._open(JsoncSettings, self.folder / "mcp.json")
        self._server = McpServer(servers, "servers", type="stdio")

    def obstacles(self) -> Iterator[RecallError]:
        switches = {"chat.useHooks": self._settings.get((), dict), _HOOK_FILE: self._locations()}
        for name in (name for name, table in switches.items() if table.get(name) is False):
            hint = f"Set {name} to true in {self._settings.path}."
            yield RecallError("settings", "VS Code does not run recalld's hooks.", hint)

    def _hook_path(self) -> Path:
        return Path(_HOOK_FILE).expanduser()

    def _locations(self) -> dict[str, object]:
        return self._settings.get(_LOCATION[:1], dict)

    def _entries(self) -> set[str]:
        return super()._entries() | ({_ENTRY} if _HOOK_FILE in self._locations() else set())

    def _wire(self, recall: str) -> None:
        super()._wire(recall)
        if _HOOK_FILE not in self._locations():
            self._settings.put(_LOCATION, True)
            self._settings.changes.append(f"name {_ENTRY}")

    def _unwire(self, own: set[str]) -> None:
        super()._unwire(own)
        if _HOOK_FILE in self._locations() and _ENTRY not in own:
            self._settings.delete(_LOCATION)
            self._settings.changes.append(f"remove {_ENTRY}")


WIRING = VsCodeWiring
