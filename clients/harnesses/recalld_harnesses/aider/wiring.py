"""Aider has nothing to wire."""

from collections.abc import Iterator

from recalld_harnesses.aider import HARNESS
from recalld_harnesses.shared.wiring.harness import Wiring
from recalld_protocol.errors import RecallError


class AiderWiring(Wiring):
    harness = HARNESS
    is_possible = False

    def wired_paths(self) -> list[str]:
        return []

    def obstacles(self) -> Iterator[RecallError]:
        yield RecallError(
            "settings",
            "Aider takes neither hooks nor MCP tools.",
            "`recall import .aider.chat.history.md` in a project records its history.",
        )

    def _entries(self) -> set[str]:
        return set()

    def _wire(self, recall: str) -> None:
        pass

    def _unwire(self, own: set[str]) -> None:
        pass


WIRING = AiderWiring
