"""Where each statement was made: a cache beside the read model, filled in the background.

It holds hashes and keys. Whenever it is lost it is filled again, which changes no observation.
"""

from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from recalld.core.store import sql
from recalld_protocol.common import Classification

MENTIONS_MAX = 1000

_SCHEMA = """
CREATE TABLE recipe (recipe TEXT NOT NULL);
CREATE TABLE marks (
    session TEXT PRIMARY KEY, stamp INTEGER NOT NULL, position INTEGER NOT NULL,
    facts INTEGER NOT NULL
) WITHOUT ROWID;
CREATE TABLE mentions (
    subject INTEGER NOT NULL, value INTEGER NOT NULL, key BLOB NOT NULL, place INTEGER NOT NULL,
    at INTEGER NOT NULL, level TEXT NOT NULL, fact TEXT,
    PRIMARY KEY (subject, value, key, place)
) WITHOUT ROWID;
CREATE TABLE recurring (subject INTEGER PRIMARY KEY);
CREATE TABLE due (subject INTEGER PRIMARY KEY);
"""


class Mark(NamedTuple):
    """How far a session has been read. Under another `stamp`, all of it must be read again."""

    stamp: int
    position: int = 0
    facts: int = 0


class Row(NamedTuple):
    subject: int
    value: int
    key: str
    place: int
    at: int
    level: Classification
    fact: str | None


class Ledger:
    """One thread at a time may use it."""

    def __init__(self, path: Path, recipe: str, observed: Iterable[int]) -> None:
        """A ledger by another `recipe` is begun anew, with the subjects that are `observed` due."""
        if not _made_by(path, recipe):
            sql.remove(path)
        fresh = not path.exists()
        self._db = sql.connect(path)
        if fresh:
            with self._db:
                self._db.execute(_SCHEMA + "INSERT INTO recipe VALUES (?)", (recipe,))
                self._db.executemany("INSERT INTO due VALUES (?)", [(each,) for each in observed])

    def close(self) -> None:
        self._db.close()

    def marks(self) -> dict[str, Mark]:
        return {id: Mark(*mark) for id, *mark in self._db.execute("SELECT * FROM marks")}

    def add(self, marks: dict[str, Mark], rows: Sequence[Row]) -> None:
        """A subject is due only once something has been said of it twice."""
        with self._db:
            self._db.executemany(
                "INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?)",
                [(session, *mark) for session, mark in marks.items()],
            )
            self._db.executemany(
                "INSERT OR IGNORE INTO mentions VALUES (?, ?, unhex(?), ?, ?, ?, ?)", rows
            )
            self._db.executemany(
                """
                INSERT OR IGNORE INTO recurring SELECT subject FROM mentions
                WHERE subject = ? AND value = ? AND key != unhex(?) LIMIT 1
                """,
                [row[:3] for row in rows],
            )
            self._db.execute(
                "INSERT OR IGNORE INTO due SELECT subject FROM recurring"
                " WHERE subject IN (SELECT value FROM json_each(?))",
                (sql.as_json({row.subject for row in rows}),),
            )

    def due(self, rows_max: int) -> dict[int, list[Row]]:
        """The latest mentions of some subjects that are due, about `rows_max` in all."""
        found: dict[int, list[Row]] = {}
        subjects: list[Any] = self._db.execute("SELECT * FROM due LIMIT ?", (rows_max,)).fetchall()
        for (subject,) in subjects:
            rows = self._db.execute(
                "SELECT subject, value, lower(hex(key)), place, at, level, fact"
                " FROM mentions WHERE subject = ? ORDER BY at DESC, key, place LIMIT ?",
                (subject, MENTIONS_MAX),
            )
            found[subject] = [Row(*row) for row in rows]
            if (rows_max := rows_max - len(found[subject])) <= 0:
                break
        return found

    def done(self, subjects: Iterable[int]) -> None:
        query = "DELETE FROM due WHERE subject IN (SELECT value FROM json_each(?))"
        self._db.execute(query, (sql.as_json(subjects),))


def _made_by(path: Path, recipe: str) -> bool:
    try:
        with closing(sql.connect(path, create=False)) as db:
            return bool(db.execute("SELECT recipe FROM recipe").get == recipe)
    except apsw.Error:
        return False
