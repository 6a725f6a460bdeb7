"""Reading another tool's SQLite file without leaving a trace in its folder."""

import os
import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import apsw

Row = dict[str, Any]

UNREADABLE = (apsw.Error, OSError, ValueError)
_SIDE_FILES = ("-wal", "-journal")


def tables(path: Path, *names: str) -> dict[str, list[Row]]:
    """Those of them that it has. Raises one of `UNREADABLE`."""
    before = versions(path)
    with tempfile.TemporaryDirectory() as scratch:
        # Any other reader makes or changes side files, and this one does not see what is in them.
        uri = f"{path.absolute().as_uri()}?immutable=1"
        if len(before) > 1:
            for suffix in before:
                shutil.copyfile(f"{path}{suffix}", f"{scratch}/copy{suffix}")
            uri = Path(scratch, "copy").as_uri()
        flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
        with closing(apsw.Connection(uri, flags=flags)) as db:
            found = {name: _rows(db, name) for name in names if db.table_exists("main", name)}
    if versions(path) != before:
        raise ValueError("it is being written to; quit pi and try again")
    return found


def versions(path: Path) -> dict[str, tuple[int, int]]:
    """The time and size of the file and of its side files, by suffix."""
    present = (suffix for suffix in ("", *_SIDE_FILES) if os.path.exists(f"{path}{suffix}"))
    found = ((suffix, os.stat(f"{path}{suffix}")) for suffix in present)
    return {suffix: (status.st_mtime_ns, status.st_size) for suffix, status in found}


def _rows(db: apsw.Connection, table: str) -> list[Row]:
    names = [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]
    return [dict(zip(names, row, strict=True)) for row in db.execute(f"SELECT * FROM {table}")]
