"""Recall handles hundreds of rows at a time, so it reads and keeps them as numpy columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import apsw
import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Items(NamedTuple):
    """Memories' revisions, observations, and entries as one session holds them.

    `source` is a source's number. Only an entry has a `session`, and what follows it.
    """

    source: Ids
    num: Ids
    at: Ids
    session: Ids
    position: Ids
    abandoned: Ids
    by_user: Ids
    by_assistant: Ids
    by_author_named: Ids
    prose: Ids
    traits: Ids

    @property
    def keys(self) -> Ids:
        """The same for an entry in whichever session."""
        return packed(self.source, self.num)

    @property
    def places(self) -> Ids:
        """Consecutive along a session. What is in none is too far off to be anyone's neighbour."""
        return np.where(self.session, packed(self.session, self.position), -self.keys << 8)


class Passages(NamedTuple):
    source: Ids
    id: Ids
    owner: Ids
    piece: Ids
    start: Ids
    stop: Ids
    content: Ids
    digest: Ids

    @property
    def owner_keys(self) -> Ids:
        return packed(self.source, self.owner)


Table = TypeVar("Table", Items, Passages)


def packed(high: Ids, low: Ids) -> Ids:
    return high << 32 | low


def taken(table: Table, rows: Ids | Flags | slice) -> Table:
    return type(table)(*[column[rows] for column in table])


def joined(tables: Sequence[Table]) -> Table:
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


def select(db: apsw.Connection, columns: Sequence[str], clauses: str, bindings: Any) -> Ids:
    """One array for each of the columns, which hold only integers.

    SQLite hands over one long text faster than many rows, and takes the GIL only once.
    """
    texts = " || ',' || ".join(f"group_concat({column})" for column in columns)
    text = db.execute(f"SELECT {texts} {clauses}", bindings).get
    return np.fromstring(text or "", np.int64, sep=",").reshape(len(columns), -1)


def among(values: Ids, ascending: Ids) -> Flags:
    if not ascending.size:
        return np.zeros(values.size, bool)
    found: Flags = ascending.take(ascending.searchsorted(values), mode="clip") == values
    return found


def firsts(values: Ids) -> Ids:
    """Where each value first occurs, in the order of those places."""
    return np.sort(np.unique(values, return_index=True)[1])
