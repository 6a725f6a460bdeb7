from collections.abc import Iterator
from typing import Any, ClassVar

from recalld_harnesses.qwen import HARNESS
from recalld_harnesses.shared.wiring.gemini_family import GeminiFamilyWiring
from recalld_protocol.errors import RecallError


class QwenWiring(GeminiFamilyWiring):
    harness = HARNESS
    # It drops what is said before a tool and at a subagent's start.
    events = (
        "SessionStart",
        "UserPromptSubmit",
        "PostToolUse",
        "PostToolUseFailure",
        "Stop",
        "PreCompact",
        "SessionEnd",
    )
    matchers: ClassVar[dict[str, str]] = {
        "PostToolUse": "^(run_shell_command|read_file|edit|write_file|notebook_edit)$",
        "PostToolUseFailure": "^run_shell_command$",
    }
    # Without `alwaysLoadTools`, the model must search for a tool before it can save anything.
    server_options: ClassVar[dict[str, Any]] = {"trust": True, "alwaysLoadTools": True}

    def obstacles(self) -> Iterator[RecallError]:
        yield from super().obstacles()
        if self._settings.get((), dict).get("disableAllHooks"):
            yield self._obstacle("runs no hooks", "disableAllHooks")


WIRING = QwenWiring
