"""Copilot CLI's payloads name no event, and most name no transcript."""

import json
import os

from recalld_harnesses.copilot import HARNESS, commands
from recalld_harnesses.shared import editors
from recalld_harnesses.shared.hooks import Hooks, Report, with_warning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The first of these fields that a payload has tells its event, and with it the occasion.
_EVENTS = (
    ("stopReason", "agentStop", "activity"),
    ("toolResult", "postToolUse", "result"),
    ("error", "postToolUseFailure", "activity"),
    ("toolName", "preToolUse", "tool"),
    ("prompt", "userPromptSubmitted", "prompt"),
    ("agentName", "subagentStart", "subagent"),
    ("trigger", "preCompact", "activity"),
    ("reason", "sessionEnd", "activity"),
    ("source", "sessionStart", "start"),
)
_LIFECYCLE = {"preCompact": "compact", "sessionEnd": "quit"}


class CopilotHooks(Hooks):
    # It cuts what follows a tool at about 10 KB. The rest is for the warning.
    context_bytes = 9300

    def parse(self, payload: "dict[str, Any]") -> Report | None:
        # A subagent runs the hooks under its own id.
        session = payload.get("parentAgentId") or payload.get("sessionId")
        if not session or editors.is_vscodes(payload):
            return None
        known = ((event, occasion) for field, event, occasion in _EVENTS if field in payload)
        event, occasion = next(known, ("", "activity"))
        report = Report(event, session)
        usual = os.path.join(HARNESS.transcript_folders()[0], session, "events.jsonl")
        report.transcript = payload.get("transcriptPath") or usual
        report.occasion = "resume" if payload.get("source") == "resume" else occasion
        report.prompt = payload.get("prompt") or ""
        report.tool, report.arguments = payload.get("toolName"), _parsed(payload.get("toolArgs"))
        if occasion == "result" and report.tool in HARNESS.shell_tools:
            report.output, code = commands.ended(payload["toolResult"].get("textResultForLlm", ""))
            report.failed = None if code is None else code != 0
        if subagent := payload.get("agentId"):
            report.subagent = subagent
            # Its prompt is the parent's words, and the parent has had its recall.
            report.occasion = "activity" if occasion == "prompt" else occasion
        else:
            report.cwd, report.lifecycle = payload.get("cwd"), _LIFECYCLE.get(event)
        return report

    def render(self, report: Report, context: str, warning: str) -> "dict[str, Any]":
        text = with_warning(context, warning)
        return {"additionalContext": text} if text and report.occasion != "activity" else {}


def _parsed(arguments: object) -> object:
    """Earlier versions sent them as JSON text. A patch is plain text."""
    is_json = isinstance(arguments, str) and arguments.startswith("{")
    return json.loads(str(arguments)) if is_json else arguments


HOOKS = CopilotHooks()
