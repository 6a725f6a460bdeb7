"""Goose's sessions, which since version 1.10 are all in one database."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any, NamedTuple

import apsw
import msgspec

from recalld_harnesses.goose import content
from recalld_harnesses.shared import lines, sqlite
from recalld_harnesses.shared.database import Database
from recalld_harnesses.shared.rewritten import Document, UnknownKind
from recalld_harnesses.shared.transcript import Header, Message
from recalld_protocol.entries import Block, Entry, Role, Summary, Text, ToolResult

# Some versions wrote milliseconds.
_SECONDS_MAX = 10**10


class _About(msgspec.Struct):
    id: str
    working_dir: str | None
    created_at: Any
    name: str | None = None
    description: str | None = None
    session_type: str | None = None
    parent_session_id: str | None = None


class _Row(NamedTuple):
    role: str
    created: int
    content: bytes
    id: str | None
    metadata: bytes | None


class _Visibility(msgspec.Struct, rename="camel"):
    user_visible: bool = True


_visibilities = msgspec.json.Decoder(_Visibility)


class _Sessions(Database):
    suffixes = ("sessions.db",)
    tables = ("sessions", "messages")
    signatures = {"sessions": {"working_dir", "extension_data"}}

    def keys(self, db: apsw.Connection) -> list[str]:
        return [id for (id,) in db.execute("SELECT id FROM sessions ORDER BY created_at, id")]

    def fill(self, document: Document, db: apsw.Connection, key: str) -> None:
        about = sqlite.row(db, "sessions", key, _About)
        # A run with --no-session is stored too, as hidden.
        if not about or about.session_type == "hidden":
            return
        document.header = header = Header(_session_id(about), about.working_dir)
        if name := about.name or about.description:
            header.about["name"] = name
        if about.session_type == "sub_agent":
            header.about["subagent"] = True
        if parent := sqlite.row(db, "sessions", about.parent_session_id or "", _About):
            header.about["parent"] = _session_id(parent)
        _read(document, _rows(db, key))


def _session_id(about: _About) -> str:
    """Goose's own is a date and a count, which is the same on each of a user's machines."""
    digits = "".join(filter(str.isdigit, str(about.created_at)))
    return f"goose-{about.id}-{digits[8:14]}"


def _rows(db: apsw.Connection, key: str) -> list[_Row]:
    present = sqlite.columns(db, "messages")
    id, metadata = (name if name in present else "NULL" for name in ("message_id", "metadata_json"))
    query = (
        f"SELECT role, created_timestamp, CAST(ifnull(content_json, '') AS BLOB), {id},"
        f" CAST({metadata} AS BLOB) FROM messages WHERE session_id = ? ORDER BY id"
    )
    return [_Row(*each) for each in db.execute(query, (key,))]


def _read(document: Document, rows: list[_Row]) -> None:
    """Goose writes all rows anew at a compaction, so their numbers identify nothing.

    It then adds the summary and a word to the model, which the user never sees, and the last
    prompt again. Other unseen rows are hints, or summaries of single tool calls.
    """
    counts: Counter[int] = Counter()
    unseen, prompt, compacted = "", list[Block](), False
    for number, row in enumerate(rows, 1):
        with document.record(number) as items:
            role, blocks = _said(row)
            repeats = compacted and role == "user" and blocks == prompt
            summary, unseen, compacted = unseen, "", False
            # Of two compactions, the first one's rows are hidden from the model too.
            if not lines.decode(_visibilities, row.metadata or b"{}").user_visible:
                if role == "user":
                    unseen = "\n".join(each.text for each in blocks if isinstance(each, Text))
                compacted = role == "assistant" and bool(summary)
                blocks = [Summary(summary, compaction=True)] if compacted else []
            if blocks and not repeats:
                prompt = blocks if role == "user" else prompt
                counts[row.created] += 1
                items.append(_message(document, row, counts[row.created], role, blocks))


def _said(row: _Row) -> tuple[Role, list[Block]]:
    if row.role not in ("user", "assistant") or not isinstance(row.created, int):
        raise UnknownKind
    blocks = content.blocks(row.content, by_user=row.role == "user")
    if row.role == "assistant":
        return "assistant", blocks
    return "tool" if any(isinstance(each, ToolResult) for each in blocks) else "user", blocks


def _message(document: Document, row: _Row, count: int, role: Role, blocks: list[Block]) -> Message:
    seconds = row.created / 1000 if row.created > _SECONDS_MAX else row.created
    id, at = f"{row.created}-{count}", datetime.fromtimestamp(seconds, UTC)
    # A fork keeps the messages' ids, and so shares their entries.
    identity = f"{row.id or document.header.session}/{id}"
    return Message(Entry(id=id, at=at, role=role, blocks=blocks), identity)


TRANSCRIPTS = _Sessions()
