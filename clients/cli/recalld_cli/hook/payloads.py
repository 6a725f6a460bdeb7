"""From a harness's payload to requests, and from their results to its answer. Pure."""

import os

from recalld_protocol import limits, overrides

# `typing` takes longer to import than the daemon does to answer.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Claude Code takes 10,000 characters, and Codex about as many bytes. The rest is for the warning.
CONTEXT_BYTES = 9300
_WARNING_BYTES = 450

_STARTS = {"startup": "start", "compact": "compacted"}
_OCCASIONS = {"UserPromptSubmit": "prompt", "PreToolUse": "tool"}
_SPEAKING = ("SessionStart", *_OCCASIONS)
_SECONDS = {"SessionStart": 2.5, "PreCompact": 1.0, "SessionEnd": 0.7}
_USUAL_SECONDS = 0.35


class Event:
    """`lifecycle` is the session event that follows the report, if any."""

    def __init__(self, name: str, report: "dict[str, Any]", lifecycle: "str | None") -> None:
        self.name = name
        self.report = report
        self.lifecycle = lifecycle

    def requests(self) -> "list[tuple[str, dict[str, Any]]]":
        event = {"session": self.report["session"], "event": self.lifecycle}
        return [("agent.report", self.report), *[("session.event", event)] * bool(self.lifecycle)]


def deadline(name: "str | None") -> float:
    """Seconds for one event, or without a name for the slowest."""
    chosen = os.environ.get("RECALLD_HOOK_DEADLINE_MS", "")
    if chosen.isdecimal():
        return int(chosen) / 1000
    return _SECONDS.get(name, _USUAL_SECONDS) if name else max(_SECONDS.values())


def parse(harness: str, payload: "dict[str, Any]") -> "Event | None":
    name, session = payload["hook_event_name"], payload.get("session_id")
    if not session:
        return None
    own, subagent = payload.get("transcript_path"), payload.get("agent_transcript_path")
    in_subagent = bool(payload.get("agent_id"))
    if in_subagent and harness == "codex" and name != "SubagentStop":
        own, subagent = None, own
    occasion = _OCCASIONS.get(name, "activity")
    if name == "SessionStart":
        occasion = _STARTS.get(payload.get("source", "startup"), "resume")
    if in_subagent and occasion != "tool":
        # What a subagent is given would count as given to its parent.
        occasion = "activity"
    report = {
        "session": session,
        "harness": harness,
        "occasion": occasion,
        "cwd": _path(payload.get("cwd")),
        "transcript": _path(own),
        "subagent_transcript": _path(subagent),
        "overrides": overrides.of_this_process(),
        "max_bytes": CONTEXT_BYTES,
    }
    if occasion == "prompt":
        report["prompt"] = _ends(payload.get("prompt") or "", limits.PROMPT_CHARS_MAX)
    if occasion == "tool":
        report |= {"tool": payload.get("tool_name"), "arguments": payload.get("tool_input")}
    lifecycle = {"PreCompact": "compact", "SessionEnd": "quit"}.get(name)
    return Event(name, report, None if in_subagent else lifecycle)


def answer(event: Event, results: "list[dict[str, Any]]") -> "dict[str, Any]":
    briefing, flushed = results[0], results[-1]
    texts = (briefing.get("standing"), briefing.get("text"))
    warnings = briefing.get("warnings", [])
    if event.lifecycle == "quit":
        warnings = [*flushed.get("blocked", ()), *warnings]
    return worded(event, "\n\n".join(filter(None, texts)), warnings[0] if warnings else "")


def worded(event: Event, context: str, warning: str) -> "dict[str, Any]":
    """Codex fails a hook on a key that it does not know."""
    output: dict[str, Any] = {}
    if context and event.name in _SPEAKING:
        output["hookSpecificOutput"] = {"hookEventName": event.name, "additionalContext": context}
    # Claude Code adds what PreCompact prints to the summariser's instructions.
    if warning and event.name != "PreCompact":
        # It is shown in a terminal, and may name a file or a session.
        shown = "".join(each if each.isprintable() else " " for each in warning)
        line = " ".join(shown.split()).encode()[:_WARNING_BYTES]
        output["systemMessage"] = f"recalld: {line.decode(errors='ignore')}"
    return output


def _path(path: "str | None") -> "str | None":
    return os.path.abspath(os.path.expanduser(path)) if path else None


def _ends(text: str, chars: int) -> str:
    return text if len(text) <= chars else text[: chars // 2] + text[-chars // 2 :]
