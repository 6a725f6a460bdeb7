"""Bringing the store in line with one file, within one transaction."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from recalld.core.config import Settings
from recalld.core.privacy import markers
from recalld.core.store.writer import Transaction
from recalld.features.callers import callers
from recalld.features.memory import constraints, queries, saving
from recalld.features.memory.events import ALTERED_MEMORIES
from recalld.features.notes import changes, tables
from recalld.features.notes.changes import Draft, Levels
from recalld.features.notes.events import Held, Read
from recalld.features.projects import queries as projects
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import register
from recalld.features.retention import retention_terms
from recalld.features.sessions.events import Described
from recalld.features.tombstones import tombstones
from recalld_protocol.common import Classification
from recalld_protocol.memory import Memory

TAG = "notes"
IMPORTED = "imported from its file"
REMOVED = "no longer in its file"
# Each that is purged also keeps out other notes of its size.
_LEFT_MAX = 10


@dataclass(frozen=True)
class NoteFile:
    """`harness` wrote it, if any did. `folders` has those that its drafts name."""

    path: str
    harness: str | None
    modified: datetime
    drafts: list[Draft]
    folders: dict[str, Folder]


@dataclass
class Stored:
    added: int = 0
    kept_out: int = 0


def store(tx: Transaction, settings: Settings, file: NoteFile) -> Stored:
    key = hashlib.sha256(os.fsencode(file.path)).hexdigest()[:16]
    before = tables.held(tx.db, key)
    terms = {
        name: retention_terms.terms(tx.db, settings, _about(tx, file.folders.get(name or "")))
        for name in {draft.folder for draft in file.drafts}
    }
    # A harness writes down what was said, and what was said during a pause stays out for good.
    paused = any(file.harness and each.pause_at(file.modified) for each in terms.values())
    found = changes.between(*_sorted_out(tx, before), file.drafts, closed=paused)
    stored, notes = Stored(kept_out=found.kept_out), found.standing
    gone = [memory for held in found.gone if (memory := queries.find(tx.db, held.id or ""))]
    marked = Levels((draft.content, markers.level_of(draft.content)) for draft in found.new)
    classified = Levels((memory.content, memory.classification) for memory in gone)
    for memory in gone:
        _retire(tx, file, memory, marked.of(memory.content))
    for draft in found.new:
        if not terms[draft.folder].stores(tx.now):
            stored.kept_out += 1
            continue
        new = _drafted(tx, settings, file, draft)
        new = replace(new, classification=classified.of(draft.content))
        if not (twin := queries.twin(tx.db, new)):
            saving.record(tx, new)
            stored.added += 1
        notes.append(Held(draft.size, (twin or new).id))
    notes = [*_left(tx, before, notes), *notes]
    if sorted(map(repr, notes)) != sorted(map(repr, before)):
        tx.emit(Read(file=key, notes=tuple(notes)))
    return stored


def _retire(tx: Transaction, file: NoteFile, memory: Memory, marked: Classification) -> None:
    """Its line is gone, or stands there `marked` now. What the user has changed is not deleted."""
    level = markers.strictest(memory.classification, marked)
    raised = replace(memory, classification=level)
    if (memory.source, memory.reason) == (file.path, IMPORTED):
        saving.record(tx, constraints.revise(raised, tx.now, REMOVED, status="deleted"))
    elif level != memory.classification:
        saving.record(tx, constraints.revise(raised, tx.now, memory.reason))


def _left(tx: Transaction, before: Sequence[Held], now: Sequence[Held]) -> list[Held]:
    """What the user made of a note, or a later purge, must hold if its line comes back."""
    present = {None, *(each.id for each in now)}
    left = list(dict.fromkeys(replace(e, left=True) for e in before if e.id not in present))
    known, erased = _sorted_out(tx, left)
    removed = [each for each in left if each not in known and each not in erased]
    return [*known, *[*removed, *erased][-_LEFT_MAX:]]


def _sorted_out(tx: Transaction, notes: Sequence[Held]) -> tuple[dict[Held, set[str]], list[Held]]:
    """The wordings of the notes that can be known by them, and the notes that cannot."""
    altered = tombstones.among(tx.db, ALTERED_MEMORIES, (each.id for each in notes if each.id))
    known, erased = {}, []
    for held in notes:
        revisions = list(queries.select(tx.db, "WHERE id = ? ORDER BY revision", (held.id,)))
        if not revisions or held.id in altered:
            erased.append(held)
        elif revisions[-1].reason != REMOVED:
            known[held] = {" ".join(each.content.split()) for each in revisions}
    return known, erased


def _about(tx: Transaction, folder: Folder | None) -> Described:
    about = Described(session="")
    return callers.located(about, folder, projects.identify(tx.db, folder)[0]) if folder else about


def _drafted(tx: Transaction, settings: Settings, file: NoteFile, draft: Draft) -> Memory:
    if folder := file.folders.get(draft.folder or ""):
        register(tx, folder)
    where = callers.resolve(tx.db, settings, None, folder)
    tags = [tag for tag in where.stamped_tags if not tag.startswith("harness:")]
    written = min(file.modified, tx.now)
    new = Memory(
        id=saving.new_id(),
        revision=1,
        content=draft.content,
        created_at=written,
        updated_at=written,
        tags=(TAG,),
        auto_tags=(*tags, *[f"harness:{file.harness}"] * bool(file.harness)),
        source=file.path,
        reason=IMPORTED,
    )
    return replace(new, **saving.placement(tx, where, None, None))
