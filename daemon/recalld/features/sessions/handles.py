"""Handles: short names for entries, which a hit prints and a reader follows.

A handle is the start of the entry's key, so it is the same after a rebuild and on every machine.
"""

import re
from typing import NamedTuple

import apsw

DIGITS_MIN = 8
_HANDLE = re.compile(f"[0-9a-fA-F]{{{DIGITS_MIN},}}")


class EntryPlace(NamedTuple):
    """Where an entry stands: the session's number, and the position in it."""

    handle: str
    session: int
    position: int


def of(db: apsw.Connection, entry: int) -> str:
    """The handle of the entry with this number: as long as it takes to tell it from all others."""
    key, *neighbours = db.execute(
        """
        SELECT e.key,
            (SELECT max(key) FROM entries WHERE key < e.key),
            (SELECT min(key) FROM entries WHERE key > e.key)
        FROM entries e WHERE e.num = ?
        """,
        (entry,),
    ).get
    own: str = key.hex()
    starts = (own[:digits] for digits in range(DIGITS_MIN, len(own)))
    others = [other.hex() for other in neighbours if other]
    return next((each for each in starts if not any(o.startswith(each) for o in others)), own)


def resolve(db: apsw.Connection, handle: str) -> list[EntryPlace]:
    """The entries that it may name: several, if one with the same start has been stored since.

    Of the sessions that hold an entry, this takes the first in which it still stands.
    """
    holder = """
        SELECT m.session, m.position FROM members m JOIN sessions s ON s.num = m.session
        WHERE m.entry = ? ORDER BY s.excluded, m.active DESC, s.num LIMIT 1
    """
    return [
        EntryPlace(of(db, each), *db.execute(holder, (each,)).get) for each in _entries(db, handle)
    ]


def position_in(db: apsw.Connection, session: int, handle: str) -> int | None:
    """Where the session holds the entry, if the handle names exactly one of its own."""
    query = "SELECT position FROM members WHERE session = ? AND entry = ?"
    found = [at for each in _entries(db, handle) for (at,) in db.execute(query, (session, each))]
    return found[0] if len(found) == 1 else None


def _entries(db: apsw.Connection, handle: str) -> list[int]:
    if not _HANDLE.fullmatch(handle):
        return []
    odd = len(handle) % 2
    first, last = bytes.fromhex(handle + "0" * odd), bytes.fromhex(handle + "f" * odd + "ff" * 32)
    rows = db.execute("SELECT num FROM entries WHERE key BETWEEN ? AND ?", (first, last))
    return [entry for (entry,) in rows]
