"""What the hooks of Gemini CLI and its fork, Qwen Code, have in common. Standard library only."""

import re

from recalld_harnesses.shared.claude_hooks import ClaudeCodeHooks
from recalld_harnesses.shared.hooks import Report, for_escaping

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHELL = "run_shell_command"


class GeminiFamilyHooks(ClaudeCodeHooks):
    """They take more than Claude Code does, which leaves room for the entities."""

    def render(self, report: Report, context: str, warning: str) -> "dict[str, Any]":
        return super().render(report, for_escaping(context), warning)

    def _result(self, payload: "dict[str, Any]") -> tuple[str, bool | None]:
        response = payload.get("tool_response") or {}
        failed = payload["hook_event_name"] == "PostToolUseFailure"
        text = payload.get("error") if failed else response.get("llmContent")
        if payload.get("tool_name") != SHELL or not isinstance(text, str):
            return "", failed
        output, code = outcome(text)
        return output, failed or (None if code is None else code != 0)


def unwrapped(result: str) -> str:
    """A tool's result without Gemini CLI's wrapper, and without what hooks have added."""
    text = re.sub(r"\n\n<hook_context>[^<]*</hook_context>\Z", "", result)
    found = re.fullmatch(r"(?s)<untrusted_context[^>\n]*>\n(.*)\n</untrusted_context>\s*", text)
    return found[1] if found else text


def outcome(result: str) -> tuple[str, int | None]:
    """What a command printed and its exit code, or else the whole notice and None."""
    text = unwrapped(result)
    opening = re.match(r"(?s)(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", text)
    if not opening:
        return text, None
    label = "(?:Exit Code|Signal|Background PIDs|Process Group PGID)"
    endings = list(re.finditer(rf"(?:\nError: \(none\))?(?:\n{label}: .*)+", text))
    end, facts = (endings[-1].start(), endings[-1][0]) if endings else (len(text), "")
    output = text[opening.end() : end]
    codes = re.findall(r"Exit Code: (-?\d{1,9})", facts)
    was_killed = re.search(r"Signal: [^(]", facts)
    return "" if output == "(empty)" else output, int(
        codes[-1]
    ) if codes else 1 if was_killed else 0
