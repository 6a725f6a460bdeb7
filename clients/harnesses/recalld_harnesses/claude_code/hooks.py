from recalld_harnesses.shared import editors
from recalld_harnesses.shared.claude_hooks import ClaudeCodeHooks
from recalld_harnesses.shared.hooks import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _OwnHooks(ClaudeCodeHooks):
    def parse(self, payload: "dict[str, Any]") -> Report | None:
        is_an_editors = editors.is_cursors(payload) or editors.is_vscodes(payload)
        return None if is_an_editors else super().parse(payload)


HOOKS = _OwnHooks()
