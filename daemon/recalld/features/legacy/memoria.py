"""pi-memoria's folder: MEMORY.md and its database."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import msgspec

from recalld.features.legacy import databases
from recalld.features.legacy.databases import Row
from recalld.features.legacy.items import (
    LegacyDraft,
    LegacyMemory,
    in_utc,
    misfit,
    text_of,
    unreadable,
)
from recalld_protocol import aliases, rules_document
from recalld_protocol.memory import Kind
from recalld_protocol.migration import Left

_SQLITE = b"SQLite format 3\0"


def read(folder: Path) -> Iterator[LegacyMemory | Left]:
    hot: list[LegacyMemory | Left] = []
    for number, path in enumerate(_databases(folder)):
        if number:
            yield Left(str(path), "Only the database that was changed last is read.")
            continue
        try:
            tables = databases.tables(path, "memories", "hot_memories", "session_roots")
            if "memories" not in tables:
                raise ValueError("it has no table of memories")
        except databases.UNREADABLE as error:
            yield unreadable(path, error)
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


def _rules(path: Path) -> Iterator[LegacyMemory | Left]:
    try:
        lines = rules_document.parse(text_of(path)).lines
    except FileNotFoundError:
        return
    except (OSError, ValueError) as error:
        yield unreadable(path, error)
        return
    seen: set[str | None] = set()
    for number, line in enumerate(lines, 1):
        # A line that was copied by hand has another's id.
        id = None if line.id in seen else line.id
        seen.add(id)
        row = {"id": id, "content": line.text, "priority": line.priority}
        yield _item(f"{path}, rule {number}", "rule", row)


def _item(where: str, kind: Kind, row: Row) -> LegacyMemory | Left:
    given = {name: value for name, value in row.items() if value not in (None, "")}
    try:
        given["tags"] = msgspec.json.decode(given.get("tags", "[]"))
        created, updated = (
            in_utc(msgspec.convert(given.get(name), datetime | None))
            for name in ("created_at", "updated_at")
        )
        draft = msgspec.convert(given, LegacyDraft)
    except (ValueError, TypeError, OverflowError) as error:
        return misfit(where, error)
    id = aliases.memory_id(str(given["id"])) if "id" in given else None
    return LegacyMemory(
        where=where, id=id, kind=kind, draft=draft, created_at=created, updated_at=updated
    )


def _databases(folder: Path) -> list[Path]:
    """Known by their content, since no name is documented. The one changed last comes first."""

    def is_database(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(_SQLITE)) == _SQLITE or path.suffix in (".db", ".sqlite")

    def changed(path: Path) -> int:
        return max(stamp for stamp, _ in databases.versions(path).values())

    found = [path for path in folder.iterdir() if path.is_file() and is_database(path)]
    return sorted(found, key=lambda path: ("bak" not in path.name, changed(path)), reverse=True)


def _other_roots(folder: Path, rows: list[Row]) -> Iterator[Left]:
    for value in (value for row in rows for value in row.values() if isinstance(value, str)):
        if os.path.isdir(value) and not Path(value).is_relative_to(folder.parent / "sessions"):
            yield Left(value, "pi-memoria also searched here. `recall import` records it.")
