from collections.abc import Iterator
from typing import Any, ClassVar

from recalld_harnesses.gemini import HARNESS
from recalld_harnesses.shared.wiring.gemini_family import GeminiFamilyWiring
from recalld_protocol.errors import RecallError


class GeminiWiring(GeminiFamilyWiring):
    harness = HARNESS
    events = ("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent", "PreCompress", "SessionEnd")
    matchers: ClassVar[dict[str, str]] = {
        "AfterTool": "^(run_shell_command|read_file|replace|write_file)$",
        "PreCompress": "manual",
    }
    server_options: ClassVar[dict[str, Any]] = {"trust": True}

    def obstacles(self) -> Iterator[RecallError]:
        yield from super().obstacles()
        disabled = self._settings.get(("hooksConfig", "disabled"), list)
        if self._settings.get(("hooksConfig",), dict).get("enabled") is False:
            yield self._obstacle("runs no hooks", "hooksConfig.enabled")
        elif any((h.handler.get("name") or h.handler["command"]) in disabled for h in self._hooks):
            yield self._obstacle("skips recalld's hooks", "hooksConfig.disabled")


WIRING = GeminiWiring
