"""Gemini CLI's sessions: a log of changes to a list of messages.

A response is written again as its calls progress, so its text, each call and each result is an
entry, given when it first appears. A rewind names the first message to go, so before each
message stands a link to return to. A compaction writes its summary, then copies of the messages
that it keeps under new ids, then a patch that removes the old ones.
"""

import hashlib
import os
import re
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from recalld_harnesses.shared import gemini_parts, lines, markup
from recalld_harnesses.shared.gemini_parts import Content
from recalld_harnesses.shared.jsonl import AppendedJsonl, Parser, UnknownLine
from recalld_harnesses.shared.transcript import (
    Batch,
    Cursor,
    Link,
    Message,
    NotATranscript,
    Record,
    moment,
    why_broken,
)
from recalld_protocol import limits
from recalld_protocol.common import Name
from recalld_protocol.entries import Block, Entry, Role, Summary, Thinking, ToolCall

_RECENT_MAX = 32
_COPYING_SECONDS = 10
_NOTICES = ("info", "error", "warning")
_INTERRUPTED = "[The previous response was interrupted"
_FINISHED = ("success", "error", "cancelled")
_SUMMARY_END = re.compile(r"</state_snapshot>[\s`]*\Z")
_DOCUMENT_NAME = re.compile(r"session-.*\.json")


class _Call(Struct):
    id: Name
    name: str
    args: Any = None
    status: str = "success"
    timestamp: datetime | None = None
    result: Content = None


class _Thought(Struct):
    subject: str = ""
    description: str = ""


class _Patch(Struct, rename="camel"):
    remove_ids: list[Name] = []


class _Line(Struct, rename="camel"):
    """A header, a message or a change. Early versions kept one header with all `messages`."""

    session_id: Name | None = None
    project_hash: str | None = None
    kind: str | None = None
    summary: str | None = None
    messages: "list[_Line]" = []

    id: Name | None = None
    timestamp: datetime | None = None
    type: str | None = None
    content: Content = None
    display_content: Content = None
    thoughts: list[_Thought] | None = None
    tool_calls: list[_Call] | None = None

    changed: "_Line | None" = field(default=None, name="$set")
    patch: _Patch | None = field(default=None, name="$patch")
    rewind_to: Name | None = field(default=None, name="$rewindTo")


_lines = msgspec.json.Decoder(_Line)


class _Changes(Parser):
    """`state` has the `last` entry or link, and the latest message's time as `at`.

    As checksums it has the `recent` messages, and the calls and results `given` of the last
    response. `copying` is when old messages began to be written under new ids.
    """

    markers = (b'"projectHash"',)

    @staticmethod
    def recognises(record: dict[str, Any]) -> bool:
        return all(isinstance(record.get(each), str) for each in ("sessionId", "projectHash"))

    def parse(self, data: bytes) -> Sequence[Message | Link]:
        line = lines.decode(_lines, data)
        if line.rewind_to:
            return self._rewind(line.rewind_to)
        if line.patch:
            return self._remove(line.patch.remove_ids)
        if line.id:
            return list(self._message(line, line.id))
        if not (about := line.changed or (line if line.session_id else None)):
            raise UnknownLine
        if line.session_id and not self.header.session:
            self._open(line)
        if about.summary:
            self.header.about["name"] = about.summary
        return self._replace(about.messages)

    def _open(self, header: _Line) -> None:
        self.header.session, folder = header.session_id, Path(self.path).parent
        if header.kind == "subagent":
            self.header.about["subagent"] = True
            if folder.name != "chats":
                self.header.about["parent"], folder = folder.name, folder.parent
        self.header.cwd = _project(folder.parent, header.project_hash)

    def _replace(self, messages: list[_Line]) -> list[Message | Link]:
        """A whole list of messages, of which the older ones have been given."""
        since = self.state.get("at", 0)
        new = [each for each in messages if moment(each.timestamp).timestamp() > since]
        items = [item for each in new if each.id for item in self._message(each, each.id)]
        if messages:
            self.state.pop("copying", None)
        return items

    def _message(self, line: _Line, id: str) -> Iterator[Message | Link]:
        if line.type not in ("user", "gemini", *_NOTICES):
            raise UnknownLine
        at, recent = moment(line.timestamp), self.state.get("recent", [])
        # Of responses, only a copy has a list of parts. A crash may have cost the closing patch.
        is_response = line.type == "gemini" and isinstance(line.content, str)
        if is_response or at.timestamp() > self.state.get("copying", 0) + _COPYING_SECONDS:
            self.state.pop("copying", None)
        if _checksum(id) not in recent:
            self.state["recent"] = [*recent, _checksum(id)][-_RECENT_MAX:]
            self.state["at"] = max(at.timestamp(), self.state.get("at", 0))
            yield Link(_before(id), self.state.get("last"))
            self.state["last"] = _before(id)
            role, blocks = self._said(line, is_first=not recent)
            if blocks:
                yield self._entry(id, at, role, blocks)
        if "copying" not in self.state:
            yield from self._calls(line.tool_calls or [], at)

    def _said(self, line: _Line, *, is_first: bool) -> tuple[Role, list[Block]]:
        """A result recurs as a user's message, which has no text."""
        parts = gemini_parts.parts(line.content)
        text = parts[0].text if parts else ""
        if line.type == "user" and _SUMMARY_END.search(text) and not is_first:
            self.state["copying"] = self.state["at"]
            summary = markup.inside(text, "state_snapshot") or text
            # What the history was cut to may begin with an earlier summary.
            is_new = self.state.get("summary") != _checksum(summary)
            self.state["summary"] = _checksum(summary)
            return "assistant", [Summary(summary.strip(), compaction=True)] if is_new else []
        if line.type == "user" and text.startswith("<session_context>") and not is_first:
            self.state["copying"] = self.state["at"]
        if "copying" in self.state or line.type in _NOTICES or text.startswith(_INTERRUPTED):
            return "user", []
        if line.type == "user":
            shown = gemini_parts.parts(line.display_content)
            blocks = gemini_parts.asked(parts)
            # A custom command is shown as it was typed, and sent as what it stands for.
            is_command = shown and shown[0].text.startswith("/")
            is_result = any(part.function_response for part in parts)
            return "user", [] if is_result else gemini_parts.asked(shown) if is_command else blocks
        thoughts = (f"{each.subject}\n{each.description}".strip() for each in line.thoughts or ())
        said = gemini_parts.answered([part for part in parts if not part.function_call])
        return "assistant", [*map(Thinking, filter(None, thoughts)), *said]

    def _calls(self, calls: list[_Call], at: datetime) -> Iterator[Message]:
        given = self.state.get("given", [])
        fresh = [call for call in calls if _checksum(call.id) not in given]
        ended = [
            call
            for call in calls
            if call.status in _FINISHED and _checksum(_result(call)) not in given
        ]
        for call in fresh:
            yield self._entry(call.id, at, "assistant", [ToolCall(call.id, call.name, call.args)])
        for call in ended:
            parts, failed = gemini_parts.parts(call.result), call.status != "success"
            blocks = gemini_parts.result(call.id, call.name, parts, failed=failed)
            yield self._entry(_result(call), moment(call.timestamp or at), "tool", blocks)
        if calls:
            finished = (_result(call) for call in calls if call.status in _FINISHED)
            self.state["given"] = [*map(_checksum, (*(call.id for call in calls), *finished))]

    def _entry(self, id: str, at: datetime, role: Role, blocks: list[Block]) -> Message:
        entry = Entry(id=id, parent=self.state.get("last"), at=at, role=role, blocks=blocks)
        self.state["last"] = id
        return Message(entry)

    def _remove(self, ids: list[str]) -> list[Link]:
        """Only the end of the list is taken back. Earlier messages go for want of room."""
        self.state.pop("copying", None)
        removed = {_checksum(id): id for id in ids}
        tail = list(takewhile(removed.__contains__, reversed(self.state.get("recent", []))))
        return self._rewind(removed[tail[-1]]) if tail else []

    def _rewind(self, id: str) -> list[Link]:
        self.state.pop("copying", None)
        recent = self.state.get("recent", [])
        if _checksum(id) in recent:
            self.state["recent"] = recent[: recent.index(_checksum(id))]
        self.state["last"] = link = _before(id)
        return [Link(link, link)]


def _before(id: str) -> str:
    return f"{id}:before"


def _result(call: _Call) -> str:
    return f"{call.id}:result"


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def _project(folder: Path, digest: str | None) -> str | None:
    """A session has only a hash of its folder's path."""
    with suppress(OSError, ValueError):
        return (folder / ".project_root").read_text(encoding="utf-8-sig").strip() or None
    with suppress(OSError, ValueError, LookupError):
        listed = (folder.parent.parent / "projects.json").read_bytes()
        for path in msgspec.json.decode(listed, type=dict[str, dict[str, str]])["projects"]:
            if hashlib.sha256(path.encode()).hexdigest() == digest:
                return path
    return None


class _Transcripts(AppendedJsonl):
    """Early versions rewrote one JSON document, which a resume turns into a log with its ids."""

    def may_be_named(self, path: str) -> bool:
        return super().may_be_named(path) or _is_document(path)

    def recognises(self, path: str) -> bool:
        if not _is_document(path):
            return super().recognises(path)
        with open(path, "rb") as file:
            return b'"projectHash"' in file.read(512)

    def continues(self, path: str, cursor: Cursor) -> bool:
        return not _is_document(path) and super().continues(path, cursor)

    def read(
        self, path: str, cursor: Cursor | None, budget: Callable[[], int]
    ) -> Generator[Batch, None, None]:
        if not _is_document(path):
            yield from super().read(path, cursor, budget)
            return
        if (size := os.path.getsize(path)) > limits.TRANSCRIPT_LINE_BYTES_MAX:
            raise NotATranscript(f"it is over {limits.TRANSCRIPT_LINE_BYTES_MAX} bytes")
        parser = _Changes(path, {})
        try:
            items = parser.parse(Path(path).read_text("utf-8-sig").encode())
        except (msgspec.ValidationError, UnknownLine) as error:
            raise NotATranscript("it has an unknown shape") from error
        except (ValueError, RecursionError) as error:
            raise NotATranscript(why_broken(error)) from error
        end = Cursor(parser.header.session, size) if parser.header.session else None
        yield Batch(parser.header, [Record(list(items), 1)], size=size, cursor=end)

    def subagents(self, path: str) -> list[str]:
        file = Path(path)
        start = file.stem.rpartition("-")[2]
        if not (file.name.startswith("session-") and start.isalnum()):
            return []
        return sorted(map(str, file.parent.glob(f"{start}*/*.jsonl")))


def _is_document(path: str) -> bool:
    return bool(_DOCUMENT_NAME.fullmatch(os.path.basename(path)))


TRANSCRIPTS = _Transcripts(_Changes)
