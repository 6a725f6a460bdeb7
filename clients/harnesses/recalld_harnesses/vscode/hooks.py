"""VS Code's hooks have Claude Code's shape. The transcript that they name is an abridged copy."""

import os

from recalld_harnesses.shared.claude_hooks import ClaudeCodeHooks
from recalld_harnesses.shared.hooks import Report
from recalld_harnesses.vscode import HARNESS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class VsCodeHooks(ClaudeCodeHooks):
    def parse(self, payload: "dict[str, Any]") -> Report | None:
        """Its documentation spells two fields otherwise than its source does."""
        names = {"hook_event_name": "hookEventName", "session_id": "sessionId"}
        known = {name: payload.get(name) or payload.get(other) for name, other in names.items()}
        if report := super().parse({**payload, **known, "source": "startup"}):
            report.transcript = _store(report.session, report.transcript)
            match report.arguments:
                case {"replacements": list(edits)}:
                    paths = (each.get("filePath") for each in edits if isinstance(each, dict))
                    report.arguments = {"paths": list(dict.fromkeys(paths))}
        return report

    def _result(self, payload: "dict[str, Any]") -> tuple[str, bool | None]:
        """It gives no exit code."""
        is_command = payload.get("tool_name") in HARNESS.shell_tools
        return (str(payload.get("tool_response") or ""), None) if is_command else ("", False)


def _store(session: str, copy: str | None) -> str:
    folder = os.path.join(HARNESS.home(), *HARNESS.transcript_folder_names)
    if copy:
        folder = os.path.normpath(os.path.join(copy, "../../../chatSessions"))
    log, whole = (os.path.join(folder, f"{session}.{suffix}") for suffix in ("jsonl", "json"))
    return whole if os.path.exists(whole) and not os.path.exists(log) else log


HOOKS = VsCodeHooks()
