"""Cursor's hook payloads, from its editor and from its command line."""

import json
import os

from recalld_harnesses.cursor import HARNESS, project_name
from recalld_harnesses.shared.hooks import Hooks, Report, with_warning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OCCASIONS = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "postToolUse": "result",
    "postToolUseFailure": "result",
}
_LIFECYCLE = {"preCompact": "compact", "sessionEnd": "quit"}


class CursorHooks(Hooks):
    # Cursor takes 10,000 characters. The rest is for the warning.
    context_bytes = 9300

    def parse(self, payload: "dict[str, Any]") -> Report | None:
        if not (session := payload.get("conversation_id") or payload.get("session_id")):
            return None
        report = Report(payload["hook_event_name"], session)
        report.occasion = _OCCASIONS.get(report.event, "activity")
        report.lifecycle = _LIFECYCLE.get(report.event)
        report.cwd = next(iter(payload.get("workspace_roots") or ()), None)
        report.transcript = _transcript(payload, session, report.cwd)
        report.prompt = payload.get("prompt") or ""
        report.tool, report.arguments = payload.get("tool_name"), payload.get("tool_input")
        tool = (report.tool or "").lower()
        if report.event == "postToolUseFailure":
            report.output, report.failed = payload.get("error_message") or "", True
        elif tool in HARNESS.shell_tools:
            report.output, report.failed = _outcome(payload.get("tool_output"))
        elif tool in (*HARNESS.edit_tools, *HARNESS.patch_tools):
            # The hook before a tool decides on permission, which is not recalld's to give.
            report.occasion = "tool"
        return report

    def render(self, report: Report, context: str, warning: str) -> "dict[str, Any]":
        if report.occasion == "activity" or not (text := with_warning(context, warning)):
            return {}
        going_on = {"continue": True} if report.occasion == "prompt" else {}
        return {**going_on, "additional_context": text}


def _transcript(payload: "dict[str, Any]", session: str, cwd: str | None) -> str | None:
    """The database has results and times. The command line's versions are dates."""
    in_editor = len(str(payload.get("cursor_version")).partition(".")[0]) < 4
    if in_editor and os.path.isfile(HARNESS.database()):
        return os.path.join(HARNESS.database(), session)
    if (named := payload.get("transcript_path")) or not cwd:
        return named or None
    stem = os.path.join(HARNESS.projects(), project_name(cwd), "agent-transcripts", session)
    flat = f"{stem}.jsonl"
    return flat if os.path.exists(flat) else os.path.join(stem, f"{session}.jsonl")


def _outcome(printed: object) -> tuple[str, bool | None]:
    try:
        result = json.loads(printed) if isinstance(printed, str) else printed
    except ValueError:
        result = None
    if not isinstance(result, dict):
        return str(printed or ""), None
    output = "\n".join(filter(None, map(result.get, ("output", "stdout", "stderr"))))
    return output, result["exitCode"] != 0 if "exitCode" in result else None


HOOKS = CursorHooks()
