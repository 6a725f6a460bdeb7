"""Zed's threads: one database, with a compressed document for each."""

import io
from datetime import datetime
from typing import Any

import apsw
import msgspec
from msgspec import Raw, Struct

from recalld_harnesses.shared import lines, sqlite
from recalld_harnesses.shared.database import Database
from recalld_harnesses.shared.rewritten import Document
from recalld_harnesses.shared.transcript import Header, Message, NotATranscript, moment
from recalld_harnesses.zed import content
from recalld_protocol.compression import zstd
from recalld_protocol.entries import Entry

_THREAD_BYTES_MAX = 256 * 2**20


class _Row(Struct):
    summary: str | None
    updated_at: str
    data_type: str
    data: Any
    parent_id: str | None = None
    folder_paths: str | None = None
    created_at: str | None = None


class _Worktree(Struct):
    worktree_path: str


class _Snapshot(Struct):
    worktree_snapshots: list[_Worktree] = []


class _Thread(Struct):
    messages: list[Raw]
    initial_project_snapshot: _Snapshot | None = None


_threads = msgspec.json.Decoder(_Thread)


class _Threads(Database):
    suffixes = ("threads.db",)
    tables = ("threads",)
    signatures = {"threads": {"summary", "data_type", "data"}}

    def keys(self, db: apsw.Connection) -> list[str]:
        has_parents = "parent_id" in sqlite.columns(db, "threads")
        order = "parent_id IS NOT NULL, " * has_parents + "updated_at"
        return [id for (id,) in db.execute(f"SELECT id FROM threads ORDER BY {order}")]

    def fill(self, document: Document, db: apsw.Connection, key: str) -> None:
        if not (row := sqlite.row(db, "threads", key, _Row)):
            return
        thread, began, saved = _decoded(row)
        folders = (row.folder_paths or "").splitlines()
        if not folders and (snapshot := thread.initial_project_snapshot):
            folders = [each.worktree_path for each in snapshot.worktree_snapshots]
        document.header = header = Header(key, next(iter(folders), None))
        if row.summary:
            header.about["name"] = row.summary
        if parent := row.parent_id:
            header.about |= {"parent": parent, "subagent": True}
        for number, data in enumerate(thread.messages, 1):
            # Messages have no times. One that is new has come since the last import.
            at = began if number == 1 else saved
            with document.record(number) as items:
                for role, blocks in content.said(bytes(data), folders):
                    entry = Entry(id=f"{number}-{role}", at=at, role=role, blocks=blocks)
                    items += [Message(entry, f"{key}/{entry.id}")] if blocks else []


def _decoded(row: _Row) -> tuple[_Thread, datetime, datetime]:
    """With when it began, and when it was last saved."""
    data = row.data.encode() if isinstance(row.data, str) else row.data
    try:
        if row.data_type == "zstd":
            with zstd.open(io.BytesIO(data)) as plain:
                data = plain.read(_THREAD_BYTES_MAX + 1)
        if len(data) > _THREAD_BYTES_MAX:
            raise NotATranscript(f"it is over the limit of {_THREAD_BYTES_MAX:,} bytes")
        times = (row.created_at or row.updated_at, row.updated_at)
        began, saved = (moment(datetime.fromisoformat(each)) for each in times)
        return lines.decode(_threads, data), began, saved
    except (zstd.ZstdError, EOFError, ValueError, TypeError, RecursionError) as error:
        raise NotATranscript("the thread is damaged, or of an unknown version") from error


TRANSCRIPTS = _Threads()
