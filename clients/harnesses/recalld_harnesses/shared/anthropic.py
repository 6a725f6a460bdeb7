"""The content blocks of Anthropic's API, in which several harnesses store messages. Pure."""

from typing import Any

import msgspec
from msgspec import Raw, Struct

from recalld_harnesses.shared import lines
from recalld_protocol.entries import Block, Image, Text, Thinking, ToolCall

# Parts that hold nothing readable.
_OPAQUE = frozenset({"redacted_thinking", "document", "tool_reference"})


class _Source(Struct):
    media_type: str = "image"
    data: str = ""


class Part(Struct):
    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    is_error: bool | None = None
    # Their shapes depend on the type.
    content: Raw = Raw(b"null")
    source: Raw = Raw(b"null")


Content = str | list[Part] | None

_contents: "msgspec.json.Decoder[Content]" = msgspec.json.Decoder(Content)
_sources = msgspec.json.Decoder(_Source)


def decode(content: Raw) -> Content:
    return lines.decode(_contents, bytes(content))


def parts(content: Content) -> list[Part]:
    return [Part("text", content)] if isinstance(content, str) else content or []


def is_known(part: Part) -> bool:
    return (
        part.type in ("text", "thinking", "image", "tool_use", "server_tool_use")
        or part.type.endswith("tool_result")
        or part.type in _OPAQUE
    )


def answered(part: Part) -> list[Block]:
    if part.type.endswith("tool_use"):
        return [ToolCall(part.id, part.name, part.input)]
    if part.thinking:
        return [Thinking(part.thinking)]
    return [Text(part.text)] if part.text else []


def image(part: Part) -> Image:
    source = lines.decode(_sources, bytes(part.source))
    return Image(source.media_type, lines.decoded_size(source.data))


def text_of(content: list[Part]) -> str:
    return "\n".join(part.text for part in content if part.text)
