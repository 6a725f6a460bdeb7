"""DS4's pins and claims, which are the outcome of the changes noted in pi's session files."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from recalld.core.host.causes import cause_of
from recalld.features.legacy import databases
from recalld.features.legacy.items import (
    LegacyDraft,
    LegacyMemory,
    derived_id,
    in_utc,
    misfit,
    unreadable,
)
from recalld_harnesses.pi import forks
from recalld_harnesses.shared import lines
from recalld_protocol.memory import Kind
from recalld_protocol.migration import Left

_KINDS: dict[str, Kind] = {"ds4-context-pin-v1": "pin", "ds4-context-memory-v1": "fact"}
_FEEDBACK = re.compile(rb'"customType"\s*:\s*"ds4-context-ranking-feedback-v1"')
_EXCLUSIONS = "project_memory_source_exclusions"
_EXCLUDED = (
    "DS4 excluded it, so what it saved for its project stays out."
    " `recall session exclude {}` keeps what was said in it out of recall too."
)


class _New(Struct, rename="camel"):
    id: str
    scope: Literal["session", "branch", "project"]
    content: str | None = None
    claim: str | None = None
    key: str | None = None
    classification: str = "normal"
    project_path: str | None = None
    branch_leaf_id: str | None = None


class _Mutation(Struct, rename="camel"):
    schema_version: Literal[1]
    mutation_id: str
    operation: Literal["add", "supersede", "status"]
    item: _New | None = None
    previous_id: str | None = None
    memory_id: str | None = None
    pin_id: str | None = None
    status: Literal["invalid", "expired", "deleted"] | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        if not (self.status if self.operation == "status" else self.item):
            raise ValueError("the change is missing")


class _Entry(Struct):
    timestamp: datetime
    data: _Mutation


@dataclass(frozen=True)
class _Change:
    where: str
    header: forks.SessionHeader
    kind: Kind
    at: datetime | None
    mutation: _Mutation


_objects = msgspec.json.Decoder(dict[str, Any])


def read(files: Sequence[Path], database: Path | None) -> Iterator[LegacyMemory | Left]:
    """Parents must come before their forks, which repeat their changes."""
    excluded: set[str] = set()
    for path in _databases(database) if database else ():
        try:
            rows = databases.tables(path, _EXCLUSIONS).get(_EXCLUSIONS, ())
        except databases.UNREADABLE as error:
            cause = f"Pins and claims wait for its exclusions: {cause_of(error)}."
            yield Left(str(path), cause, failed=True)
            return
        excluded.update(str(row.get("session_id")) for row in rows)
    changes: list[_Change] = []
    for path in files:
        try:
            for found in _changes(path, excluded):
                if isinstance(found, Left):
                    yield found
                else:
                    changes.append(found)
        except OSError as error:
            yield unreadable(path, error)
    items: dict[str, LegacyMemory | Left] = {}
    for change in sorted(changes, key=lambda change: change.at or 0):
        _apply(change, items, change.header.id in excluded)
    yield from items.values()


def _databases(shared: Path) -> list[Path]:
    """Later versions keep one for each project beside it."""
    return [path for path in (shared, *shared.parent.glob("projects/*.db")) if path.is_file()]


def _changes(path: Path, excluded: Set[str]) -> Iterator[_Change | Left]:
    with path.open("rb") as file:
        if not (header := forks.opening(file)):
            return
        if header.id in excluded:
            yield Left(str(path), _EXCLUDED.format(header.id))
        labels = 0
        for number, line in enumerate(lines.read(file), 1):
            labels += bool(line.data and _FEEDBACK.search(line.data))
            if not line.data or not any(name.encode() in line.data for name in _KINDS):
                continue
            where = f"{path}:{number}"
            try:
                record = lines.decode(_objects, line.data)
                if record.get("type") == "custom" and (kind := _KINDS.get(record["customType"])):
                    entry = msgspec.convert(record, _Entry)
                    yield _Change(where, header, kind, in_utc(entry.timestamp), entry.data)
            except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
                yield Left(where, "It is no pin or claim as DS4 writes them.", failed=True)
    if labels:
        yield Left(str(path), f"Ranking feedback ({labels}) names hits by hashes of DS4's own.")


def _apply(change: _Change, items: dict[str, LegacyMemory | Left], excluded: bool) -> None:
    """An `excluded` session has no say in its project's memories."""
    mutation, session = change.mutation, change.header.id
    successor = None
    if new := mutation.item:
        if excluded and new.scope == "project":
            return
        # A fork has its own copy of what belongs to a session.
        successor = derived_id("ds4", new.id, "" if new.scope == "project" else session)
        items.setdefault(successor, _item(change, new, successor))
    if target := mutation.previous_id or mutation.memory_id or mutation.pin_id:
        for owner in (session,) if excluded else (session, ""):
            old = items.get(derived_id("ds4", target, owner))
            if isinstance(old, LegacyMemory) and old.status == "active":
                old.status, old.superseded_by = mutation.status or "superseded", successor
                old.updated_at, old.reason = change.at, mutation.reason


def _item(change: _Change, new: _New, id: str) -> LegacyMemory | Left:
    written = {
        "content": new.content or new.claim,
        "key": new.key,
        "classification": new.classification,
        "source": change.where,
    }
    try:
        draft = msgspec.convert(written, LegacyDraft)
    except ValueError as error:
        return misfit(change.where, error)
    return LegacyMemory(
        where=change.where,
        id=id,
        kind=change.kind,
        draft=draft,
        created_at=change.at,
        scope=new.scope,
        session=change.header.id,
        entry=new.branch_leaf_id if new.scope == "branch" else None,
        cwd=new.project_path or change.header.cwd,
    )
