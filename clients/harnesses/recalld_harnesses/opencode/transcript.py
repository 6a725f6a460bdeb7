"""OpenCode's sessions, which are all in one database."""

import re
from collections import Counter
from datetime import UTC, datetime

import apsw

from recalld_harnesses.opencode import content, rows
from recalld_harnesses.opencode.content import Piece
from recalld_harnesses.shared import sqlite, stores
from recalld_harnesses.shared.database import Database
from recalld_harnesses.shared.rewritten import Document
from recalld_harnesses.shared.transcript import Header, Message
from recalld_protocol.entries import Entry, Text

_UNTITLED = re.compile(r"(?:New|Child) session - \d{4}-")


class _Sessions(Database):
    suffixes = ("opencode.db",)
    tables = rows.TABLES
    signatures = {name: {"project_id", "directory"} for name in ("session", "session_v2")}

    def keys(self, db: apsw.Connection) -> list[str]:
        return rows.keys(db)

    def stamp(self, path: str) -> int:
        file, key = stores.split(path)
        return sqlite.read(file, self.tables, lambda db: rows.stamp(db, key or ""))

    def fill(self, document: Document, db: apsw.Connection, key: str) -> None:
        if not (session := rows.session(db, key)):
            return
        document.header = header = Header(key, session.directory)
        if session.title and not _UNTITLED.match(session.title):
            header.about["name"] = session.title
        if session.parent:
            header.about |= {"parent": session.parent, "subagent": True}
        _read(document, session.rows, _Naming(session.family))


class _Naming:
    """A fork copies its messages under new ids, and names no parent. Only their times stay.

    So an entry is known by its message's time, within the `family` of a session and its forks.
    """

    def __init__(self, family: str) -> None:
        self._family = family
        self._counts: Counter[int] = Counter()

    def message(self, created: int, piece: Piece) -> Message:
        self._counts[created] += 1
        id = f"{created}-{self._counts[created]}"
        at = datetime.fromtimestamp((piece.at or created) / 1000, UTC)
        entry = Entry(id=id, at=at, role=piece.role, blocks=piece.blocks)
        return Message(entry, f"{self._family}/{id}")


def _read(document: Document, found: list[rows.Row], naming: _Naming) -> None:
    # A crash leaves an answer open for good, which only a later answer shows.
    last_answer = max((n for n, row in enumerate(found, 1) if rows.is_answer(row)), default=0)
    user_ran = False
    for number, row in enumerate(found, 1):
        with document.record(number) as items:
            said, pieces = rows.decoded(row), list[Piece]()
            closed = bool(said.time.completed) or number < last_answer
            if said.role == "user" and (text := content.typed(said)):
                pieces = [Piece("user", [Text(text)])]
            elif said.role == "shell" or (said.role == "assistant" and user_ran):
                pieces = list(content.commands(said))
            elif said.role == "assistant":
                pieces = list(content.answer(said, closed=closed))
            user_ran = said.role == "user" and content.announces_command(said)
            items += (naming.message(row.created, each) for each in pieces)
            document.unfinished = said.role in ("assistant", "shell") and not closed
        if document.unfinished:
            return


TRANSCRIPTS = _Sessions()
