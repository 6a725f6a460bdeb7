"""Conventions of the read model: times are microseconds, and lists are JSON."""

from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import apsw
import msgspec

DAMAGE = (apsw.CorruptError, apsw.NotADBError)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND


def micros(moment: datetime) -> int:
    # An offset can push year 1 or 9999 out of what UTC can express.
    return max(_EARLIEST, min(_LATEST, (moment - _EPOCH) // _MICROSECOND))


def micros_if_any(moment: datetime | None) -> int | None:
    return None if moment is None else micros(moment)


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def moment_if_any(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else moment(microseconds)


def as_json(values: Iterable[Any]) -> str:
    return msgspec.json.encode(list(values)).decode()


def connect(path: Path, *, create: bool = True) -> apsw.Connection:
    """Open a derived database. It need not be durable, since it can be made again."""
    flags = apsw.SQLITE_OPEN_READWRITE | (apsw.SQLITE_OPEN_CREATE if create else 0)
    db = apsw.Connection(str(path), flags=flags, statementcachesize=256)
    try:
        db.set_busy_timeout(5000)
        db.pragma("journal_mode", "wal")
        db.pragma("synchronous", "normal")
        # Only macOS heeds this. Without it, a power cut there can tear the file.
        db.pragma("checkpoint_fullfsync", True)
        db.pragma("temp_store", "memory")
        db.pragma("journal_size_limit", 4 * 2**20)
    except BaseException:
        db.close()
        raise
    return db


def declared(schema: str) -> list[tuple[str, str]]:
    """What it creates: each name, with `table`, `virtual` or `view`."""
    with closing(apsw.Connection("")) as db:
        db.execute(schema)
        query = "SELECT name, type FROM pragma_table_list WHERE type != 'shadow'"
        return [(name, kind) for name, kind in db.execute(query) if not name.startswith("sqlite_")]


def remove(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
