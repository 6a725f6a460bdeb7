"""What a purge leaves: the identities of what it erased, and never text or a hash of it."""

from collections.abc import Iterable
from typing import Self

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event, Projection, Stamp

_SCHEMA = """
CREATE TABLE tombstones (
    kind TEXT NOT NULL, id TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (kind, id)
) WITHOUT ROWID;
CREATE TABLE purges (seq INTEGER PRIMARY KEY);
CREATE TABLE unfinished_purges (seq INTEGER PRIMARY KEY, event BLOB NOT NULL);
"""


class Erased(Event, tag="purge.erased", kw_only=True):
    """From this commit on, the log lacks these. Each field is a kind of id in an `Erasure`.

    The kinds that have no field of their own are in `derived`.

    Whatever keeps copies elsewhere projects this event: it deletes the copies of `memories`,
    `sessions` and `entries`, and replaces those of the `altered_*` with what is now stored.
    """

    memories: list[str] = []
    sessions: list[str] = []
    entries: list[str] = []
    altered_memories: list[str] = []
    altered_sessions: list[str] = []
    altered_entries: list[str] = []
    derived: dict[str, list[str]] = {}

    @classmethod
    def of(cls, erasure: Erasure) -> Self:
        ids = {kind: sorted(found) for kind, found in erasure.ids.items() if found}
        own = {kind: ids.pop(kind, []) for kind in _KINDS_WITH_FIELDS}
        return cls(derived=ids, **own)

    def by_kind(self) -> dict[str, list[str]]:
        return {kind: getattr(self, kind) for kind in _KINDS_WITH_FIELDS} | self.derived

    def erasure(self) -> Erasure:
        erasure = Erasure()
        for kind, ids in self.by_kind().items():
            erasure[kind].update(ids)
        return erasure

    def erased(self, erasure: Erasure) -> Self:
        return self

    def without(self, erasure: Erasure) -> Self:
        """It is all identities."""
        return self


Erased.identities = frozenset(Erased.__struct_fields__)
_KINDS_WITH_FIELDS = [name for name in Erased.__struct_fields__ if name != "derived"]


class Finished(Event, tag="purge.finished", kw_only=True):
    """What the purges so far erased has also gone from all that is kept outside the log."""

    def erased(self, erasure: Erasure) -> Self:
        return self


class Imported(Event, tag="purge.imported", kw_only=True):
    """Tombstones of one `kind`, from another store or for a copy of something purged.

    They erase nothing, but keep these out.
    """

    kind: str
    ids: list[str]

    identities = frozenset({"kind", "ids"})

    def erased(self, erasure: Erasure) -> Self:
        return self


def among(db: apsw.Connection, kind: str, ids: Iterable[str]) -> set[str]:
    """Those that a purge erased."""
    query = "SELECT id FROM tombstones WHERE kind = ? AND id IN (SELECT value FROM json_each(?))"
    return {id for (id,) in db.execute(query, (kind, sql.as_json(ids)))}


def since(db: apsw.Connection, kind: str, seq: int) -> set[str]:
    """Those that a purge erased after that commit."""
    query = "SELECT id FROM tombstones WHERE kind = ? AND seq > ?"
    return {id for (id,) in db.execute(query, (kind, seq))}


def any_exist(db: apsw.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM tombstones LIMIT 1").get)


def any_text_purged(db: apsw.Connection) -> bool:
    """Such a purge alters things, or finds nothing and so leaves no tombstone."""
    query = """
        SELECT 1 FROM tombstones WHERE kind IN ('altered_entries', 'altered_memories')
        UNION ALL SELECT 1 FROM purges WHERE seq NOT IN (SELECT seq FROM tombstones) LIMIT 1
    """
    return bool(db.execute(query).get)


def last_purge(db: apsw.Connection) -> int:
    """Its commit, or 0."""
    seq: int = db.execute("SELECT max(seq) FROM purges").get or 0
    return seq


def so_far(db: apsw.Connection) -> Erasure:
    """All that purges have erased."""
    erasure = Erasure()
    for kind, id in db.execute("SELECT kind, id FROM tombstones"):
        erasure[kind].add(id)
    return erasure


def unfinished(db: apsw.Connection) -> list[Erased]:
    rows = db.execute("SELECT event FROM unfinished_purges ORDER BY seq")
    return [msgspec.json.decode(event, type=Erased) for (event,) in rows]


def _erased(db: apsw.Connection, event: Erased, stamp: Stamp) -> None:
    for kind, ids in event.by_kind().items():
        _keep(db, kind, ids, stamp)
    db.execute("INSERT OR IGNORE INTO purges VALUES (?)", (stamp.seq,))
    row = (stamp.seq, msgspec.json.encode(event))
    db.execute("INSERT INTO unfinished_purges VALUES (?, ?)", row)


def _imported(db: apsw.Connection, event: Imported, stamp: Stamp) -> None:
    _keep(db, event.kind, event.ids, stamp)


def _keep(db: apsw.Connection, kind: str, ids: Iterable[str], stamp: Stamp) -> None:
    rows = ((kind, id, stamp.seq) for id in ids)
    db.executemany("INSERT OR REPLACE INTO tombstones VALUES (?, ?, ?)", rows)


def _finished(db: apsw.Connection, _event: Finished, _stamp: Stamp) -> None:
    db.execute("DELETE FROM unfinished_purges")


PROJECTION = Projection(
    _SCHEMA,
    {Erased: _erased, Imported: _imported, Finished: _finished},
    revision=2,
    early={Erased: _erased, Imported: _imported},
)
