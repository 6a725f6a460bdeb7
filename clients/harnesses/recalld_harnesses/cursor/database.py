"""The editor's chats, in `state.vscdb`. Its other table, which has the login, is never read."""

import functools
import os
import zlib
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar

import apsw
import msgspec
from msgspec import Raw, Struct

from recalld_harnesses.cursor import bubbles
from recalld_harnesses.cursor.bubbles import Bubble
from recalld_harnesses.shared import lines, sqlite, stores, workspaces
from recalld_harnesses.shared.database import Database
from recalld_harnesses.shared.rewritten import Document
from recalld_harnesses.shared.transcript import Message, NotATranscript, moment
from recalld_protocol.entries import Entry

_VALUE = "SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?"
# A range of keys uses the index. `;` follows `:`.
_BELOW = "FROM cursorDiskKV WHERE key > ?1 || ':' AND key < ?1 || ';'"
_LISTED = "SELECT CAST(value AS BLOB) FROM ItemTable WHERE key = 'composer.composerData'"


class _Named(Struct, rename="camel"):
    bubble_id: str = ""
    composer_id: str = ""
    parent_composer_id: str | None = None
    uri: Any = None


class _Chat(Struct, rename="camel"):
    """Early versions have the `conversation` in it, and later ones only its headers."""

    name: str | None = None
    status: str | None = None
    created_at: str | float | None = None
    created_on_branch: str | None = None
    full_conversation_headers_only: list[_Named] | None = None
    conversation: list[Raw] = []
    workspace_identifier: _Named | None = None
    subagent_info: _Named | None = None
    subagent_composer_ids: list[str] | None = None


class _Listed(Struct, rename="camel"):
    all_composers: list[_Named] = []


_chats = msgspec.json.Decoder(_Chat)
_bubbles = msgspec.json.Decoder(Bubble)
_listed = msgspec.json.Decoder(_Listed)


class Chats(Database):
    suffixes: tuple[str, ...] = ("/globalStorage/state.vscdb",)
    tables = ("cursorDiskKV",)
    signatures: ClassVar = {"cursorDiskKV": {"key", "value"}}

    def keys(self, db: apsw.Connection) -> list[str]:
        """Each tab that was opened has a chat, and most are empty."""
        children: dict[str, bool] = {}
        for key, data in db.execute(f"SELECT key, CAST(value AS BLOB) {_BELOW}", ("composerData",)):
            id = key.partition(":")[2]
            try:
                chat = _chat(data)
                if chat and (chat.conversation or chat.full_conversation_headers_only):
                    children[id] = bool(chat.subagent_info)
            except NotATranscript:
                # Reading it will say what is wrong.
                children[id] = False
        return sorted(children, key=children.__getitem__)

    def fill(self, document: Document, db: apsw.Connection, key: str) -> None:
        if not (chat := _stored(db, key)):
            return
        header, parent = document.header, (chat.subagent_info or _Named()).parent_composer_id
        header.session = key
        header.cwd = workspaces.path_of((chat.workspace_identifier or _Named()).uri)
        about: dict[str, Any] = {"name": chat.name, "branch": chat.created_on_branch}
        about |= {"parent": parent, "subagent": bool(parent)}
        header.about = {name: value for name, value in about.items() if value}
        _add_messages(document, db, key, chat)
        header.cwd = header.cwd or _folder_that_lists(stores.split(document.path)[0], parent or key)

    def stamp(self, path: str) -> int | None:
        """The editor writes to the database all the time, and seldom to this chat."""
        file, key = stores.split(path)

        def query(db: apsw.Connection) -> int:
            sizes = f"SELECT count(*), sum(rowid), sum(octet_length(value)) {_BELOW}"
            own = db.execute(_VALUE, (f"composerData:{key}",)).get or b""
            return zlib.crc32(repr(db.execute(sizes, (f"bubbleId:{key}",)).get).encode() + own)

        return sqlite.read(file, self.tables, query)

    def holds(self, file: str, key: str) -> bool:
        with suppress(NotATranscript):
            if os.path.isfile(file):
                chat = sqlite.read(file, self.tables, lambda db: _stored(db, key))
                return bool(chat and (chat.conversation or chat.full_conversation_headers_only))
        return False

    def subagents(self, path: str) -> list[str]:
        file, key = stores.split(path)
        if not (key and file.endswith(Chats.suffixes)):
            return []
        chat = sqlite.read(file, self.tables, lambda db: _stored(db, key))
        return [
            stores.path_of(file, each) for each in (chat or _Chat()).subagent_composer_ids or ()
        ]


def _stored(db: apsw.Connection, key: str) -> _Chat | None:
    return _chat(db.execute(_VALUE, (f"composerData:{key}",)).get)


def _chat(data: bytes | None) -> _Chat | None:
    try:
        return lines.decode(_chats, data) if data else None
    except (ValueError, RecursionError) as error:
        raise NotATranscript("this chat has an unknown shape") from error


def _add_messages(document: Document, db: apsw.Connection, key: str, chat: _Chat) -> None:
    named = (f"bubbleId:{key}:{e.bubble_id}" for e in chat.full_conversation_headers_only or ())
    rows = [db.execute(_VALUE, (each,)).get for each in named] or list(
        map(bytes, chat.conversation)
    )
    when = chat.created_at
    for number, row in enumerate(rows, 1):
        with document.record(number) as messages:
            bubble = lines.decode(_bubbles, row) if row else Bubble(2)
            folders = map(workspaces.path_of, bubble.workspace_uris or ())
            document.header.cwd = document.header.cwd or next(filter(None, folders), None)
            document.header.cwd = document.header.cwd or bubble.workspace_project_dir
            when, id = (
                bubble.created_at or bubble.timestamp or when,
                bubble.bubble_id or str(number),
            )
            for role, blocks in bubbles.content(bubble):
                if role != "user" and chat.status == "generating" and number == len(rows):
                    document.unfinished = True
                    break
                own = f"{id}:result" if role == "tool" else id
                entry = Entry(id=own, at=_moment(when), role=role, blocks=blocks)
                messages.append(Message(entry, identity=f"{key}:{own}"))


def _moment(when: str | float | None) -> datetime:
    if isinstance(when, float):
        return datetime.fromtimestamp(when / 1000, UTC)
    return moment(datetime.fromisoformat(when) if when else None)


def _folder_that_lists(database: str, chat: str) -> str | None:
    """Before version 3, only a workspace's own database said which chats were its."""
    for each in Path(database).parents[1].glob("workspaceStorage/*/state.vscdb"):
        with suppress(OSError, NotATranscript, ValueError):
            changed = tuple(file.stat().st_mtime_ns for file in each.parent.glob(f"{each.name}*"))
            if chat in _chats_of(str(each), changed):
                return workspaces.folder_of(each.parent)
    return None


@functools.lru_cache(maxsize=4096)
def _chats_of(database: str, _changed: tuple[int, ...]) -> frozenset[str]:
    data = sqlite.read(database, ("ItemTable",), lambda db: db.execute(_LISTED).get)
    return frozenset(
        each.composer_id for each in lines.decode(_listed, data or b"{}").all_composers
    )
