"""Factory Droid: hooks in settings.json or hooks.json, and the MCP server in mcp.json.

An event that hooks.json names hides the same event in settings.json, and Droid's /hooks screen
copies all of them there. So each hook goes into the file that counts for its event.
"""

from collections.abc import Iterator

from recalld_harnesses.droid import HARNESS
from recalld_harnesses.shared.wiring.harness import SERVER, McpServer, Wiring
from recalld_harnesses.shared.wiring.hooks import TIMEOUT_SECONDS, Hooks
from recalld_harnesses.shared.wiring.settings import JsoncSettings
from recalld_protocol.errors import RecallError

# It drops what is said before a tool.
_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "PreCompact", "SessionEnd")
_TOOLS = {"PostToolUse": "Execute|Read|Edit|MultiEdit|Create|ApplyPatch"}
# Otherwise `droid exec` never tells the model of tools whose server was still starting.
_WAIT = "blockOnMcpLoad"


class DroidWiring(Wiring):
    harness = HARNESS

    def __init__(self) -> None:
        super().__init__()
        self._settings = self._open(JsoncSettings, self.folder / "settings.json")
        path, older = self.folder / "hooks.json", self.folder / "hooks/hooks.json"
        is_older = older.exists() and not path.exists()
        self._own_file = self._open(JsoncSettings, older if is_older else path)
        self._servers = self._open(JsoncSettings, self.folder / "mcp.json")
        self._server = McpServer(self._servers, "mcpServers", type="stdio")

    def wired_paths(self) -> list[str]:
        programs = (hook.program for hooks in self._in_force() for hook in hooks)
        return [*programs, *self._server.programs()]

    def obstacles(self) -> Iterator[RecallError]:
        switches = self._settings.get(("hooks",), dict) | self._own_file.get((), dict)
        if switches.get("hooksDisabled"):
            yield RecallError("settings", "Factory Droid runs no hooks.", "Enable them in /hooks.")
        if self._servers.get(("mcpServers", SERVER), dict).get("disabled"):
            hint = f"Enable {SERVER} in /mcp."
            yield RecallError("settings", "Factory Droid does not start recalld's tools.", hint)

    def _entries(self) -> set[str]:
        return self._server.entries().union(*(each.entries() for each in self._in_force()))

    def _wire(self, recall: str) -> None:
        for hooks in self._in_force():
            hooks.wire(recall, _TOOLS)
        self._server.wire(recall)
        if _WAIT not in self._settings.get((), dict) and _WAIT not in self.receipt.added:
            self._settings.put((_WAIT,), True)
            self._settings.changes.append(f"set {_WAIT}, so a first turn has the tools")
            self.receipt.added[_WAIT] = 1

    def _unwire(self, own: set[str]) -> None:
        if _WAIT in self.receipt.added and self._settings.get((), dict).get(_WAIT) is True:
            self._settings.delete((_WAIT,))
            self._settings.changes.append(f"remove {_WAIT}")
        for hooks in self._hooks(_EVENTS, _EVENTS):
            hooks.unwire(own)
        self._server.unwire(own)

    def _in_force(self) -> tuple[Hooks, Hooks]:
        named = self._own_file.get((), dict)
        return self._hooks(
            tuple(each for each in _EVENTS if each not in named),
            tuple(each for each in _EVENTS if each in named),
        )

    def _hooks(self, in_settings: tuple[str, ...], in_own: tuple[str, ...]) -> tuple[Hooks, Hooks]:
        first, second = ({e: TIMEOUT_SECONDS[e] for e in each} for each in (in_settings, in_own))
        name = HARNESS.name
        return Hooks(self._settings, name, first), Hooks(self._own_file, name, second, under=())


WIRING = DroidWiring
