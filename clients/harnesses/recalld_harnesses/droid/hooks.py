"""Factory Droid's hooks have Claude Code's shape. None follows a command that has failed."""

from recalld_harnesses.droid import HARNESS
from recalld_harnesses.shared.claude_hooks import ClaudeCodeHooks
from recalld_harnesses.shared.hooks import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class DroidHooks(ClaudeCodeHooks):
    edits_told_afterwards = (*HARNESS.edit_tools, *HARNESS.patch_tools)

    def parse(self, payload: "dict[str, Any]") -> Report | None:
        report = super().parse(payload)
        # A subagent is a session of its own. It needs the rules, but no other session's task.
        if report and report.occasion == "start" and payload.get("calling_session_id"):
            report.occasion = "resume"
        return report

    def _result(self, payload: "dict[str, Any]") -> tuple[str, bool | None]:
        output = payload.get("tool_response")
        return output if payload.get("tool_name") == "Execute" and output else "", False


HOOKS = DroidHooks()
