"""Cline rewrites one document of messages for each session. A manifest lies beside it."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct

from recalld_harnesses.cline import content
from recalld_harnesses.shared import anthropic, lines
from recalld_harnesses.shared.anthropic import Part
from recalld_harnesses.shared.rewritten import Document, Rewritten, UnknownKind, whole_json
from recalld_harnesses.shared.transcript import Message, NotATranscript
from recalld_protocol.common import Name
from recalld_protocol.entries import Block, Entry, Role, Summary, Text, ToolCall, ToolResult

_SUFFIX = ".messages.json"
# An unattended run gives its answer in a call of the first.
_SUBMIT, _ASK = "submit_and_exit", "ask_question"


class _Metadata(Struct, rename="camel"):
    kind: str | None = None
    display_role: str | None = None
    user_run_span: int | None = None
    summary: str | None = None
    title: str | None = None
    git: dict[str, Any] | None = None


class _Message(Struct):
    role: str
    content: anthropic.Content = None
    id: Name | None = None
    ts: float | None = None
    metadata: _Metadata | None = None


class _Session(Struct):
    messages: list[Raw]


class _Manifest(Struct):
    cwd: str | None = None
    started_at: datetime | None = None
    metadata: _Metadata | None = None


_sessions = msgspec.json.Decoder(_Session)
_messages = msgspec.json.Decoder(_Message)
_manifests = msgspec.json.Decoder(_Manifest)
_values = msgspec.json.Decoder()


class _Transcripts(Rewritten):
    suffixes = (_SUFFIX,)

    def recognises(self, path: str) -> bool:
        return path.endswith(_SUFFIX)

    def load(self, path: str) -> Document:
        document, session = Document(path), whole_json(path, _sessions)
        at = _describe(document) or datetime.fromtimestamp(os.path.getmtime(path), UTC)
        for number, raw in enumerate(session.messages, 1):
            with document.record(number) as found:
                message = lines.decode(_messages, bytes(raw))
                at = datetime.fromtimestamp(message.ts / 1000, UTC) if message.ts else at
                for role, blocks in _said(message).items():
                    id = f"{message.id or number}:{role}"
                    identity = (
                        None if message.id and message.ts else f"{document.header.session}{id}"
                    )
                    entry = Entry(id=id, at=at, role=role, blocks=blocks)
                    found += [Message(entry, identity)] if blocks else []
        return document

    def subagents(self, path: str) -> list[str]:
        file = Path(path)
        if file.name != f"{file.parent.name}{_SUFFIX}":
            return []
        return sorted(str(each) for each in file.parent.glob(f"*{_SUFFIX}") if each != file)


def _describe(document: Document) -> datetime | None:
    """Returns when the session began. A subagent's file lies in its parent's folder."""
    file, header = Path(document.path), document.header
    root, own = file.parent.name, file.name.removesuffix(_SUFFIX)
    is_subagent = own != root and file.with_name(f"{root}{_SUFFIX}").exists()
    manifest = _manifest(file.with_name(f"{root if is_subagent else own}.json"))
    known = manifest.metadata or _Metadata()
    header.session, header.cwd = f"{root}__{own}" if is_subagent else own, manifest.cwd
    about: dict[str, Any] = {"branch": (known.git or {}).get("branch")}
    about |= {"parent": root, "subagent": True} if is_subagent else {"name": known.title}
    header.about = {name: value for name, value in about.items() if value}
    return manifest.started_at


def _manifest(file: Path) -> _Manifest:
    """One that is damaged stops the reading, since its folder decides what may be stored."""
    try:
        return whole_json(str(file), _manifests) if file.is_file() else _Manifest()
    except NotATranscript as error:
        raise NotATranscript(f"of {file.name} beside it, {error}") from error


def _said(message: _Message) -> dict[Role, list[Block]]:
    parts, about = anthropic.parts(message.content), message.metadata or _Metadata()
    if message.role == "assistant":
        return {"assistant": [block for part in parts for block in _answered(part)]}
    if message.role not in ("user", "tool"):
        raise UnknownKind
    if about.kind in ("compaction", "compaction_summary"):
        return {"assistant": [Summary(about.summary or anthropic.text_of(parts), compaction=True)]}
    is_clines = about.user_run_span == 0 or about.display_role in ("system", "status", "error")
    said: dict[Role, list[Block]] = {"tool": [], "user": []}
    for part in parts:
        if part.type == "tool_result" and part.name != _SUBMIT:
            said["tool"] += (results := _results(part))
            said["user"] += [Text(e.text) for e in results if part.name == _ASK and not e.is_error]
        elif part.type == "image" and not is_clines:
            said["user"].append(anthropic.image(part))
        elif not is_clines and (typed := content.typed(part.text)):
            said["user"].append(Text(typed))
    return said


def _answered(part: Part) -> list[Block]:
    if part.type != "tool_use":
        return anthropic.answered(part)
    if part.name == _SUBMIT and isinstance(part.input, dict):
        return [Text(str(part.input.get("summary", "")))]
    steps = content.steps(part.name, part.input)
    return [ToolCall(f"{part.id}.{n}", part.name, step) for n, step in enumerate(steps)]


def _results(part: Part) -> list[ToolResult]:
    outcomes = content.outcomes(lines.decode(_values, bytes(part.content)))
    return [
        ToolResult(f"{part.tool_use_id}.{n}", text, failed or bool(part.is_error))
        for n, (text, failed) in enumerate(outcomes)
    ]


TRANSCRIPTS = _Transcripts()
