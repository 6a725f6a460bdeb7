"""Which passages a narrow request can see at most, so that it need not look at all the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import apsw
import numpy as np
from numpy.typing import NDArray

from recalld.sessions.tables import INDEX

Ids = NDArray[np.int64]

# For a larger share of the store, picking its passages out costs more than passing over the rest.
_SHARE_MAX = 0.3


@dataclass(frozen=True)
class Scope:
    """`digests` are those of the passages that get a vector."""

    ids: Ids
    digests: Ids


class Scopes:
    """Keeps each session's passages. A session only grows, until a purge renumbers them all."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[int, Scope]] = {}

    def of(self, db: apsw.Connection, sessions: Sequence[tuple[int, int]]) -> Scope | None:
        """`sessions` are numbers and sizes. None if they are much of the store."""
        stored = db.execute("SELECT max(num) FROM entries").get or 0
        if sum(size for _, size in sessions) > stored * _SHARE_MAX:
            return None
        return _joined([self._of_session(db, num, size) for num, size in sessions])

    def forget(self) -> None:
        self._known = {}

    def _of_session(self, db: apsw.Connection, num: int, size: int) -> Scope:
        known = self._known
        seen, scope = known.get(num) or (0, _joined([]))
        if seen < size:
            ids, digests = db.execute(
                f"""
                SELECT group_concat(p.id), group_concat(p.digest) FILTER (WHERE p.embeddable)
                FROM members m JOIN {INDEX.passages} p ON p.owner = m.entry
                WHERE m.session = ? AND m.position > ?
                """,
                (num, seen),
            ).get
            scope = _joined([scope, Scope(numbers(ids), numbers(digests))])
            known[num] = size, scope
        return scope


def numbers(joined: str | None) -> Ids:
    """SQLite hands over one long text far faster than many rows."""
    return np.fromstring(joined, np.int64, sep=",") if joined else np.empty(0, np.int64)


def _joined(scopes: Sequence[Scope]) -> Scope:
    nothing = np.empty(0, np.int64)
    return Scope(
        np.concatenate([nothing, *(each.ids for each in scopes)]),
        np.concatenate([nothing, *(each.digests for each in scopes)]),
    )
