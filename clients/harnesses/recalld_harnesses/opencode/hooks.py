"""What `plugin.js` sends and gets back. Its events are named as the occasions are."""

import os

from recalld_harnesses.opencode import HARNESS, prompts
from recalld_harnesses.shared import stores
from recalld_harnesses.shared.hooks import Hooks, Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LIFECYCLE = ("compact", "quit")
_STARTS = ("start", "resume", "compacted")


class OpenCodeHooks(Hooks):
    context_bytes = 32_000

    def parse(self, payload: "dict[str, Any]") -> Report | None:
        event, session, root = payload["event"], payload["session"], payload.get("root")
        report, database = Report(event, root or session), _database()
        report.transcript = stores.path_of(database, report.session)
        report.occasion = "activity" if event in _LIFECYCLE else event
        report.prompt = prompts.typed(payload.get("prompt") or "")
        report.tool, report.arguments = payload.get("tool"), payload.get("arguments")
        report.output, report.failed = payload.get("output") or "", payload.get("failed")
        if not root:
            report.cwd = payload.get("directory")
            report.lifecycle = event if event in _LIFECYCLE else None
            return report
        report.subagent, report.subagent_transcript = session, stores.path_of(database, session)
        if event in _STARTS:
            report.occasion = "subagent"
        elif event == "prompt":
            # It is the parent's words, and the parent has had its recall.
            report.occasion = "activity"
        return report

    def render(self, report: Report, context: str, warning: str) -> "dict[str, Any]":
        return {name: text for name, text in (("context", context), ("warning", warning)) if text}


def _database() -> str:
    """The one in use. OpenCode does not tell a plugin, but has just written to it."""

    def written(path: str) -> float:
        return max(map(os.path.getmtime, filter(os.path.exists, (path, f"{path}-wal"))), default=0)

    return max(HARNESS.transcript_folders(), key=written)


HOOKS = OpenCodeHooks()
