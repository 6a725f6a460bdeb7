"""The payloads of Cline's tool hooks, and those in their shape that recalld's plugin sends.

What Cline's own hooks print at a start or a prompt does not reach the model.
"""

import os

from recalld_harnesses.cline import COMMANDS, HARNESS, READS, content
from recalld_harnesses.shared.hooks import Hooks, Report, with_warning

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OCCASIONS = {"agent_start": "start", "prompt_submit": "prompt"}
_OWN_TOOLS = "recalld__"
# A session's file begins with a few short fields.
_OPENING_BYTES = 4096


class ClineHooks(Hooks):
    context_bytes = 9300

    def parse(self, payload: "dict[str, Any]") -> Report | None:
        # `taskId` is that of one run.
        if not (session := (payload.get("sessionContext") or {}).get("rootSessionId")):
            return None
        report = Report(payload["hookName"], session)
        if call := payload.get("tool_call"):
            if not call["name"].startswith(_OWN_TOOLS):
                return None
            report.arguments = {**(call.get("input") or {}), HARNESS.mcp_session_field: session}
        folder = os.path.join(HARNESS.transcript_folders()[0], session)
        report.transcript = os.path.join(folder, f"{session}.messages.json")
        report.occasion = _OCCASIONS.get(report.event, "activity")
        if report.occasion == "start" and _has_messages(report.transcript):
            report.occasion = "resume"
        report.prompt = content.typed((payload.get("userPromptSubmit") or {}).get("prompt", ""))
        if report.occasion == "prompt" and not report.prompt:
            report.occasion = "activity"
        if call := payload.get("tool_result"):
            _add_tool(report, call)
        if payload.get("parent_agent_id"):
            report.subagent = payload.get("agent_id")
        else:
            report.cwd = payload.get("cwd")
            report.lifecycle = "quit" if report.event == "session_shutdown" else None
        return report

    def render(self, report: Report, context: str, warning: str) -> "dict[str, Any]":
        if report.event == "tool_call":
            return {"overrideInput": report.arguments}
        text = with_warning(context, warning)
        return {"contextModification": text} if text and report.occasion != "activity" else {}


def _add_tool(report: Report, call: "dict[str, Any]") -> None:
    """Text from before an edit would arrive with its result anyway."""
    report.tool, steps = call["name"], content.steps(call["name"], call.get("input"))
    done = list(zip(steps, content.outcomes(call.get("output")), strict=False))
    if report.tool == COMMANDS and done:
        failing = (each for each in done if each[1][1])
        report.arguments, (report.output, report.failed) = next(failing, done[-1])
        report.occasion = "result"
    elif report.tool == READS:
        report.arguments = {"paths": [step["path"] for step, (_, failed) in done if not failed]}
        report.occasion = "result"
    elif report.tool in (*HARNESS.edit_tools, *HARNESS.patch_tools):
        report.arguments, report.occasion = steps[0], "tool"


def _has_messages(transcript: str) -> bool:
    try:
        with open(transcript, "rb") as file:
            return b'"role"' in file.read(_OPENING_BYTES)
    except OSError:
        return False


HOOKS = ClineHooks()
