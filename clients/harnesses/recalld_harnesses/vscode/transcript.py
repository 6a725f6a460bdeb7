"""The chats that VS Code saves for each workspace: a log of changes, or earlier one document."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from recalld_harnesses.shared import workspaces
from recalld_harnesses.shared.editors import COPILOT_CHAT
from recalld_harnesses.shared.rewritten import Document, Rewritten, whole_json
from recalld_harnesses.shared.transcript import Message, NotATranscript
from recalld_harnesses.vscode import responses
from recalld_harnesses.vscode.changes import replayed
from recalld_protocol.common import Name
from recalld_protocol.entries import Entry, Summary, Text

_FOLDERS = ("chatSessions", "emptyWindowChatSessions")
_OPENING = re.compile(rb'\W*\{\s*"(?:kind":\s*0\s*,\s*"v"|version":\s*\d+\s*,\s*"re\w+Username")')
# The values of `modelState` while a response is written, and while it waits for the user.
_UNDER_WAY = (0, 4)


class _Request(Struct, rename="camel"):
    request_id: Name | None = None
    timestamp: float | None = None
    message: dict[str, Any] | str = ""
    confirmation: Any = None
    is_system_initiated: bool | None = None
    should_be_removed_on_send: dict[str, Any] | None = None
    response: list[Any] | str | None = None
    model_state: dict[str, Any] | None = None
    result: dict[str, Any] | None = None


class _Chat(Struct, rename="camel"):
    requests: list[Any]
    session_id: Name | None = None
    creation_date: float = 0
    custom_title: str | None = None
    working_directory: Any = None


_documents = msgspec.json.Decoder(dict[str, Any])


class _Transcripts(Rewritten):
    suffixes = (".jsonl",)

    def may_be_named(self, path: str) -> bool:
        return path.endswith((".json", ".jsonl")) and Path(path).parent.name in _FOLDERS

    def recognises(self, path: str) -> bool:
        if self.may_be_named(path) or _is_copy(Path(path)):
            return True
        with open(path, "rb") as file:
            return bool(_OPENING.match(file.read(256)))

    def load(self, path: str) -> Document:
        document, file = Document(path), Path(path)
        # Beside a log, the document is from before the log was begun.
        if _is_copy(file) or (file.suffix == ".json" and file.with_suffix(".jsonl").exists()):
            return document
        if file.suffix == ".json":
            saved = whole_json(path, _documents)
        else:
            with file.open("rb") as log:
                saved = replayed(log, document)
        if saved is None and document.unfinished:
            return document
        try:
            chat = msgspec.convert(saved, _Chat)
        except msgspec.ValidationError as error:
            raise NotATranscript("this chat has an unknown shape") from error
        if chat.requests or document.broken or document.unknown:
            _fill(document, chat, file)
        return document


def _is_copy(file: Path) -> bool:
    """The transcript that hooks are given has nothing that the saved chat lacks."""
    return file.parent.name == "transcripts" and file.parents[1].name.lower() == COPILOT_CHAT


def _fill(document: Document, chat: _Chat, file: Path) -> None:
    header = document.header
    header.session = chat.session_id or file.stem
    header.cwd = workspaces.folder_of(file.parents[1]) or workspaces.path_of(chat.working_directory)
    header.about = {"name": chat.custom_title} if chat.custom_title else {}
    for number, saved in enumerate(chat.requests, 1):
        steps: list[list[Message]] = []
        with document.record(number):
            request = msgspec.convert(saved, _Request)
            steps = _steps(request, chat, f"{header.session}:{number}")
            is_last = number == len(chat.requests)
            if is_last and (request.model_state or {}).get("value") in _UNDER_WAY:
                steps, document.unfinished = steps[:1] + steps[1:-1], True
        for step in steps:
            with document.record(number) as messages:
                messages += step


def _steps(request: _Request, chat: _Chat, fallback_id: str) -> list[list[Message]]:
    """All have the request's time. One that was undone has none."""
    if (undone := request.should_be_removed_on_send) and not undone.get("afterUndoStop"):
        return []
    id, response = request.request_id or fallback_id, request.response or []
    at = datetime.fromtimestamp((request.timestamp or chat.creation_date) / 1000, UTC)
    text = request.message if isinstance(request.message, str) else request.message.get("text")
    is_typed = text and not (request.confirmation or request.is_system_initiated)
    steps: list[list[responses.Said]] = [[("user", [Text(str(text))])] if is_typed else []]
    steps += responses.said(response if isinstance(response, list) else [response], id)
    match request.result:
        case {"metadata": {"summary": {"text": str(summary)}}}:
            steps.append([("assistant", [Summary(summary, compaction=True)])])
    return [
        [
            Message(Entry(id=f"{id}:{number}:{role}", at=at, role=role, blocks=blocks))
            for role, blocks in step
        ]
        for number, step in enumerate(steps)
    ]


TRANSCRIPTS = _Transcripts()
