"""Factory Droid's sessions: a header, then messages of Anthropic's blocks among hook records."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from recalld_harnesses.shared import anthropic, lines, markup
from recalld_harnesses.shared.anthropic import Content, Part
from recalld_harnesses.shared.jsonl import AppendedJsonl, Parser, UnknownLine
from recalld_harnesses.shared.shell import command_result
from recalld_harnesses.shared.transcript import Link, Message, moment
from recalld_protocol.common import Name
from recalld_protocol.entries import Block, Entry, Role, Summary, Text, ToolResult

_BOOKKEEPING = ("agent_turn_outcome", "todo_state", "session_end")
_INJECTED = markup.Tags("system-reminder", "system-notification")
_INTERRUPTED = ("Request interrupted by user", "Request cancelled by user")
_PENDING = "__TOOL_RESULT_PENDING__"
_FAILED = re.compile(r"\AError: Command failed \(exit code: -?\d+\)\n?")
_EXITED = re.compile(r"\[Process exited with code (-?\d{1,9})\]\Z")


class _Message(Struct, rename="camel"):
    role: str
    content: Content = None
    visibility: str = "both"
    hook_event_name: str | None = None


class _Line(Struct, rename="camel"):
    type: str
    id: Name | None = None
    parent_id: Name | UnsetType | None = UNSET
    timestamp: datetime | None = None
    message: _Message | None = None
    summary_text: str = ""

    title: str | None = None
    session_title: str | None = None
    cwd: str | None = None
    parent: Name | None = None
    calling_session_id: Name | None = None


_lines = msgspec.json.Decoder(_Line)


class _Lines(Parser):
    markers = (b'"session_start"',)

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return record.get("type") == "session_start" and isinstance(record.get("id"), str)

    def parse(self, data: bytes) -> Sequence[Message | Link]:
        line = lines.decode(_lines, data)
        if line.type == "session_start":
            self._open(line)
            return []
        if line.type in _BOOKKEEPING or (line.message and line.message.hook_event_name):
            return []
        if line.type == "compaction_state" and line.id:
            text = markup.inside(line.summary_text, "summary") or line.summary_text
            return [_entry(line, line.id, "assistant", [Summary(text.strip(), compaction=True)])]
        if not (line.type == "message" and line.message and line.id):
            raise UnknownLine
        return _message(line, line.id, line.message)

    def _open(self, line: _Line) -> None:
        if self.header.session not in (None, line.id):
            raise ValueError("it starts a second session")
        self.header.session, self.header.cwd = line.id, line.cwd
        about = {
            "name": line.session_title or (line.title if line.title != "New Session" else None),
            "parent": line.calling_session_id or line.parent,
            "subagent": bool(line.calling_session_id),
        }
        self.header.about |= {name: value for name, value in about.items() if value}


def _message(line: _Line, id: str, message: _Message) -> list[Message | Link]:
    """Results hang off their call, side by side. Only a prompt can start a branch."""
    parts = anthropic.parts(message.content)
    is_said = message.visibility == "both" and not id.startswith("context-")
    if message.role == "assistant" and is_said:
        blocks = [block for part in parts for block in anthropic.answered(part)]
        return [_entry(line, id, "assistant", blocks)] if blocks else [Link(id)]
    results = [block for part in parts if part.type == "tool_result" for block in _result(part)]
    said = _said(parts) if is_said and message.role == "user" else []
    if results:
        words = [_entry(line, f"{id}:user", "user", said)] if said else []
        return [_entry(line, id, "tool", results), *words]
    if not all(map(anthropic.is_known, parts)) and not said:
        raise UnknownLine(Link(id, line.parent_id))
    return [_entry(line, id, "user", said, line.parent_id) if said else Link(id, line.parent_id)]


def _entry(
    line: _Line, id: str, role: Role, blocks: list[Block], parent: str | UnsetType | None = UNSET
) -> Message:
    return Message(Entry(id=id, parent=parent, at=moment(line.timestamp), role=role, blocks=blocks))


def _said(parts: list[Part]) -> list[Block]:
    text = markup.WRAPPERS.removed(_INJECTED.removed(anthropic.text_of(parts))).strip()
    images = [anthropic.image(part) for part in parts if part.type == "image"]
    return [Text(text), *images] if text and text not in _INTERRUPTED else [*images]


def _result(part: Part) -> list[Block]:
    content = anthropic.parts(anthropic.decode(part.content))
    text, call = anthropic.text_of(content), part.tool_use_id
    if text == _PENDING:
        return []
    if (exited := _EXITED.search(text)) and bool(int(exited[1])) == bool(part.is_error):
        output = _FAILED.sub("", text[: exited.start()]).rstrip()
        return [command_result(call, int(exited[1]), output)]
    images = (anthropic.image(each) for each in content if each.type == "image")
    return [ToolResult(call, text, bool(part.is_error)), *images]


TRANSCRIPTS = AppendedJsonl(_Lines)
