"""Stamping this store's changes to memories, sending them, and merging other machines'."""

import apsw
import msgspec
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.store.writer import Transaction
from recalld.features.memory import constraints, saving
from recalld.features.memory import queries as memories
from recalld.features.memory.events import MEMORIES, Added, Revised
from recalld.features.sessions import queries as sessions
from recalld.features.sync import linking, queries, stamps
from recalld.features.sync.events import Stamped
from recalld.features.sync.items import MemoryItem
from recalld.features.sync.linking import Sender
from recalld.features.sync.pages import MEMORY
from recalld.features.sync.stamps import Mark, Stamps
from recalld.features.tombstones import tombstones
from recalld_protocol.memory import Memory

LOST = "lost to a text written at the same time on another machine"
DOUBLED = "another machine saved the same text or key later"


def stamp(tx: Transaction, id: str, origin: str) -> None:
    """Give stamps to the revisions that were made here since the last ones."""
    if not (edits := queries.edits(tx.db, id)):
        return
    revision, found = queries.stamps(tx.db, id)
    old = memories.find(tx.db, id, revision) if revision else None
    for revision, at in edits:
        new = memories.require(tx.db, id, revision)
        found, old = stamps.after_edit(found, old, new, at, origin), new
    tx.emit(Stamped(id=id, revision=edits[-1][0], stamps=found, due=True))


def outgoing(db: apsw.Connection, id: str, sender: Sender) -> MemoryItem | None:
    revision, found = queries.stamps(db, id)
    if not revision or not (memory := memories.find(db, id, revision)):
        return None
    if any(_stays_here(db, each, sender) for each in (memory, memories.require(db, id))):
        return MemoryItem(stamps=found.level_only()) if queries.is_shared(db, MEMORY, id) else None
    return MemoryItem(
        stamps=found,
        memory=memory,
        purges=memories.purges_of(db, id, revision),
        projects=linking.described(
            db, (memory.project, memory.folder), sender.settings.machine_name
        ),
    )


def _stays_here(db: apsw.Connection, memory: Memory, sender: Sender) -> bool:
    level = markers.level_of(msgspec.json.encode(memory).decode(), memory.classification)
    source = sessions.find(db, memory.session) if memory.session else None
    return (
        sender.muted
        or level == "local-only"
        or bool(source and source.about.excluded and memory.kind != "rule")
        or linking.any_left_out(db, (memory.project, memory.folder), sender.settings)
    )


def apply(tx: Transaction, id: str, item: MemoryItem, origin: str) -> None:
    if tombstones.among(tx.db, MEMORIES, [id]):
        return
    stamp(tx, id, origin)
    ours, (_, own) = memories.find(tx.db, id), queries.stamps(tx.db, id)
    theirs = item.memory and _placed_here(tx, replace(item.memory, id=id), item)
    merged = stamps.merged(own, item.stamps)
    if held_back := _would_release_unseen_text(own, item.stamps, merged):
        merged = stamps.classified(merged, own.level, Mark(merged.clock + 1, origin))
    loser = None
    if ours:
        loser = _revise(tx, ours, own, theirs, item, merged)
    elif theirs:
        first = replace(theirs, revision=1, classification=merged.level)
        tx.emit(Added(memory=first, purges=item.purges))
    now = memories.find(tx.db, id)
    if now != ours or merged != own:
        revision = now.revision if now else 0
        # What was changed here while it was local-only has yet to go.
        due = held_back or own.level == "local-only" != merged.level
        tx.emit(Stamped(id=id, revision=revision, stamps=merged, due=due, loser=loser))
    if now and now != ours and now.status == "active":
        _retire_double(tx, now, origin)


def _placed_here(tx: Transaction, memory: Memory, item: MemoryItem) -> Memory:
    constraints.checked_content(memory.content, memory.kind)
    ids = linking.linked(tx, item.projects)
    project, folder = (each and ids.get(each, each) for each in (memory.project, memory.folder))
    return replace(memory, project=project, folder=None if folder == project else folder)


def _would_release_unseen_text(own: Stamps, theirs: Stamps, merged: Stamps) -> bool:
    """Whoever lowered the level never saw this text, because it was local-only."""
    unseen = merged.of("text") == own.of("text") and not own.of("text").is_in(theirs.texts_seen)
    return unseen and own.level == "local-only" != merged.level


def _revise(
    tx: Transaction,
    ours: Memory,
    own: Stamps,
    theirs: Memory | None,
    item: MemoryItem,
    merged: Stamps,
) -> int | None:
    """Returns the revision of a text that lost."""
    new, loser = replace(ours, classification=merged.level), None
    purges = tuple(sorted({*item.purges, *memories.purges_of(tx.db, ours.id, ours.revision)}))
    if theirs:
        won = stamps.won_by(item.stamps, own)
        new = replace(new, **stamps.fields(theirs, *won))
        at = max(ours.updated_at, theirs.updated_at)
        if new != ours:
            new = replace(new, updated_at=at, reason=theirs.reason)
        if theirs.content != ours.content and stamps.texts_are_concurrent(own, item.stamps):
            loser = ours.revision
            if "text" not in won:
                lost = constraints.revise(new, at, LOST, **stamps.fields(theirs, "text"))
                tx.emit(Revised(memory=lost, purges=purges))
                loser, new = lost.revision, replace(new, revision=lost.revision, updated_at=at)
    if new != ours:
        tx.emit(Revised(memory=replace(new, revision=new.revision + 1), purges=purges))
    return loser


def _retire_double(tx: Transaction, memory: Memory, origin: str) -> None:
    """Every machine chooses the same one. It counts as a change made here."""
    other = memories.key_holder(tx.db, memory)
    if not other and (twin := memories.twin(tx.db, memory)):
        alike = all(getattr(twin, f) == getattr(memory, f) for f in ("key", "tags", "priority"))
        other = twin if alike and twin.classification == memory.classification else None
    if not other:
        return
    stamp(tx, other.id, origin)
    older, newer = sorted(
        (memory, other), key=lambda each: (queries.stamps(tx.db, each.id)[1].born, each.id)
    )
    at = max(older.updated_at, newer.updated_at)
    saving.record(
        tx, constraints.revise(older, at, DOUBLED, status="superseded", superseded_by=newer.id)
    )
