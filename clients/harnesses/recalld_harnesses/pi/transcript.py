"""pi's session files, versions 1 to 3."""

import os
import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from recalld_harnesses.pi import forks
from recalld_harnesses.shared import lines, markup
from recalld_harnesses.shared.jsonl import AppendedJsonl, Parser, UnknownLine
from recalld_harnesses.shared.shell import USER_SHELL
from recalld_harnesses.shared.transcript import (
    Ancestor,
    Link,
    Message,
    moment,
)
from recalld_protocol.common import Name
from recalld_protocol.entries import (
    Block,
    Entry,
    Image,
    Role,
    Summary,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
)

_BOOKKEEPING = frozenset(
    {
        "context_edit",
        "custom",
        "custom_message",
        "label",
        "model_change",
        "session_info",
        "thinking_level_change",
        "usage",
    }
)
# Prompts and extensions' injections: nobody said these.
_INJECTED_ROLES = frozenset({"system", "custom", "hookMessage"})
_SKILL = re.compile(r'<skill name="([^"]+)" location="[^"]+">\n.*?\n</skill>(?=\n\n|\Z)', re.DOTALL)


class _Part(Struct, rename="camel"):
    type: str
    text: str = ""
    thinking: str = ""
    id: str = ""
    name: str = ""
    arguments: Any = None
    mime_type: str = "image"
    data: str = ""


class _Message(Struct, rename="camel"):
    role: str
    content: str | list[_Part] | None = None
    timestamp: float | str | None = None
    tool_call_id: str = ""
    tool_name: str | None = None
    is_error: bool | None = None
    command: str = ""
    output: str = ""
    exit_code: int | None = None
    exclude_from_context: bool | None = None


class _Record(Struct, rename="camel"):
    type: str
    id: Name | None = None
    parent_id: str | UnsetType | None = UNSET
    timestamp: datetime | None = None
    message: _Message | None = None
    summary: str = ""
    name: str | None = None
    cwd: str | None = None
    parent_session: str | None = None
    branched_from: str | None = None


_records = msgspec.json.Decoder(_Record)


class _Entries(Parser):
    markers = (b'"session"',)

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return record.get("type") == "session" and isinstance(record.get("id"), str)

    def parse(self, data: bytes) -> Sequence[Message | Link]:
        record = lines.decode(_records, data)
        link = Link(record.id, record.parent_id) if record.id else None
        if record.type == "session":
            self._open(record)
            return []
        if record.type == "session_info":
            self.header.about["name"] = record.name
        if record.type in ("compaction", "branch_summary"):
            summary = Summary(record.summary, compaction=record.type == "compaction")
            return [self._message(record, "assistant", [summary])]
        if record.type == "message" and (message := record.message):
            if message.role not in _INJECTED_ROLES and not message.exclude_from_context:
                return [self._message(record, *_content(message, link))]
        elif record.type not in _BOOKKEEPING:
            raise UnknownLine(link)
        return [link] if link else []

    def _open(self, record: _Record) -> None:
        if self.state.setdefault("session", record.id) != record.id:
            raise ValueError("it starts a second session")
        self.header.session, self.header.cwd = record.id, record.cwd
        if parent := record.parent_session or record.branched_from:
            stem = os.path.basename(parent).removesuffix(".jsonl")
            self.header.about["parent"] = stem.rpartition("_")[2]

    def _message(self, record: _Record, role: Role, blocks: list[Block]) -> Message:
        at = moment(record.timestamp)
        # A version 1 fork stamps its copies anew, but leaves each message's own time.
        own = record.message.timestamp if record.message else None
        derived = self._derive_id(
            role, int(own if isinstance(own, float) else at.timestamp() * 1000)
        )
        entry = Entry(
            id=record.id or derived, parent=record.parent_id, at=at, role=role, blocks=blocks
        )
        # pi gives a version 1 file random ids when it next opens it.
        return Message(entry, formerly=derived) if record.id else Message(entry, identity=derived)

    def _derive_id(self, role: Role, milliseconds: int) -> str:
        """Time and role, and the message's number where those might repeat."""
        number = self.state["messages"] = self.state.get("messages", 0) + 1
        latest = self.state.get(role)
        if latest is not None and milliseconds <= latest:
            return f"{role}-{milliseconds}-{number}"
        self.state[role] = milliseconds
        return f"{role}-{milliseconds}"


def _content(message: _Message, link: Link | None) -> tuple[Role, list[Block]]:
    if message.role == "bashExecution":
        call = ToolCall(USER_SHELL, "bash", {"command": message.command})
        return "user", [
            call,
            ToolResult(call.id, message.output, bool(message.exit_code), call.name),
        ]
    parts = (
        [_Part("text", message.content)] if isinstance(message.content, str) else message.content
    )
    blocks = [block for part in parts or () if (block := _block(part))]
    if message.role == "toolResult":
        text = "\n".join(block.text for block in blocks if isinstance(block, Text))
        result = ToolResult(message.tool_call_id, text, bool(message.is_error), message.tool_name)
        return "tool", [result, *(block for block in blocks if isinstance(block, Image))]
    if message.role == "user":
        return "user", [Text(_typed(b.text)) if isinstance(b, Text) else b for b in blocks]
    if message.role == "assistant":
        return "assistant", blocks
    raise UnknownLine(link)


def _typed(sent: str) -> str:
    """pi sends a skill's whole text in place of the command that the user typed."""
    if skill := _SKILL.match(sent):
        return f"/skill:{skill[1]} {sent[skill.end() :].strip()}".rstrip()
    return markup.WRAPPERS.removed(sent)


def _block(part: _Part) -> Block | None:
    if part.type == "thinking":
        return Thinking(part.thinking)
    if part.type == "toolCall":
        return ToolCall(part.id, part.name, part.arguments)
    if part.type == "image":
        return Image(part.mime_type, lines.decoded_size(part.data))
    return Text(part.text) if part.type == "text" or part.text else None


class _Transcripts(AppendedJsonl):
    def ancestors(self, path: str) -> list[Ancestor]:
        return forks.ancestors(path)


TRANSCRIPTS = _Transcripts(_Entries, edition=1)
