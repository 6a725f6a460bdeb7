"""From a harness's report to requests, and from their results to its answer."""

import os

from recalld_harnesses.shared.harness import Harness
from recalld_harnesses.shared.hooks import Report
from recalld_protocol import limits, overrides

# `typing` takes longer to import than the daemon does to answer.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WARNING_BYTES = 450
_STARTS = ("start", "resume", "compacted", "subagent")
_START_SECONDS = 2.5
_LIFECYCLE_SECONDS = {"compact": 1.0, "quit": 0.7}
_USUAL_SECONDS = 0.35


class Event:
    """One run of the hook. `params` are those of `agent.report`."""

    def __init__(self, harness: Harness, report: Report) -> None:
        self.harness = harness
        self.report = report
        self.starts_session = report.occasion in _STARTS or report.opens
        cwd = _path(report.cwd)
        self.params: dict[str, Any] = {
            "session": report.session,
            "harness": harness.name,
            "occasion": report.occasion,
            "cwd": cwd,
            "transcript": _path(report.transcript),
            "subagent": report.subagent,
            "subagent_transcript": _path(report.subagent_transcript),
            "overrides": harness.launch_variables(report.occasion, cwd),
            "max_bytes": harness.hooks.context_bytes,
        }
        if report.occasion == "prompt":
            self.params["prompt"] = _ends(report.prompt, limits.PROMPT_CHARS_MAX)
        if report.occasion in ("tool", "result"):
            self.params |= {"tool": report.tool, "arguments": report.arguments}
        if report.occasion == "result":
            output = _ends(report.output, limits.TOOL_OUTPUT_CHARS_MAX)
            self.params |= {"output": output, "failed": report.failed}

    def requests(self) -> "list[tuple[str, dict[str, Any]]]":
        lifecycle = self.report.lifecycle
        event = {"session": self.report.session, "event": lifecycle}
        # After an upgrade the older daemon may still run, and refuses a field that it lacks.
        report = {name: value for name, value in self.params.items() if value is not None}
        return [("agent.report", report), *[("session.event", event)] * bool(lifecycle)]

    def texts(self, results: "list[dict[str, Any]]") -> tuple[str, str]:
        """The context for the model, and a warning for the user."""
        briefing, flushed = results[0], results[-1]
        texts = (briefing.get("standing"), briefing.get("text"))
        warnings = briefing.get("warnings", [])
        if self.report.lifecycle == "quit":
            warnings = [*flushed.get("blocked", ()), *warnings]
        return "\n\n".join(filter(None, texts)), warnings[0] if warnings else ""

    def retention_warning(self) -> str:
        if not isinstance(self.params["overrides"], overrides.Untold):
            return ""
        return (
            "This session is not recorded, since it cannot be told whether it was launched with"
            f" {overrides.RETAIN}=off. To record it:"
            f" `recall retain on --session {self.report.session}`."
        )


def deadline(event: Event | None) -> float:
    """Seconds for one event, or without one for the slowest."""
    chosen = os.environ.get("RECALLD_HOOK_DEADLINE_MS", "")
    if chosen.isdecimal():
        return int(chosen) / 1000
    if not event or event.starts_session:
        return _START_SECONDS
    return _LIFECYCLE_SECONDS.get(event.report.lifecycle or "", _USUAL_SECONDS)


def warning_line(warning: str) -> str:
    """It is shown in a terminal, and may name a file or a session."""
    shown = "".join(each if each.isprintable() else " " for each in warning)
    line = " ".join(shown.split()).encode()[:_WARNING_BYTES]
    return f"recalld: {line.decode(errors='ignore')}" if warning else ""


def _path(path: "str | None") -> "str | None":
    return os.path.abspath(os.path.expanduser(path)) if path else None


def _ends(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: chars // 2] + text[-chars // 2 :]
