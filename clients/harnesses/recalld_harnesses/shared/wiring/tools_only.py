"""Wiring a harness that takes nothing but an MCP server."""

from abc import abstractmethod
from collections.abc import Iterator

from recalld_harnesses.shared.wiring.harness import McpServer, Wiring
from recalld_protocol.errors import RecallError


class ToolsOnly(Wiring):
    def __init__(self) -> None:
        super().__init__()
        self._server = self._find_server()

    def wired_paths(self) -> list[str]:
        return self._server.programs()

    def obstacles(self) -> Iterator[RecallError]:
        return self._server.obstacles(self.harness.title)

    @abstractmethod
    def _find_server(self) -> McpServer: ...

    def _entries(self) -> set[str]:
        return self._server.entries()

    def _wire(self, recall: str) -> None:
        self._server.wire(recall)

    def _unwire(self, own: set[str]) -> None:
        self._server.unwire(own)
