"""Qwen Code's hooks have Claude Code's events, and Gemini CLI's tools."""

from recalld_harnesses.qwen import HARNESS
from recalld_harnesses.shared.gemini_hooks import GeminiFamilyHooks
from recalld_harnesses.shared.hooks import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class QwenHooks(GeminiFamilyHooks):
    edits_told_afterwards = HARNESS.edit_tools

    def parse(self, payload: "dict[str, Any]") -> Report | None:
        if not (report := super().parse(payload)):
            return None
        # It names the parent's file.
        report.subagent_transcript = None
        if report.occasion == "prompt":
            report.prompt = payload.get("submitted_prompt") or report.prompt
            # It fires again after each round of tools. Some typed prompts are not marked as such.
            if not report.prompt.strip() or report.prompt.startswith("<task-notification>"):
                return None
        return report


HOOKS = QwenHooks()
