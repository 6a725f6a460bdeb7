"""What one of Goose's messages says. Pure."""

from typing import Any

import msgspec
from msgspec import Struct

from recalld_harnesses.shared import lines, markup
from recalld_protocol.entries import Block, Image, Text, Thinking, ToolCall, ToolResult

_OWN_TOOLS = "developer__"
# What Goose adds to a prompt.
_ADDED = markup.Tags("info-msg", "turn-context")


class _Annotations(Struct):
    audience: list[str] | None = None


class _Output(Struct):
    text: str = ""
    annotations: _Annotations | None = None


class _Value(Struct, rename="camel"):
    """A call or its result."""

    name: str = ""
    arguments: Any = None
    content: list[_Output] = []
    is_error: bool | None = None


class _Attempt(Struct):
    """Early versions give a result's content in place of the result."""

    value: _Value | list[_Output] | None = None
    error: str = ""


class _Item(Struct, rename="camel"):
    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    tool_call: _Attempt | None = None
    tool_result: _Attempt | None = None
    mime_type: str = "image"
    data: Any = None


_items = msgspec.json.Decoder(list[_Item])


def blocks(data: bytes, *, by_user: bool) -> list[Block]:
    """Notices and requests for approval are left out. Raises ValueError."""
    return [block for item in lines.decode(_items, data) if (block := _block(item, by_user))]


def _block(item: _Item, by_user: bool) -> Block | None:
    if item.type == "text":
        text = _ADDED.removed(markup.WRAPPERS.removed(item.text)) if by_user else item.text
        return Text(text) if text.strip() else None
    if item.type in ("thinking", "reasoning"):
        return Thinking(item.thinking or item.text)
    if item.type == "image":
        return Image(item.mime_type, lines.decoded_size(str(item.data)))
    if item.tool_call and isinstance(item.tool_call.value, _Value):
        return _call(item.id, item.tool_call.value)
    return _result(item.id, item.tool_result) if item.tool_result else None


def _call(id: str, call: _Value) -> ToolCall:
    """Earlier versions had one tool for reading and editing, and a prefix for their own tools."""
    name = call.name.removeprefix(_OWN_TOOLS)
    if name == "text_editor" and isinstance(call.arguments, dict):
        name = "read" if call.arguments.get("command") == "view" else "edit"
    return ToolCall(id, name, call.arguments)


def _result(id: str, attempt: _Attempt) -> ToolResult:
    if attempt.value is None:
        return ToolResult(id, attempt.error, is_error=True)
    value = attempt.value if isinstance(attempt.value, _Value) else _Value(content=attempt.value)
    text = "\n".join(each.text for each in value.content if each.text and _is_for_model(each))
    return ToolResult(id, text, bool(value.is_error))


def _is_for_model(output: _Output) -> bool:
    """A command's output may be there twice, once for the screen."""
    audience = output.annotations.audience if output.annotations else None
    return audience is None or "assistant" in audience
