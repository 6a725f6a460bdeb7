"""Gemini CLI's hooks have Claude Code's shape under other names."""

import mmap
import os

from recalld_harnesses.gemini import HARNESS
from recalld_harnesses.shared.gemini_hooks import GeminiFamilyHooks
from recalld_harnesses.shared.hooks import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_AS_CLAUDE_CODE = {
    "BeforeAgent": "UserPromptSubmit",
    "AfterTool": "PostToolUse",
    "PreCompress": "PreCompact",
}
_HEAD_BYTES = 256 * 1024
_REWIND = b'\n{"$rewindTo":'


class GeminiHooks(GeminiFamilyHooks):
    edits_told_afterwards = HARNESS.edit_tools

    def parse(self, payload: "dict[str, Any]") -> Report | None:
        event = payload["hook_event_name"]
        # That one fires before every request, whether or not anything is compressed.
        if event == "PreCompress" and payload.get("trigger") != "manual":
            return None
        report = super().parse({**payload, "hook_event_name": _AS_CLAUDE_CODE.get(event, event)})
        if not report:
            return None
        if event == "SessionStart":
            # A resumed session still holds what its prompts were given.
            report.occasion = "start"
            if payload.get("source") == "resume":
                # It names a file that is about to be deleted.
                report.transcript = None
        elif event == "BeforeAgent":
            if report.prompt.startswith("<hook_context>"):
                report.prompt = report.prompt.partition("</hook_context>")[2].strip()
            report.opens = not (report.transcript and _has_answer(report.transcript))
            if report.transcript and _rewound_past_rules(report.transcript):
                report.occasion = "resume"
        elif event == "AfterTool":
            if (payload.get("tool_response") or {}).get("error"):
                # What is said of a call that ended in an error is dropped.
                report.occasion = "activity"
            if report.transcript and (path := _working_subagent(report.transcript, report.session)):
                report.cwd, report.subagent_transcript = None, path
                report.subagent = os.path.basename(path).removesuffix(".jsonl")
        return report

    def render(self, report: Report, context: str, warning: str) -> "dict[str, Any]":
        output = super().render(report, "" if report.event == "SessionStart" else context, warning)
        if specific := output.get("hookSpecificOutput"):
            own_names = {name: own for own, name in _AS_CLAUDE_CODE.items()}
            specific["hookEventName"] = own_names[report.event]
        return output


def _has_answer(transcript: str) -> bool:
    try:
        with open(transcript, "rb") as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return False
    return len(head) == _HEAD_BYTES or b'"type":"gemini"' in head


def _working_subagent(transcript: str, session: str) -> str | None:
    """A subagent's hooks look like its parent's, but a call is written down before it runs."""
    try:
        with os.scandir(os.path.join(os.path.dirname(transcript), session)) as files:
            changed, path = max((each.stat().st_mtime_ns, each.path) for each in files)
        return path if changed > os.stat(transcript).st_mtime_ns else None
    except (OSError, ValueError):
        return None


def _rewound_past_rules(transcript: str) -> bool:
    """Whether the message that last brought rules was taken back, or rolled back on an error."""
    try:
        with (
            open(transcript, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as log,
        ):
            given = at = log.rfind(b"&lt;recalld-memory standing=")
            while given >= 0 and (at := log.find(_REWIND, at + 1)) >= 0:
                id = log[at + len(_REWIND) : log.find(b"}", at)]
                if log.rfind(b'\n{"id":' + id, 0, given) >= 0:
                    return True
    except (OSError, ValueError):
        pass
    return False


HOOKS = GeminiHooks()
