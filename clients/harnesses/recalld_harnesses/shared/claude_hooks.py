"""Claude Code's hook payloads and replies. Other harnesses have adopted their shape."""

from recalld_harnesses.shared.hooks import Hooks, Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STARTS = {"startup": "start", "compact": "compacted"}
_OCCASIONS = {
    "UserPromptSubmit": "prompt",
    "PreToolUse": "tool",
    "PostToolUse": "result",
    "PostToolUseFailure": "result",
}
_LIFECYCLE = {"PreCompact": "compact", "SessionEnd": "quit"}
_STARTING = ("SessionStart", "SubagentStart")
_SPEAKING = (*_STARTING, *_OCCASIONS)


class ClaudeCodeHooks(Hooks):
    # Claude Code takes 10,000 characters. The rest is for the warning.
    context_bytes = 9300
    # In lower case. A harness that drops what is said before these tools reports them afterwards.
    edits_told_afterwards: tuple[str, ...] = ()

    def parse(self, payload: "dict[str, Any]") -> Report | None:
        event, session = payload["hook_event_name"], payload.get("session_id")
        if not session:
            return None
        report = Report(event, session)
        report.cwd, report.transcript = payload.get("cwd"), payload.get("transcript_path")
        report.subagent_transcript = payload.get("agent_transcript_path")
        report.prompt = payload.get("prompt") or ""
        report.tool, report.arguments = payload.get("tool_name"), payload.get("tool_input")
        report.occasion = _OCCASIONS.get(event, "activity")
        if event == "SessionStart":
            report.occasion = _STARTS.get(payload.get("source", "startup"), "resume")
        if report.occasion == "result":
            report.output, report.failed = self._result(payload)
            if (report.tool or "").lower() in self.edits_told_afterwards:
                report.occasion = "tool"
        if not payload.get("agent_id"):
            report.lifecycle = _LIFECYCLE.get(event)
            return report
        # A subagent may have a worktree of its own, which is not where its parent works.
        report.cwd, report.subagent = None, payload["agent_id"]
        if event in _STARTING:
            report.occasion = "subagent"
        elif report.occasion == "prompt":
            # It is the parent's words, and the parent has had its recall.
            report.occasion = "activity"
        return report

    def render(self, report: Report, context: str, warning: str) -> "dict[str, Any]":
        output: dict[str, Any] = {}
        if context and report.event in _SPEAKING:
            specific = {"hookEventName": report.event, "additionalContext": context}
            output["hookSpecificOutput"] = specific
        # Claude Code adds what PreCompact prints to the summariser's instructions.
        if warning and report.event != "PreCompact":
            output["systemMessage"] = warning
        return output

    def _result(self, payload: "dict[str, Any]") -> tuple[str, bool | None]:
        """What a command printed, and whether it failed. A file's content is not sent."""
        if payload["hook_event_name"] == "PostToolUseFailure":
            return payload.get("error") or "", True
        response = payload.get("tool_response")
        streams = map(response.get, ("stdout", "stderr")) if isinstance(response, dict) else ()
        return "\n".join(filter(None, streams)), False
