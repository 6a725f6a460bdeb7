"""Codex's hooks have Claude Code's shape and about its limit. A reply's unknown key fails them."""

import json
import os

from recalld_harnesses.shared.claude_hooks import ClaudeCodeHooks
from recalld_harnesses.shared.hooks import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Codex keeps some 64 KB of a command's output, and writes it more than once.
_TAIL_BYTES = 512 * 1024


class CodexHooks(ClaudeCodeHooks):
    def parse(self, payload: "dict[str, Any]") -> Report | None:
        report = super().parse(payload)
        # Within a subagent, the transcript that Codex names is the subagent's own.
        if report and payload.get("agent_id") and report.event != "SubagentStop":
            report.transcript, report.subagent_transcript = None, report.transcript
        return report

    def _result(self, payload: "dict[str, Any]") -> tuple[str, bool | None]:
        output, rollout, call = map(
            payload.get, ("tool_response", "transcript_path", "tool_use_id")
        )
        code = _exit_code(rollout, call) if rollout and call else None
        return output if isinstance(output, str) else "", None if code is None else code != 0


def _exit_code(rollout: str, call: str) -> int | None:
    """The payload has none. The rollout has, unless the hook is there before the line."""
    try:
        with open(rollout, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            tail = file.read(_TAIL_BYTES)
        for line in reversed(tail.split(b"\n")):
            if call.encode() in line and b'"item_completed"' in line:
                item = json.loads(line)["payload"]["item"]
                return item.get("exit_code") if item["id"] == call else None
    except (OSError, ValueError, LookupError):
        pass
    return None


HOOKS = CodexHooks()
