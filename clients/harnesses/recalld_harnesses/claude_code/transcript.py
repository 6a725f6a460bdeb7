"""Claude Code's transcripts: rows linked by `uuid` and `parentUuid`, among much bookkeeping.

Each block of a response is a row, and each tool result hangs off its own call, so parallel calls
look like branches. Here the rows of one response, with their results, become a chain in the
order of the file. Only a parent before that response is a real branch, which a rewind makes.
"""

import os
import re
import zlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from recalld_harnesses.claude_code import content
from recalld_harnesses.claude_code.content import Content, Part
from recalld_harnesses.shared import lines
from recalld_harnesses.shared.jsonl import AppendedJsonl, Parser, UnknownLine
from recalld_harnesses.shared.transcript import (
    UUID,
    Link,
    Message,
    moment,
)
from recalld_protocol.common import Name
from recalld_protocol.entries import Block, Entry, Role, Summary, ToolResult

_BOOKKEEPING = frozenset(
    {
        "agent-color",
        "agent-name",
        "agent-setting",
        "ai-title",
        "api-request",
        "api-request-blob",
        "api-request-route",
        "api-request-shape",
        "atis-latch",
        "attachment",
        "attribution-snapshot",
        "call-started",
        "content-replacement",
        "cost-state",
        "custom-title",
        "declined-call",
        "denial-counts",
        "file-history-delta",
        "file-history-snapshot",
        "last-prompt",
        "mode",
        "permission-mode",
        "pr-link",
        "progress",
        "queue-operation",
        "summary",
        "system",
        "tag",
        "tools-used",
        "worktree-state",
    }
)
_RESPONSE_ROWS_MAX = 64
_SESSION_FILE = re.compile(rf"({UUID})\.jsonl")
_NULL = Raw(b"null")


class _Segment(Struct, rename="camel"):
    tail_uuid: Name | None = None
    anchor_uuid: Name | None = None


class _Compaction(Struct, rename="camel"):
    preserved_segment: _Segment | None = None


class _Row(Struct, rename="camel", gc=False):
    """What is large stays `Raw` until the row turns out to be conversation."""

    type: str
    subtype: str | None = None
    uuid: Name | None = None
    parent_uuid: Name | None = None
    logical_parent_uuid: Name | None = None
    timestamp: datetime | None = None
    session_id: Name | None = None
    request_session_id: Name | None = None
    agent_id: Name | None = None
    is_sidechain: bool | None = None
    cwd: str | None = None
    git_branch: str | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    row_source: str | None = None
    compact_metadata: _Compaction | None = None
    message: Raw = _NULL
    attachment: Raw = _NULL
    tool_use_result: Raw = _NULL


class _Message(Struct):
    content: Content
    id: Name | None = None
    model: str | None = None


class _Attachment(Struct, rename="camel"):
    type: str
    is_meta: bool | None = None
    prompt: Raw = _NULL


_rows = msgspec.json.Decoder(_Row)
_messages = msgspec.json.Decoder(_Message)
_attachments = msgspec.json.Decoder(_Attachment)


class _Rows(Parser):
    """`state` has the `last` row, the current `response` and its `rows` (as checksums)."""

    marker = b'"sessionId"'

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return isinstance(record.get("type"), str) and isinstance(record.get("sessionId"), str)

    def parse(self, data: bytes) -> Sequence[Message | Link]:
        row = lines.decode(_rows, data)
        if row.uuid is None:
            if row.type not in _BOOKKEEPING:
                raise UnknownLine
            self._note_title(row)
            return []
        if not self.header.session:
            self._open(row)
        # Early versions wrote their subagents' rows among the session's own.
        if row.is_sidechain and not self.state.get("subagent"):
            return []
        self._note_origin(row)
        return [self._place(row, row.uuid)]

    def _open(self, row: _Row) -> None:
        self.header.cwd = row.cwd
        if row.is_sidechain and row.agent_id:
            self.state["subagent"] = self.header.about["subagent"] = True
            self.header.session = row.agent_id
        else:
            # Rows that were copied from another session may still carry its id.
            named = _SESSION_FILE.fullmatch(os.path.basename(self.path))
            self.header.session = named[1] if named else row.session_id
        if row.session_id != self.header.session:
            self.header.about["parent"] = row.session_id

    def _note_title(self, row: _Row) -> None:
        if row.custom_title:
            self.state["named"] = True
            self.header.about["name"] = row.custom_title
        elif row.ai_title and "named" not in self.state:
            self.header.about["name"] = row.ai_title

    def _note_origin(self, row: _Row) -> None:
        self.cwd = row.cwd or self.cwd
        if row.git_branch and row.git_branch != "HEAD":
            self.header.about["branch"] = row.git_branch
        # A fork's copied answers name the session that asked for them.
        if row.request_session_id not in (None, row.session_id) and "subagent" not in self.state:
            self.header.about["parent"] = row.request_session_id

    def _place(self, row: _Row, uuid: str) -> Message | Link:
        message = _message(row)
        parts = content.parts(message.content) if message else []
        blocks = self._blocks(row, message, parts) if message else []
        role = _role(row, blocks)
        link = Link(uuid, self.state.get("last") if role == "tool" else self._parent(row))
        if message and role != "tool" and blocks:
            self._begin(message.id or uuid)
        self._note_compaction(row, uuid)
        # A late notice may hang off an old row. Only a message takes the conversation there.
        if blocks or link.parent == self.state.get("last"):
            self._advance(uuid)
        if blocks:
            at = moment(row.timestamp)
            return Message(Entry(id=uuid, parent=link.parent, at=at, role=role, blocks=blocks))
        if not (all(map(content.is_known, parts)) if message else row.type in _BOOKKEEPING):
            raise UnknownLine(link)
        return link

    def _blocks(self, row: _Row, message: _Message, parts: list[Part]) -> list[Block]:
        if self._is_summary(row):
            return [content.summary(parts)]
        if row.type == "assistant":
            # The harness reports API errors as answers of this model.
            real = parts if message.model != "<synthetic>" else []
            return [block for part in real for block in content.answered(part)]
        if row.is_meta or row.row_source in ("harness", "hook"):
            parts = [part for part in parts if part.type == "tool_result"]
        return [block for part in parts for block in content.sent(part, row.tool_use_result)]

    def _is_summary(self, row: _Row) -> bool:
        """A plugin's summary has no flag, but comes straight after the boundary."""
        supplied = row.row_source == "hook" and "boundary" in self.state
        return row.type == "user" and bool(row.is_compact_summary or supplied)

    def _parent(self, row: _Row) -> str | None:
        last: str | None = self.state.get("last")
        parent = row.parent_uuid
        if row.subtype == "compact_boundary":
            parent = row.logical_parent_uuid or last
        # Rows kept through a compaction stand before its summary in the file, but follow it.
        parent = self.state.get("kept", {}).get(parent, parent)
        return last if parent and _checksum(parent) in self.state.get("rows", ()) else parent

    def _begin(self, response: str) -> None:
        if response != self.state.get("response"):
            self.state["response"], self.state["rows"] = response, []

    def _advance(self, uuid: str) -> None:
        earlier = self.state.get("rows", ())[1 - _RESPONSE_ROWS_MAX :]
        self.state["rows"], self.state["last"] = [*earlier, _checksum(uuid)], uuid

    def _note_compaction(self, row: _Row, uuid: str) -> None:
        state = self.state
        state.pop("boundary", None)
        # A fork writes the kept rows after the summary.
        state.get("kept", {}).pop(uuid, None)
        if row.subtype == "compact_boundary":
            kept = row.compact_metadata and row.compact_metadata.preserved_segment
            state["kept"] = {kept.tail_uuid: kept.anchor_uuid} if kept and kept.tail_uuid else {}
            state["boundary"] = True


def _message(row: _Row) -> _Message | None:
    if row.type in ("user", "assistant"):
        return lines.decode(_messages, bytes(row.message))
    if row.type == "attachment":
        attachment = lines.decode(_attachments, bytes(row.attachment))
        if attachment.type == "queued_command" and not attachment.is_meta:
            return _Message(content.decode(attachment.prompt))
    return None


def _role(row: _Row, blocks: list[Block]) -> Role:
    first = blocks[0] if blocks else None
    if row.type == "assistant" or isinstance(first, Summary):
        return "assistant"
    return "tool" if isinstance(first, ToolResult) else "user"


def _checksum(uuid: str) -> int:
    return zlib.crc32(uuid.encode())


class _Transcripts(AppendedJsonl):
    def subagents(self, path: str) -> list[str]:
        return sorted(map(str, Path(path.removesuffix(".jsonl"), "subagents").glob("*.jsonl")))


TRANSCRIPTS = _Transcripts(_Rows)
