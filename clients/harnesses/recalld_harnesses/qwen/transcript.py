"""Qwen Code's sessions: a tree of lines, most of them telemetry. A rewind starts a branch."""

import zlib
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from recalld_harnesses.shared import gemini_parts, lines, markup
from recalld_harnesses.shared.gemini_parts import Content, Part
from recalld_harnesses.shared.jsonl import AppendedJsonl, Parser, UnknownLine
from recalld_harnesses.shared.transcript import Link, Message, moment
from recalld_protocol.common import Name
from recalld_protocol.entries import Block, Entry, Role, Summary

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "tool_result": "tool"}
_SUMMARY_ENDING = "Resume the prior task using the summary above."
# Before lines had a `provenance`, these marked what the harness sent in the user's name.
_NOTICES = ("notification", "cron")


class _Message(Struct):
    parts: Content = None


class _Fork(Struct, rename="camel"):
    session_id: Name | None = None


class _Outcome(Struct):
    status: str | None = None


class _Payload(Struct, rename="camel"):
    display_text: str = ""
    custom_title: str | None = None
    compressed_history: list[_Message] = []


class _Line(Struct, rename="camel"):
    type: str
    uuid: Name
    session_id: Name
    parent_uuid: Name | None = None
    timestamp: datetime | None = None
    subtype: str | None = None
    provenance: str = "real_user"
    cwd: str | None = None
    git_branch: str | None = None
    agent_id: Name | None = None
    is_sidechain: bool | None = None
    forked_from: _Fork | None = None
    message: _Message | None = None
    tool_call_result: _Outcome | None = None
    # Its shape depends on the subtype.
    system_payload: Raw = Raw(b"null")


_lines = msgspec.json.Decoder(_Line)
_payloads: "msgspec.json.Decoder[_Payload | None]" = msgspec.json.Decoder(_Payload | None)


class _Lines(Parser):
    markers = (b'"parts"', b'"systemPayload"')

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        message = record.get("message")
        is_own = "systemPayload" in record or (isinstance(message, dict) and "parts" in message)
        return is_own and all(isinstance(record.get(id), str) for id in ("uuid", "sessionId"))

    def parse(self, data: bytes) -> Sequence[Message | Link]:
        line = lines.decode(_lines, data)
        link = Link(line.uuid, line.parent_uuid)
        if line.type not in (*_ROLES, "system"):
            raise UnknownLine(link)
        self._note_origin(line)
        if line.subtype == "custom_title":
            self.header.about["name"] = _payload(line).custom_title
        blocks = self._summary(line) if line.subtype == "chat_compression" else _blocks(line)
        if not blocks:
            return [link]
        role, at = _ROLES.get(line.type, "assistant"), moment(line.timestamp)
        return [Message(Entry(id=line.uuid, parent=link.parent, at=at, role=role, blocks=blocks))]

    def _note_origin(self, line: _Line) -> None:
        header = self.header
        if not header.session:
            header.session, header.cwd = line.session_id, line.cwd
            if line.is_sidechain and line.agent_id:
                # It is made of a call's id, which some providers use again.
                header.session = f"{line.agent_id}-{line.session_id[:8]}"
                header.about |= {"subagent": True, "parent": line.session_id}
            elif line.forked_from:
                header.about["parent"] = line.forked_from.session_id
        self.cwd = line.cwd or self.cwd
        if line.git_branch and line.git_branch != "HEAD":
            header.about["branch"] = line.git_branch

    def _summary(self, line: _Line) -> list[Block]:
        """A compaction that only drops old output keeps any earlier summary in the history."""
        history = _payload(line).compressed_history
        for part in (part for each in history[:3] for part in gemini_parts.parts(each.parts)):
            if _SUMMARY_ENDING in part.text or "</state_snapshot>" in part.text:
                text = part.text.partition(_SUMMARY_ENDING)[0]
                text = (markup.inside(text, "state_snapshot") or text).strip()
                earlier, self.state["summary"] = (
                    self.state.get("summary"),
                    zlib.crc32(text.encode()),
                )
                return [Summary(text, compaction=True)] if earlier != self.state["summary"] else []
        return []


def _payload(line: _Line) -> _Payload:
    return lines.decode(_payloads, bytes(line.system_payload)) or _Payload()


def _blocks(line: _Line) -> list[Block]:
    parts = gemini_parts.parts(line.message.parts) if line.message else []
    if line.type == "assistant":
        return gemini_parts.answered(parts)
    if line.type == "tool_result":
        outcome = line.tool_call_result
        return _results(parts, failed=bool(outcome and outcome.status in ("error", "cancelled")))
    if line.type != "user" or line.provenance != "real_user" or line.subtype in _NOTICES:
        return []
    shown = _payload(line).display_text
    # The model gets what a command stands for, and a prompt in mid-turn with a preamble.
    if shown.startswith("/") or (shown and line.subtype == "mid_turn_user_message"):
        return gemini_parts.asked([Part(shown)])
    return gemini_parts.asked(parts)


def _results(parts: list[Part], *, failed: bool) -> list[Block]:
    blocks: list[Block] = []
    for part in parts:
        if response := part.function_response:
            call = response.id or response.name or ""
            blocks += gemini_parts.result(call, response.name, [part], failed=failed)
    return blocks


class _Transcripts(AppendedJsonl):
    def subagents(self, path: str) -> list[str]:
        file = Path(path)
        if file.parent.name != "chats":
            return []
        return sorted(map(str, (file.parent.parent / "subagents" / file.stem).glob("*.jsonl")))


TRANSCRIPTS = _Transcripts(_Lines)
