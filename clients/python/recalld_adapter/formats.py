"""Chat Completions messages and Responses items, as entries and back. Pure."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from recalld_protocol.entries import Block, Image, Role, Text, Thinking, ToolCall, ToolResult

Json = dict[str, Any]

_TEXT_PARTS = ("text", "input_text", "output_text")
_IMAGE_PARTS = ("image_url", "input_image")


@dataclass(frozen=True)
class Format:
    """`field` holds the list in a request to `path`.

    Where a model's step is several items, they are `joined`, so that no plan can part them.
    """

    field: str
    path: str
    joined: bool


CHAT = Format("messages", "chat/completions", joined=False)
RESPONSES = Format("input", "responses", joined=True)


@dataclass
class Unit:
    """The native messages of one entry. Instructions have no `role`, and are not recorded."""

    role: Role | None
    messages: list[Json]

    def blocks(self) -> list[Block]:
        return [block for message in self.messages for block in _blocks(message)]


def units(messages: Sequence[Json], format: Format) -> list[Unit]:
    found: list[Unit] = []
    for message in messages:
        role = _role(message)
        if format.joined and found and role == found[-1].role == "assistant":
            found[-1].messages.append(message)
        else:
            found.append(Unit(role, [message]))
    return found


def inserted(text: str) -> Json:
    return {"role": "user", "content": text}


def with_text(unit: Unit, text: str) -> list[Json]:
    """The first text takes it all. Calls, reasoning, images and unknown fields stay."""
    left, changed = [text], []
    for message in unit.messages:
        field = _body_field(message)
        body = message.get(field) if field else None
        if field and isinstance(body, str):
            message = {**message, field: left.pop() if left else ""}
        elif field and isinstance(body, list):
            parts = [
                {**part, "text": left.pop()} if _is_text(part) else part
                for part in body
                if left or not _is_text(part)
            ]
            message = {**message, field: parts}
        changed.append(message)
    return changed


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _role(message: Json) -> Role | None:
    role = message.get("role")
    if role in ("system", "developer"):
        return None
    if role in ("tool", "function") or message.get("type", "").endswith("_output"):
        return "tool"
    return "user" if role == "user" else "assistant"


def _body_field(message: Json) -> str | None:
    return "content" if "role" in message else "output" if _role(message) == "tool" else None


def _is_text(part: Json) -> bool:
    return part.get("type") in _TEXT_PARTS


def _blocks(message: Json) -> Iterator[Block]:
    body = message.get(_body_field(message) or "") or []
    parts = [{"type": "text", "text": body}] if isinstance(body, str) else body
    parts = [parts] if isinstance(parts, dict) else parts
    texts = [part["text"] for part in parts if _is_text(part)]
    if thought := _thought(message):
        yield Thinking(thought)
    if _role(message) == "tool":
        call = message.get("tool_call_id") or message.get("call_id") or message.get("name")
        yield ToolResult(call or "", "\n".join(texts))
    else:
        yield from map(Text, texts)
    for part in parts:
        if part.get("type") in (*_IMAGE_PARTS, "computer_screenshot"):
            yield Image(size_bytes=len(json.dumps(part)) * 3 // 4)
    yield from _calls(message)


def _thought(message: Json) -> str:
    if message.get("type") != "reasoning":
        return message.get("reasoning_content") or ""
    parts = (*(message.get("summary") or ()), *(message.get("content") or ()))
    return "\n".join(part["text"] for part in parts)


def _calls(message: Json) -> Iterator[ToolCall]:
    for call in message.get("tool_calls") or ():
        yield _call(call["id"], call.get("function") or call["custom"])
    if legacy := message.get("function_call"):
        yield _call(legacy["name"], legacy)
    if "call_id" in message and _role(message) == "assistant":
        yield _call(message["call_id"], message)


def _call(id: str, call: Json) -> ToolCall:
    arguments: Any = call.get("arguments", call.get("input", call.get("action")))
    try:
        # Parsed, so that the redactor sees which field each value is in.
        parsed = json.loads(arguments, parse_constant=str)
    except (TypeError, ValueError, RecursionError):
        parsed = arguments
    return ToolCall(id, call.get("name") or call["type"], parsed)
