"""The messages in OpenCode's database, in one shape for both of its generations of tables.

OpenCode 1 has `session`, `message` and `part`. OpenCode 2 leaves those as they were, and writes
`session_v2` and `session_message`. Late releases of 1 have the last one too, but empty.
"""

import re
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import apsw
import msgspec
from msgspec import Struct, field

from recalld_harnesses.shared import lines, sqlite
from recalld_harnesses.shared.rewritten import UnknownKind

TABLES = ("session", "message", "part", "session_v2", "session_message")
_ANSWER = re.compile(rb'"role": ?"assistant"')
_UNSAID = (
    "agent-switched",
    "model-switched",
    "location-switched",
    "synthetic",
    "system",
    "skill",
    "idle",
)


class Times(Struct):
    """In milliseconds."""

    start: int | None = None
    end: int | None = None
    completed: int | None = None


class Content(Struct):
    text: str = ""


class Failure(Struct):
    message: str = ""


class Outcome(Struct):
    exit: Any = msgspec.UNSET
    answers: Any = None


class State(Struct):
    status: str = ""
    input: Any = None
    output: str = ""
    content: list[Content] = []
    error: str | Failure = ""
    metadata: Outcome | None = None
    time: Times = field(default_factory=Times)


class Part(Struct):
    """OpenCode 2 calls `call` and `tool` `id` and `name`."""

    type: str
    text: str = ""
    synthetic: bool = False
    ignored: bool = False
    call: str = field(default="", name="callID")
    tool: str = ""
    id: str = ""
    name: str = ""
    state: State = field(default_factory=State)
    time: Times = field(default_factory=Times)


class Said(Struct):
    """A message. `summary` is true of the one that a compaction leaves."""

    role: str = ""
    summary: Any = None
    time: Times = field(default_factory=Times)
    content: list[Part] = []
    text: str = ""
    status: str = ""
    command: str = ""
    exit: int | None = None
    output: Any = None


class Row(NamedTuple):
    """`kind` is OpenCode 2's, and `parts` are OpenCode 1's."""

    created: int
    kind: str | None
    data: bytes
    parts: list[bytes]


class Session(NamedTuple):
    """`family` is the same for its forks: its first message's time, unless that is ambiguous."""

    family: str
    directory: str | None
    title: str | None
    parent: str | None
    rows: list[Row]


class _About(Struct):
    directory: str | None
    title: str | None = None
    parent_id: str | None = None
    revert: str | None = None
    time_updated: Any = None


class _Revert(Struct):
    message: str | None = field(default=None, name="messageID")
    part: str | None = field(default=None, name="partID")


_messages = msgspec.json.Decoder(Said)
_parts = msgspec.json.Decoder(Part)
_reverts = msgspec.json.Decoder(_Revert)


def keys(db: apsw.Connection) -> list[str]:
    tables = [name for name in ("session", "session_v2") if sqlite.columns(db, name)]
    each = " UNION ".join(f"SELECT id, time_created FROM {name}" for name in tables)
    return list(dict.fromkeys(id for id, _ in db.execute(f"{each} ORDER BY time_created, id")))


def session(db: apsw.Connection, id: str) -> Session | None:
    """Without what is reverted, which OpenCode deletes only at the next prompt."""
    second = _is_second_generation(db, id)
    if not (about := _about(db, id, second)):
        return None
    try:
        revert = lines.decode(_reverts, (about.revert or "{}").encode())
    except ValueError:
        revert = _Revert()
    found = (_second_rows if second else _first_rows)(db, id, revert)
    rows = msgspec.convert(list(map(tuple, found)), list[Row])
    began = rows[0].created if rows else 0
    family = id if _begun_together(db, began, second) > 1 else str(began)
    return Session(family, about.directory, about.title, about.parent_id, rows)


def stamp(db: apsw.Connection, id: str) -> int:
    second = _is_second_generation(db, id)
    about = _about(db, id, second)
    query = "SELECT count(*), total(time_updated) FROM {} WHERE session_id = ?"
    tables = () if not about else ("session_message",) if second else ("message", "part")
    counts = [db.execute(query.format(table), (id,)).get for table in tables]
    state = (about and about.time_updated, about and about.revert, counts)
    return zlib.crc32(repr(state).encode())


def is_answer(row: Row) -> bool:
    return row.kind == "assistant" if row.kind else bool(_ANSWER.search(row.data))


def decoded(row: Row) -> Said:
    """With all its parts in `content`. Raises ValueError or UnknownKind."""
    said = lines.decode(_messages, row.data)
    if row.kind is None:
        said.content = [lines.decode(_parts, each) for each in row.parts]
    elif row.kind == "user":
        said.role, said.content = "user", [Part("text", said.text)]
    elif row.kind == "compaction":
        summary = [Part("text", str(said.summary))] if said.status == "completed" else []
        said.role, said.content, said.summary = "assistant", summary, True
        said.time.completed = None if said.status == "running" else row.created
    elif row.kind == "shell":
        output = str(said.output.get("output", "")) if isinstance(said.output, dict) else ""
        state = State("completed", {"command": said.command}, output, metadata=Outcome(said.exit))
        ran = [Part("tool", tool="shell", state=state)] if said.time.completed else []
        said.role, said.content = "shell", ran
    else:
        said.role = row.kind
    if said.role not in ("user", "assistant", "shell", *_UNSAID):
        raise UnknownKind
    return said


def _is_second_generation(db: apsw.Connection, id: str) -> bool:
    query = "SELECT 1 FROM session_message WHERE session_id = ? LIMIT 1"
    return bool(sqlite.columns(db, "session_v2") and db.execute(query, (id,)).get)


def _about(db: apsw.Connection, id: str, second: bool) -> _About | None:
    return sqlite.row(db, "session_v2" if second else "session", id, _About)


def _begun_together(db: apsw.Connection, created: int, second: bool) -> int:
    """Subagents can start within a millisecond. A fork is younger than its copies."""
    sessions, messages = ("session_v2", "session_message") if second else ("session", "message")
    count: int = db.execute(
        f"SELECT count(*) FROM {sessions} s WHERE s.time_created <= ?1 AND EXISTS"
        f" (SELECT 1 FROM {messages} WHERE session_id = s.id AND time_created = ?1)",
        (created,),
    ).get
    return count


def _first_rows(db: apsw.Connection, id: str, revert: _Revert) -> Iterator[Row]:
    messages = db.execute(
        "SELECT id, time_created, CAST(data AS BLOB) FROM message WHERE session_id = ?"
        " ORDER BY time_created, id",
        (id,),
    )
    for message, created, data in messages:
        if message == revert.message and not revert.part:
            return
        before = revert.part if message == revert.message else None
        parts = db.execute(
            "SELECT CAST(data AS BLOB) FROM part WHERE message_id = ?1"
            " AND (?2 IS NULL OR id < ?2) ORDER BY id",
            (message, before),
        )
        yield Row(created, None, data or b"", [each or b"" for (each,) in parts])
        if before:
            return


def _second_rows(db: apsw.Connection, id: str, revert: _Revert) -> Iterator[Row]:
    for message, created, kind, data in db.execute(
        "SELECT id, time_created, type, CAST(data AS BLOB) FROM session_message"
        " WHERE session_id = ? ORDER BY seq",
        (id,),
    ):
        if message == revert.message:
            return
        yield Row(created, kind, data or b"", [])
