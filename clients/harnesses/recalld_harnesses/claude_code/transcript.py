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
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from recalld_harnesses.claude_code import content, replies
from recalld_harnesses.claude_code.queue import Queue
from recalld_harnesses.shared import anthropic, lines, markup
from recalld_harnesses.shared.anthropic import Content, Part
from recalld_harnesses.shared.jsonl import AppendedJsonl, Parser, UnknownLine, lines_from
from recalld_harnesses.shared.transcript import (
    UUID,
    Link,
    Message,
    moment,
)
from recalld_protocol.common import Name
from recalld_protocol.entries import Block, Entry, Role, Summary, Text, ToolCall, ToolResult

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
        "bridge-session",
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
_EARLY_ROWS_MAX = 16
_QUESTIONS_MAX = 8
# The Agent SDK's. `claude -p` is "sdk-cli", and the user's own.
_PROGRAMS = ("sdk-ts", "sdk-py")
_SESSION_FILE = re.compile(rf"({UUID})\.jsonl")
_NULL = Raw(b"null")


class _Segment(Struct, rename="camel"):
    tail_uuid: Name | None = None
    anchor_uuid: Name | None = None


class _Compaction(Struct, rename="camel"):
    preserved_segment: _Segment | None = None


class _Origin(Struct):
    kind: str | None = None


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
    entrypoint: str | None = None
    origin: _Origin | str | None = None
    summary: str | None = None
    leaf_uuid: str | None = None
    operation: str | None = None
    content: Raw = _NULL
    compact_metadata: _Compaction | None = None
    message: Raw = _NULL
    attachment: Raw = _NULL
    tool_use_result: Raw = _NULL


class _Message(Struct):
    content: Content
    origin: _Origin | str | None = None
    id: Name | None = None
    model: str | None = None


class _Attachment(Struct, rename="camel"):
    type: str
    is_meta: bool | None = None
    origin: _Origin | str | None = None
    prompt: Raw = _NULL


_rows = msgspec.json.Decoder(_Row)
_messages = msgspec.json.Decoder(_Message)
_attachments = msgspec.json.Decoder(_Attachment)


class _Rows(Parser):
    """`state` has the `last` row, the current `response` and its `rows` (as checksums).

    `early` has rows that came before their parents, and `entry` the last entry's id and time.
    """

    markers = (b'"sessionId"', b'"leafUuid"', b'"file-history-snapshot"')

    def __init__(self, path: str, state: dict[str, Any]) -> None:
        super().__init__(path, state)
        self._queued = lru_cache(64)(self._read_queued)
        self._summaries: dict[str, str] = {}
        self._seen: set[str] = set()
        self._queue = Queue(state, lambda offset: self._queued(offset)[0])

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        # Any number of titles and snapshots, which name no session, may come first.
        kind = record.get("type")
        id = "leafUuid" if kind == "summary" else "sessionId"
        id = "messageId" if kind == "file-history-snapshot" else id
        # Other harnesses have the same ids around messages of another shape.
        message = record.get("message")
        if "systemPayload" in record or (isinstance(message, dict) and "parts" in message):
            return False
        return isinstance(kind, str) and isinstance(record.get(id), str)

    def parse(self, data: bytes) -> Sequence[Message | Link]:
        row = lines.decode(_rows, data)
        if row.uuid is None:
            if row.type not in _BOOKKEEPING:
                raise UnknownLine
            self._note_title(row)
            if row.type == "queue-operation":
                self._queue.note(row.operation, self.offset, named=row.content != _NULL)
            return []
        if not self.header.session:
            self._open(row)
        # Early versions wrote their subagents' rows among the session's own.
        if row.is_sidechain and not self.state.get("subagent"):
            return []
        self._note_origin(row)
        self._note_summary(row.uuid)
        return self._place(row, row.uuid)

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
        elif row.summary and row.leaf_uuid:
            self._summaries[row.leaf_uuid] = row.summary
            if row.leaf_uuid in self._seen or _checksum(row.leaf_uuid) in self._rows():
                self._note_summary(row.leaf_uuid)

    def _note_summary(self, uuid: str) -> None:
        """An early version's title names a row, which is often another session's."""
        self._seen.add(uuid)
        if uuid in self._summaries and "named" not in self.state:
            self.header.about["name"] = self._summaries[uuid]

    def _note_origin(self, row: _Row) -> None:
        self.cwd = row.cwd or self.cwd
        if row.git_branch and row.git_branch != "HEAD":
            self.header.about["branch"] = row.git_branch
        # A fork's copied answers name the session that asked for them.
        if row.request_session_id not in (None, row.session_id) and "subagent" not in self.state:
            self.header.about["parent"] = row.request_session_id

    def _place(self, row: _Row, uuid: str) -> list[Message | Link]:
        message = _message(row)
        parts = anthropic.parts(message.content) if message else []
        blocks = self._blocks(row, message, parts) if message else []
        at = moment(row.timestamp) if blocks else None
        role, words = _role(row, blocks), list[Block]()
        if role == "tool":
            words = [block for block in blocks if isinstance(block, Text)]
            blocks = [block for block in blocks if not isinstance(block, Text)]
        self._note_delivery(row, words or blocks, role)
        queued = self._taken_prompts() if blocks and row.type == "assistant" else []
        continues = role == "tool" or (row.type == "progress" and not row.parent_uuid)
        continues = continues or (role == "user" and any(map(content.is_plan, parts)))
        link = Link(uuid, self.state.get("last") if continues else self._parent(row))
        arrived_early = self._note_order(row, uuid, is_prompt=role == "user" and bool(blocks))
        if message and role != "tool" and blocks:
            self._begin(message.id or uuid)
        self._note_compaction(row, uuid)
        # A late notice may hang off an old row. Only a message takes the conversation there.
        if blocks or link.parent == self.state.get("last"):
            self._advance(uuid)
        self.state["rows"] = [*arrived_early, *self._rows()]
        if not at:
            if not (all(map(anthropic.is_known, parts)) if message else row.type in _BOOKKEEPING):
                raise UnknownLine(link)
            return [link]
        if message and self._is_a_programs(row, message, role, blocks, words):
            role = "tool"
        self.state["entry"] = [uuid, at.isoformat()]
        entry = Message(Entry(id=uuid, parent=link.parent, at=at, role=role, blocks=blocks))
        return [*queued, entry, *([self._words(f"{uuid}:user", at, words)] if words else [])]

    def _blocks(self, row: _Row, message: _Message, parts: list[Part]) -> list[Block]:
        if self._is_summary(row):
            return [content.summary(parts)]
        asked = self.state.get("asked", [])
        if row.type == "assistant":
            questions = [part.id for part in parts if part.name.endswith(replies.QUESTION_TOOL)]
            self.state["asked"] = [*asked, *questions][-_QUESTIONS_MAX:]
            # The harness reports API errors as answers of this model.
            real = parts if message.model != "<synthetic>" else []
            return [block for part in real for block in anthropic.answered(part)]
        if row.is_meta or row.row_source in ("harness", "hook"):
            parts = [part for part in parts if part.type == "tool_result"]
        blocks = [
            block
            for part in parts
            for block in content.sent(
                part, row.tool_use_result, is_answer=part.tool_use_id in asked
            )
        ]
        texts = "\n".join(block.text for block in blocks if isinstance(block, Text))
        is_repeat = row.type == "attachment" and self._queue.was_told(texts)
        if is_repeat or _origin(row, message) == "task-notification":
            return [block for block in blocks if not isinstance(block, Text)]
        return blocks

    def _is_a_programs(
        self, row: _Row, message: _Message, role: Role, blocks: list[Block], words: list[Block]
    ) -> bool:
        """Whether a prompt is from another agent, or from a program that runs Claude Code.

        Such a program may be a person's front end, which shows in how it marks or wraps a prompt.
        """
        origin, is_prompt = _origin(row, message), role == "user" and isinstance(blocks[0], Text)
        if row.entrypoint in _PROGRAMS and not self.state.keys() & {"attended", "subagent"}:
            texts = (part.text for part in anthropic.parts(message.content) if is_prompt)
            if words or origin == "human" or any(markup.WRAPPERS.removed(t) != t for t in texts):
                self.state["attended"], self.header.about["subagent"] = True, False
            elif is_prompt:
                self.header.about["subagent"] = True
                return True
        return is_prompt and origin not in (None, "human") and "subagent" not in self.state

    def _words(self, id: str, at: datetime, blocks: list[Block]) -> Message:
        """The user's words that have no row of their own, after the last entry."""
        entry = Entry(id=id, parent=self.state.get("last"), at=at, role="user", blocks=blocks)
        self._advance(id)
        before = self.state.get("entry")
        return Message(entry, follows=before and (before[0], datetime.fromisoformat(before[1])))

    def _note_delivery(self, row: _Row, blocks: list[Block], role: Role) -> None:
        for block in blocks if role != "assistant" else ():
            if isinstance(block, Text):
                self._queue.delivered(block.text)
                if role == "user" and row.type == "user":
                    self._queue.turn_began()

    def _taken_prompts(self) -> list[Message]:
        prompts = map(self._queued, self._queue.drain())
        return [
            self._words(f"queued-{at.timestamp():.3f}", at, [Text(text)])
            for text, at in prompts
            if at
        ]

    def _read_queued(self, offset: int) -> tuple[str, datetime | None]:
        with open(self.path, "rb") as file:
            line = next(lines_from(file, offset), None)
        try:
            row = lines.decode(_rows, (line and line.data) or b"")
            parts = anthropic.parts(anthropic.decode(row.content))
        except ValueError:
            return "", None
        text = "\n".join(content.typed(part.text) for part in parts).strip()
        return text, row.timestamp and moment(row.timestamp)

    def _note_order(self, row: _Row, uuid: str, *, is_prompt: bool) -> list[int]:
        """Returns the rows that were written before this one, though they descend from it."""
        early: list[list[int]] = [] if is_prompt else self.state.get("early", [])
        own, parent = _checksum(uuid), _checksum(row.parent_uuid or "")
        descendants = [child for child, awaited in early if awaited == own]
        early = [each for each in early if each[1] != own]
        awaited = next((awaited for child, awaited in early if child == parent), None)
        if awaited or (row.parent_uuid and parent not in self._rows() and not is_prompt):
            early += [[each, awaited or parent] for each in (*descendants, own)]
        self.state["early"] = early[-_EARLY_ROWS_MAX:]
        return descendants

    def _rows(self) -> list[int]:
        rows: list[int] = self.state.get("rows", [])
        return rows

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
        return last if parent and _checksum(parent) in self._rows() else parent

    def _begin(self, response: str) -> None:
        if response != self.state.get("response"):
            self.state["response"], self.state["rows"] = response, []

    def _advance(self, uuid: str) -> None:
        earlier = self._rows()[1 - _RESPONSE_ROWS_MAX :]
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
            self._queue.compacted()


def _message(row: _Row) -> _Message | None:
    if row.type in ("user", "assistant"):
        return lines.decode(_messages, bytes(row.message))
    if row.type == "attachment":
        attachment = lines.decode(_attachments, bytes(row.attachment))
        if attachment.type == "queued_command" and not attachment.is_meta:
            return _Message(anthropic.decode(attachment.prompt), attachment.origin)
    return None


def _role(row: _Row, blocks: list[Block]) -> Role:
    first = blocks[0] if blocks else None
    if row.type == "assistant" or isinstance(first, Summary):
        return "assistant"
    is_user_shell = isinstance(first, ToolCall)
    return (
        "tool" if not is_user_shell and any(isinstance(b, ToolResult) for b in blocks) else "user"
    )


def _origin(row: _Row, message: _Message) -> str | None:
    origin = row.origin or message.origin
    return origin.kind if isinstance(origin, _Origin) else origin


def _checksum(uuid: str) -> int:
    return zlib.crc32(uuid.encode())


class _Transcripts(AppendedJsonl):
    def subagents(self, path: str) -> list[str]:
        return sorted(map(str, Path(path.removesuffix(".jsonl"), "subagents").glob("*.jsonl")))


TRANSCRIPTS = _Transcripts(_Rows, edition=1)
