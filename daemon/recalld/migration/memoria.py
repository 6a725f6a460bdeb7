"""pi-memoria's folder: MEMORY.md and its database."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import apsw
import msgspec

from recalld.memory import markdown
from recalld.migration.items import Draft, Item, in_utc
from recalld_protocol import aliases
from recalld_protocol.memory import Kind
from recalld_protocol.migration import Left

Row = dict[str, Any]

RULES_BYTES_MAX = 2**20
_SQLITE = b"SQLite format 3\0"
_SIDE_FILES = ("-wal", "-journal")


def read(folder: Path) -> Iterator[Item | Left]:
    hot: list[Item | Left] = []
    for number, path in enumerate(_databases(folder)):
        if number:
            yield Left(str(path), "Only the database that was changed last is read.")
            continue
        try:
            tables = _tables(path)
        except (apsw.Error, OSError, ValueError) as error:
            yield Left(str(path), f"It cannot be read: {error}.", failed=True)
            continue
        yield from (_item(f"{path}#{row.get('id')}", "fact", row) for row in tables["memories"])
        rules = sorted(tables.get("hot_memories", ()), key=lambda row: row.get("position") or 0)
        hot = [_item(f"{path}#{row.get('id')}", "rule", row) for row in rules]
        yield from _other_roots(folder, tables.get("session_roots", []))
    if hot and (folder / "MEMORY.md").exists():
        yield Left(str(folder / "MEMORY.md"), "This version keeps its rules in the database.")
    yield from hot or _rules(folder / "MEMORY.md")
    for name in ("library", "config.json"):
        if (folder / name).exists():
            yield Left(
                str(folder / name), "It belongs to a pi-memoria before 0.3, and is not read."
            )


def _rules(path: Path) -> Iterator[Item | Left]:
    try:
        if path.stat().st_size > RULES_BYTES_MAX:
            raise ValueError(f"it is over the limit of {RULES_BYTES_MAX:,} bytes")
        lines = markdown.parse(path.read_text(encoding="utf-8-sig")).lines
    except FileNotFoundError:
        return
    except (OSError, ValueError) as error:
        cause = "it is not UTF-8 text" if isinstance(error, UnicodeDecodeError) else error
        yield Left(str(path), f"It cannot be read: {cause}.", failed=True)
        return
    seen: set[str | None] = set()
    for number, line in enumerate(lines, 1):
        # A line that was copied by hand has another's id.
        id = None if line.id in seen else line.id
        seen.add(id)
        row = {"id": id, "content": line.text, "priority": line.priority}
        yield _item(f"{path}, rule {number}", "rule", row)


def _item(where: str, kind: Kind, row: Row) -> Item | Left:
    given = {name: value for name, value in row.items() if value not in (None, "")}
    try:
        given["tags"] = msgspec.json.decode(given.get("tags", "[]"))
        created, updated = (
            in_utc(msgspec.convert(given.get(name), datetime | None))
            for name in ("created_at", "updated_at")
        )
        draft = msgspec.convert(given, Draft)
    except (ValueError, TypeError, OverflowError) as error:
        return Left(where, f"It does not fit: {error}.", failed=True)
    id = aliases.memory_id(str(given["id"])) if "id" in given else None
    return Item(where=where, id=id, kind=kind, draft=draft, created_at=created, updated_at=updated)


def _databases(folder: Path) -> list[Path]:
    """Known by their content, since no name is documented. The one changed last comes first."""

    def is_database(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(_SQLITE)) == _SQLITE or path.suffix in (".db", ".sqlite")

    def changed(path: Path) -> int:
        return max(stamp for stamp, _ in _versions(path).values())

    found = [path for path in folder.iterdir() if path.is_file() and is_database(path)]
    return sorted(found, key=lambda path: ("bak" not in path.name, changed(path)), reverse=True)


def _versions(path: Path) -> dict[str, tuple[int, int]]:
    present = (suffix for suffix in ("", *_SIDE_FILES) if os.path.exists(f"{path}{suffix}"))
    found = ((suffix, os.stat(f"{path}{suffix}")) for suffix in present)
    return {suffix: (status.st_mtime_ns, status.st_size) for suffix, status in found}


def _tables(path: Path) -> dict[str, list[Row]]:
    """From a copy: even a reader makes or changes a database's side files."""
    with tempfile.TemporaryDirectory() as scratch:
        before = _versions(path)
        for suffix in before:
            shutil.copyfile(f"{path}{suffix}", f"{scratch}/copy{suffix}")
        if _versions(path) != before:
            raise ValueError("pi-memoria is writing to it; quit pi and try again")
        with closing(apsw.Connection(f"{scratch}/copy")) as db:
            tables = {
                name: _rows(db, name)
                for name in ("memories", "hot_memories", "session_roots")
                if db.table_exists("main", name)
            }
    if "memories" not in tables:
        raise ValueError("it has no table of memories")
    return tables


def _rows(db: apsw.Connection, table: str) -> list[Row]:
    names = [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]
    return [dict(zip(names, row, strict=True)) for row in db.execute(f"SELECT * FROM {table}")]


def _other_roots(folder: Path, rows: list[Row]) -> Iterator[Left]:
    for value in (value for row in rows for value in row.values() if isinstance(value, str)):
        if os.path.isdir(value) and not Path(value).is_relative_to(folder.parent / "sessions"):
            yield Left(value, "pi-memoria also searched here. `recall import` records it.")
