"""An agent's own to-do list, replayed from its tool calls. Pure.

The calls are known by their arguments: a whole list under `todos` or `plan`, or one item's
`subject`, whose number the result gives, and later changes to that `taskId`.
"""

import re
from dataclasses import dataclass, field
from typing import Any

from recalld_protocol.entries import Block, ToolCall, ToolResult

_CREATED = re.compile(r"Task #(\w+) created")
_WRITTEN = re.compile(r"\[(?P<status>pending|in_progress|completed)\] *(?P<content>.*\S)")
_TEXT = ("content", "step", "description")
_GONE = ("deleted", "cancelled")


@dataclass
class Item:
    text: str
    status: str = "pending"


@dataclass
class TodoList:
    items: dict[str, Item] = field(default_factory=dict)
    _calls: dict[str, dict[str, Any]] = field(default_factory=dict)

    def see(self, block: Block) -> bool:
        """Whether the block changed the list. A call counts once it has succeeded."""
        if isinstance(block, ToolCall) and isinstance(block.arguments, dict):
            self._calls[block.id] = block.arguments
        elif isinstance(block, ToolResult):
            arguments = self._calls.pop(block.call_id, None)
            return bool(arguments and not block.is_error and self._apply(arguments, block.text))
        return False

    def open(self) -> list[Item]:
        return [each for each in self.items.values() if each.status not in ("completed", *_GONE)]

    def done(self) -> list[Item]:
        return [each for each in self.items.values() if each.status == "completed"]

    def _apply(self, arguments: dict[str, Any], result: str) -> bool:
        listed = arguments.get("todos", arguments.get("plan"))
        if isinstance(written := arguments.get("todos"), str):
            listed = [found.groupdict() for found in _WRITTEN.finditer(written)]
        if isinstance(listed, list):
            self.items = {
                str(number): Item(str(text), str(each.get("status")))
                for number, each in enumerate(listed)
                if isinstance(each, dict) and (text := next(filter(None, map(each.get, _TEXT)), ""))
            }
        elif "subject" in arguments and (created := _CREATED.match(result)):
            if not self.open():
                self.items = {}
            self.items[created[1]] = Item(str(arguments["subject"]))
        elif item := self.items.get(str(arguments.get("taskId"))):
            item.text = str(arguments.get("subject") or item.text)
            item.status = str(arguments.get("status") or item.status)
        else:
            return False
        return True
