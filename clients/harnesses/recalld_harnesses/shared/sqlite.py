"""Reading a harness's SQLite database while it is in use, without a lock or a write.

An ordinary read-only connection takes locks, and creates or writes the `-shm` file. Here the
write-ahead log is indexed in memory instead. Nothing then keeps a writer from overwriting the
pages that are being read, so a reading counts only if none was overwritten meanwhile.
"""

import errno
import os
import time
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import apsw
import msgspec

from recalld_harnesses.shared.transcript import NotATranscript

T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)

_MAGIC = b"SQLite format 3\0"
_LOG_HEADER_BYTES = 32
_TRIES = 20
_PAUSE_SECONDS = 0.05
_SCHEMA_TABLES = ("sqlite_master", "pragma_table_info", "json_each")


def is_database(file: str) -> bool:
    return _start(file, len(_MAGIC)) == _MAGIC


def read(file: str, tables: Collection[str], query: Callable[[apsw.Connection], T]) -> T:
    """The result of `query`, which can see only `tables`: others may hold credentials.

    It may run more than once. Raises OSError or NotATranscript.
    """
    for _ in range(_TRIES):
        before = _state(file)
        try:
            if not _is_half_written(file):
                with closing(_connect(file, tables, logged=bool(before[-1]))) as db:
                    result = query(db)
                if _state(file) == before:
                    return result
        except (apsw.Error, UnicodeDecodeError, msgspec.ValidationError) as error:
            if _state(file) == before:
                raise NotATranscript(_cause(error)) from error
        time.sleep(_PAUSE_SECONDS)
    raise OSError(errno.EBUSY, "its database is in the middle of a write")


def columns(db: apsw.Connection, table: str) -> set[str]:
    """Empty if there is no such table."""
    return {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def row(db: apsw.Connection, table: str, id: str, shape: type[S]) -> S | None:
    """The columns that `shape` names, checked: SQLite lets any column hold any type.

    One that this version of the table lacks gets its default.
    """
    if not (names := sorted(columns(db, table) & set(shape.__struct_fields__))):
        return None
    found = db.execute(f"SELECT {', '.join(names)} FROM {table} WHERE id = ?", (id,)).fetchone()
    return msgspec.convert(dict(zip(names, found, strict=True)), shape) if found else None


def _connect(file: str, tables: Collection[str], *, logged: bool) -> apsw.Connection:
    def authorise(action: int, table: str | None, *_: str | None) -> int:
        hidden = action == apsw.SQLITE_READ and table not in (*tables, *_SCHEMA_TABLES)
        return apsw.SQLITE_DENY if hidden else apsw.SQLITE_OK

    uri = Path(file).absolute().as_uri() + ("" if logged else "?immutable=1")
    db = apsw.Connection(uri, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI, vfs="unix-none")
    # Believing itself the last connection, it would otherwise delete the harness's log.
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    db.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()
    db.authorizer = authorise
    return db


def _state(file: str) -> tuple[int, int, int, bytes]:
    """A log that grows harms no reader. One that starts over gets another header."""
    status = os.stat(file)
    header = _start(f"{file}-wal", _LOG_HEADER_BYTES)
    return status.st_ino, status.st_size, status.st_mtime_ns, header


def _is_half_written(file: str) -> bool:
    """A rollback journal that is kept between transactions begins with zeros."""
    return any(_start(f"{file}-journal", 1))


def _start(file: str, size: int) -> bytes:
    with suppress(FileNotFoundError), open(file, "rb") as opened:
        return opened.read(size)
    return b""


def _cause(error: Exception) -> str:
    if isinstance(error, apsw.SQLError | msgspec.ValidationError):
        return f"its database has an unknown layout: {error}"
    return "its database is damaged"
