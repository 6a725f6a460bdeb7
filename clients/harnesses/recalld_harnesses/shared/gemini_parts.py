"""The parts of Google's API, in which Gemini CLI and Qwen Code store messages. Pure."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from recalld_harnesses.shared import lines, markup
from recalld_harnesses.shared.gemini_hooks import SHELL, outcome, unwrapped
from recalld_harnesses.shared.shell import USER_SHELL, command_result
from recalld_protocol.entries import Block, Image, Text, Thinking, ToolCall, ToolResult

_INJECTED = markup.Tags(
    "(?:hook|session|loaded)_context",
    "qwen:user-prompt-submit-context",
    "system-reminder",
    "task-notification",
)
# A message that begins so is the harness's from end to end.
_NOTICES = (
    "System: Please continue",
    "System: Potential loop detected",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "You have stopped calling tools without finishing",
)
_ATTACHED = "--- Content from referenced "
_RAN = "I ran the following shell command:\n```sh\n"
_PRINTED = "\n```\n\nThis produced the following result:\n```\n"


class _Call(Struct):
    name: str
    id: str = ""
    args: Any = None


class _Response(Struct):
    name: str | None = None
    id: str = ""
    response: dict[str, Any] = {}


class _Data(Struct, rename="camel"):
    mime_type: str = "image"
    data: str = ""


class Part(Struct, rename="camel"):
    text: str = ""
    thought: bool | None = None
    function_call: _Call | None = None
    function_response: _Response | None = None
    inline_data: _Data | None = None


Content = str | Part | list[str | Part] | None


def parts(content: Content) -> list[Part]:
    listed = content if isinstance(content, list) else [content]
    return [Part(each) if isinstance(each, str) else each for each in listed if each]


def typed(sent: str) -> str:
    """What the user wrote of a text that was sent in their name."""
    text = markup.WRAPPERS.removed(_INJECTED.removed(sent.partition(_ATTACHED)[0])).strip()
    return "" if text.startswith(_NOTICES) else text


def asked(sent: list[Part]) -> list[Block]:
    """A user's message, without the files that `@` has attached."""
    text = typed("\n".join(part.text for part in sent if part.text))
    if text.startswith(_RAN) and _PRINTED in text:
        command, _, output = text.removeprefix(_RAN).removesuffix("\n```").partition(_PRINTED)
        return [ToolCall(USER_SHELL, SHELL, {"command": command}), ToolResult(USER_SHELL, output)]
    return [*([Text(text)] if text else []), *_images(sent)]


def answered(sent: list[Part]) -> list[Block]:
    blocks: list[Block] = []
    for part in sent:
        if call := part.function_call:
            blocks.append(ToolCall(call.id or call.name, call.name, call.args))
        elif part.text.strip():
            blocks.append(Thinking(part.text) if part.thought else Text(part.text))
    return blocks


def result(call: str, tool: str | None, sent: list[Part], *, failed: bool = False) -> list[Block]:
    """A command's failure may show only in its text."""
    responses = [part.function_response.response for part in sent if part.function_response]
    texts = [each.get("error") or each.get("output") for each in responses]
    texts += (part.text for part in sent if part.text)
    text = "\n".join(each for each in texts if isinstance(each, str))
    output, code = outcome(text) if tool == SHELL else (unwrapped(text), None)
    failed = failed or any(each.get("error") for each in responses)
    if code is not None and (code or not failed):
        return [command_result(call, code, output)]
    return [ToolResult(call, output, failed, tool), *_images(sent)]


def _images(sent: Iterable[Part]) -> list[Block]:
    found = (part.inline_data for part in sent if part.inline_data)
    return [Image(each.mime_type, lines.decoded_size(each.data)) for each in found]
