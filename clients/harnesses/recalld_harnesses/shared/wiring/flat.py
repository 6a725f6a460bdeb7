"""A harness with one file of flat hooks, and one of MCP servers."""

from pathlib import Path
from typing import ClassVar

from recalld_harnesses.shared.wiring.harness import McpServer, Wiring
from recalld_harnesses.shared.wiring.hooks import FlatHooks
from recalld_harnesses.shared.wiring.settings import JsoncSettings

_VERSION = {"version": 1}


class FlatWiring(Wiring):
    events: ClassVar[tuple[str, ...]]
    # The matcher for each event about tools.
    tools: ClassVar[dict[str, str]]

    _server: McpServer

    def __init__(self) -> None:
        super().__init__()
        self._hook_file = self._open(JsoncSettings, self._hook_path())
        # The hook keeps its own, far shorter deadline; this only ends one that is stuck.
        timeouts = dict.fromkeys((*self.events, *self.tools), 10)
        self._hooks = FlatHooks(self._hook_file, self.harness.name, timeouts)

    def wired_paths(self) -> list[str]:
        return [*(hook.program for hook in self._hooks), *self._server.programs()]

    def _hook_path(self) -> Path:
        return self.folder / "hooks.json"

    def _entries(self) -> set[str]:
        return self._hooks.entries() | self._server.entries()

    def _wire(self, recall: str) -> None:
        if not self._hook_file.get((), dict):
            self._hook_file.put(("version",), 1)
            self.receipt.added |= _VERSION
        self._hooks.wire(recall, self.tools)
        self._server.wire(recall)

    def _unwire(self, own: set[str]) -> None:
        self._hooks.unwire(own)
        if self._hook_file.get((), dict) == _VERSION and "version" in self.receipt.added:
            self._hook_file.delete(("version",))
        self._server.unwire(own)
