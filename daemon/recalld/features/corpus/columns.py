"""Recall handles hundreds of rows at a time, so it reads and keeps them as numpy columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import apsw
import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Passages(NamedTuple):
    """Passages of memories' revisions, of observations, and of entries as one session holds them.

    `source` is a source's number. Only an entry's have a `session`, and what follows it: `prose`
    and `entry_traits` are of all that the entry says.
    """

    source: Ids
    id: Ids
    owner: Ids
    piece: Ids
    start: Ids
    stop: Ids
    content: Ids
    digest: Ids
    traits: Ids
    at: Ids
    session: Ids
    position: Ids
    by_user: Ids
    by_assistant: Ids
    prose: Ids
    entry_traits: Ids

    @property
    def keys(self) -> Ids:
        """The same in whichever session."""
        return packed(self.source, self.id)

    @property
    def owner_keys(self) -> Ids:
        return packed(self.source, self.owner)

    @property
    def places(self) -> Ids:
        return packed(self.session, self.position)


# For a passage `p` of the entry `e`, which is the member `m`.
OF_PASSAGE = tuple(f"p.{name}" for name in Passages._fields[1 : Passages._fields.index("at")])
OF_ENTRY = (
    *("e.at", "m.session", "m.position", "e.role = 'user'", "e.role = 'assistant'"),
    *("e.prose", "e.traits"),
)

Table = TypeVar("Table", bound=tuple[Any, ...])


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
