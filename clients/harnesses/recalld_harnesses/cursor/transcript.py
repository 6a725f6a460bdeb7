"""Cursor's transcripts, which have no ids, results or times, beside its database, which has.

The editor writes a chat to both, and only the database is then read.
"""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from recalld_harnesses.cursor import HARNESS, project_name, prompts
from recalld_harnesses.cursor.database import Chats
from recalld_harnesses.shared import anthropic, lines, stores
from recalld_harnesses.shared.jsonl import OPENING_LINES_MAX
from recalld_harnesses.shared.notes import text_of
from recalld_harnesses.shared.rewritten import Document, UnknownKind
from recalld_harnesses.shared.transcript import Message
from recalld_harnesses.shared.walking import folder_named
from recalld_protocol.entries import Block, Entry, Role, Text

_FOLDER = "agent-transcripts"
# It stands where the model's reasoning was.
_HIDDEN = "[REDACTED]"


class _Message(Struct):
    content: anthropic.Content = None


class _Line(Struct):
    role: Role | None = None
    type: str | None = None
    message: _Message | None = None


_lines = msgspec.json.Decoder(_Line)


class _Transcripts(Chats):
    suffixes = (*Chats.suffixes, ".jsonl")

    def recognises(self, path: str) -> bool:
        with open(path, "rb") as file:
            for line in islice(lines.read(file), OPENING_LINES_MAX):
                with suppress(ValueError, RecursionError):
                    first = lines.decode(_lines, line.data or b"")
                    if first.role or first.type != "turn_ended":
                        return bool(first.role and first.message and not first.type)
        return False

    def stamp(self, path: str) -> int | None:
        return super().stamp(path) if stores.split(path)[1] else None

    def load(self, path: str) -> Document:
        if stores.split(path)[1]:
            return super().load(path)
        document, file = Document(path), Path(path)
        if not self.holds(HARNESS.database(), file.stem):
            document.header.session, document.header.cwd = file.stem, _folder_of(file)
            if file.parent.name == "subagents":
                document.header.about = {"parent": file.parents[1].name, "subagent": True}
            _add_messages(document, file)
        return document

    def subagents(self, path: str) -> list[str]:
        if Path(path).parent.parent.name == _FOLDER:
            return sorted(map(str, Path(path).parent.glob("subagents/*.jsonl")))
        return super().subagents(path)


def _add_messages(document: Document, path: Path) -> None:
    """A message has the time of the prompt before it, or else the file's."""
    with path.open("rb") as file:
        at = datetime.fromtimestamp(os.fstat(file.fileno()).st_mtime, UTC)
        for number, raw in enumerate(lines.read(file), 1):
            if not raw.finished and not (raw.data or b"").endswith(b"}}"):
                document.unfinished = True
            elif raw.data != b"":
                with document.record(number) as messages:
                    line = lines.decode(_lines, raw.data or b"")
                    if not (line.role or line.type):
                        raise UnknownKind
                    parts = anthropic.parts(line.message.content if line.message else None)
                    if line.role == "user":
                        at = prompts.time_of(anthropic.text_of(parts)) or at
                    if line.role and (blocks := _blocks(line.role, parts, number)):
                        entry = Entry(id=str(number), at=at, role=line.role, blocks=blocks)
                        messages.append(Message(entry, identity=f"{path.stem}:{number}"))


def _blocks(role: Role, parts: list[anthropic.Part], line: int) -> list[Block]:
    if role == "user":
        return [Text(typed)] if (typed := prompts.typed(anthropic.text_of(parts))) else []
    for number, part in enumerate(parts):
        part.id, part.text = part.id or f"{line}.{number}", part.text.removesuffix(_HIDDEN).strip()
    return [block for part in parts for block in anthropic.answered(part)]


def _folder_of(transcript: Path) -> str | None:
    project = next((each.parent for each in transcript.parents if each.name == _FOLDER), None)
    if not project:
        return None
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(Path(json.loads(text_of(project / ".workspace-trusted"))["workspacePath"]))
    return folder_named(project.name, project_name, lambda path, name: project_name(path) == name)


TRANSCRIPTS = _Transcripts()
