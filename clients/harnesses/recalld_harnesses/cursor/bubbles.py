"""One message of a chat in Cursor's database. Pure."""

import json
from contextlib import suppress
from typing import Any

from msgspec import Struct

from recalld_harnesses.cursor import CANCELLED, DECLINED, HARNESS, prompts
from recalld_harnesses.shared.rewritten import UnknownKind
from recalld_harnesses.shared.shell import command_result
from recalld_protocol.entries import Block, Role, Text, Thinking, ToolCall, ToolResult

_USER, _ASSISTANT = 1, 2


class _Thinking(Struct):
    text: str | None = None


class _Tool(Struct, rename="camel"):
    """The values of any type are mostly JSON within a string."""

    name: str | None = None
    status: str | None = None
    raw_args: Any = None
    params: Any = None
    result: Any = None
    error: Any = None
    additional_data: Any = None


class Bubble(Struct, rename="camel"):
    type: int
    bubble_id: str = ""
    text: str | None = None
    raw_text: str | None = None
    thinking: _Thinking | str | None = None
    tool_former_data: _Tool | None = None
    is_simulated_msg: bool | None = None
    created_at: str | float | None = None
    timestamp: str | float | None = None
    workspace_project_dir: str | None = None
    workspace_uris: list[Any] | None = None


def content(bubble: Bubble) -> list[tuple[Role, list[Block]]]:
    """A tool's result lies in the bubble of its call."""
    text = bubble.text or bubble.raw_text or ""
    if bubble.type == _USER:
        typed = "" if bubble.is_simulated_msg else prompts.typed(text)
        return [("user", [Text(typed)])] if typed else []
    if bubble.type != _ASSISTANT:
        raise UnknownKind
    thought = bubble.thinking.text if isinstance(bubble.thinking, _Thinking) else bubble.thinking
    blocks: list[Block] = [Thinking(thought)] if thought else []
    blocks += [Text(text)] if text.strip() else []
    if not ((tool := bubble.tool_former_data) and tool.name):
        return [("assistant", blocks)] if blocks else []
    call = ToolCall(bubble.bubble_id, tool.name, _parsed(tool.raw_args) or _parsed(tool.params))
    asked: tuple[Role, list[Block]] = ("assistant", [*blocks, call])
    return [asked, ("tool", [result])] if (result := _result(call, tool)) else [asked]


def _result(call: ToolCall, tool: _Tool) -> ToolResult | None:
    """A command that failed or was refused has the status `completed` too."""
    result, review = _fields(tool.result), _fields(tool.additional_data).get("status")
    if result.get("rejected") or review == "rejected" or tool.status in ("rejected", "skipped"):
        return ToolResult(call.id, DECLINED, is_error=True)
    if tool.status == "cancelled":
        return ToolResult(call.id, CANCELLED, is_error=True)
    if tool.status not in ("completed", "error"):
        return None
    failed = "error" in (tool.status, review)
    if call.name.lower() in HARNESS.shell_tools and result:
        output, code = (
            str(result.get("output", "")),
            result.get("exitCodeV2", result.get("exitCode")),
        )
        if isinstance(code, int) and (code or not failed):
            return command_result(call.id, code, output)
        return ToolResult(call.id, output, failed)
    shown = _fields(tool.error).get("clientVisibleErrorMessage") or tool.error
    shown = shown or result.get("contents") or tool.result or ""
    text = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
    return ToolResult(call.id, text, failed)


def _parsed(value: Any) -> Any:
    with suppress(ValueError):
        return json.loads(value) if isinstance(value, str) else value
    return value


def _fields(value: Any) -> dict[str, Any]:
    return parsed if isinstance(parsed := _parsed(value), dict) else {}
