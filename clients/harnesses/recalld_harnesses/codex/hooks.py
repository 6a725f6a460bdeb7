"""Codex's hooks have Claude Code's shape and about its limit. A reply's unknown key fails them."""

from recalld_harnesses.claude_code.hooks import ClaudeCodeHooks
from recalld_harnesses.shared.hooks import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class CodexHooks(ClaudeCodeHooks):
    def parse(self, payload: "dict[str, Any]") -> Report | None:
        report = super().parse(payload)
        # Within a subagent, the transcript that Codex names is the subagent's own.
        if report and payload.get("agent_id") and report.event != "SubagentStop":
            report.transcript, report.subagent_transcript = None, report.transcript
        return report


HOOKS = CodexHooks()
