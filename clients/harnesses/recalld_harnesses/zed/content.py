"""What one message of a Zed thread says, in the current form or that before 0.3.0. Pure."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from recalld_harnesses.shared import lines
from recalld_harnesses.shared.rewritten import UnknownKind
from recalld_harnesses.shared.shell import command_result
from recalld_protocol.entries import Block, Role, Summary, Text, Thinking, ToolCall, ToolResult

# Zed calls the tool a success whatever the command's status.
_FAILED = re.compile(r'Command ".*?" failed with exit code (\d+)\.\s*', re.DOTALL)
_FENCED = re.compile(r"\A```\n(.*)\n```\Z", re.DOTALL)


class _Use(Struct):
    id: str
    name: str
    input: Any = None


class _Result(Struct):
    tool_use_id: str
    is_error: bool = False
    content: Any = None


class _Segment(Struct):
    type: str = ""
    text: str = ""


class _Mention(Struct):
    uri: Any = None


class _Content(Struct, rename="pascal"):
    text: str = ""
    thinking: _Segment | None = None
    tool_use: _Use | None = None
    mention: _Mention | None = None


class _Turn(Struct):
    content: list[_Content] = []
    tool_results: dict[str, _Result] = {}


class _Compaction(Struct, rename="pascal"):
    summary: str = ""


class _Message(Struct, rename={"user": "User", "agent": "Agent", "compaction": "Compaction"}):
    user: _Turn | None = None
    agent: _Turn | None = None
    compaction: _Compaction | None = None
    # The earlier form.
    role: str = ""
    is_hidden: bool = False
    segments: list[_Segment] = []
    tool_uses: list[_Use] = []
    tool_results: list[_Result] = []


# The only text is "Resume".
_messages: "msgspec.json.Decoder[_Message | str]" = msgspec.json.Decoder(_Message | str)


def said(data: bytes, folders: Sequence[str]) -> Iterator[tuple[Role, list[Block]]]:
    """`folders` are the project's, the session's own first. Raises ValueError or UnknownKind."""
    message = lines.decode(_messages, data)
    if isinstance(message, str) or message.role == "system" or message.is_hidden:
        return
    if message.role:
        message = _upgraded(message)
    if message.user:
        typed = "".join(each.text or _named(each.mention) for each in message.user.content)
        yield "user", [Text(typed)] if typed.strip() else []
    elif message.agent:
        blocks = (_block(each, folders) for each in message.agent.content)
        yield "assistant", [block for block in blocks if block]
        yield "tool", [_result(each) for each in message.agent.tool_results.values()]
    elif message.compaction:
        summary = message.compaction.summary
        yield "assistant", [Summary(summary, compaction=True)] if summary else []
    else:
        raise UnknownKind


def _upgraded(old: _Message) -> _Message:
    """As Zed does it when it next saves the thread."""
    content = [
        _Content(thinking=each) if each.type == "thinking" else _Content(each.text)
        for each in old.segments
    ]
    content += (_Content(tool_use=each) for each in old.tool_uses)
    turn = _Turn(content, {each.tool_use_id: each for each in old.tool_results})
    return _Message(user=turn) if old.role == "user" else _Message(agent=turn)


def _named(mention: _Mention | None) -> str:
    """What the user mentioned, without its content."""
    kinds = mention.uri.values() if mention and isinstance(mention.uri, dict) else ()
    fields = next((each for each in kinds if isinstance(each, dict)), {})
    return str(next(filter(None, map(fields.get, ("name", "abs_path", "url"))), ""))


def _block(content: _Content, folders: Sequence[str]) -> Block | None:
    if use := content.tool_use:
        arguments = use.input
        if isinstance(arguments, dict) and arguments.keys() == {"type", "value"}:
            arguments = arguments["value"]
        if isinstance(arguments, dict) and isinstance(path := arguments.get("path"), str):
            arguments = {**arguments, "path": _located(path, folders)}
        return ToolCall(use.id, use.name, arguments)
    if content.thinking:
        return Thinking(content.thinking.text)
    return Text(content.text) if content.text.strip() else None


def _located(path: str, folders: Sequence[str]) -> str:
    """The model begins a path with the name of one of the project's folders."""
    name, _, rest = path.partition("/")
    folder = next((each for each in folders if rest and os.path.basename(each) == name), None)
    return path if not folder else rest if folder == folders[0] else os.path.join(folder, rest)


def _result(result: _Result) -> ToolResult:
    parts = result.content if isinstance(result.content, list) else [result.content]
    texts = (each.get("Text") if isinstance(each, dict) else each for each in parts)
    text = "\n".join(each for each in texts if isinstance(each, str))
    if failed := _FAILED.match(text):
        output = _FENCED.sub(r"\1", text[failed.end() :])
        return command_result(result.tool_use_id, int(failed[1]), output)
    return ToolResult(result.tool_use_id, text, result.is_error)
