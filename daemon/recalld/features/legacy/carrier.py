"""Bringing items into the store, so that doing it again undoes nothing that happened here."""

from collections.abc import Sequence, Set
from typing import Any, Literal

import apsw
from msgspec.structs import asdict, replace

from recalld.core.config import Settings
from recalld.core.privacy import markers
from recalld.core.store import sql
from recalld.core.store.writer import Transaction
from recalld.features.callers import callers
from recalld.features.legacy.items import LegacyMemory
from recalld.features.memory import constraints, queries, saving
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import register
from recalld.features.retention import retention_terms
from recalld.features.sessions import purging
from recalld.features.sessions import queries as sessions
from recalld.features.tombstones import tombstones
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import ARCHIVE_TAG, Memory

Fate = Literal["new", "updated", "known"]

# The reason of each revision made here. After any other, the memory is the user's own.
MIGRATED = "migrated"


class Carrier:
    """For some `items` on one snapshot. `ids` are those of the whole run."""

    def __init__(
        self, db: apsw.Connection, items: Sequence[LegacyMemory], ids: Set[str | None]
    ) -> None:
        self._db = db
        own = [item.id for item in items if item.id]
        self._purged = tombstones.among(db, MEMORIES, own)
        self._altered = tombstones.among(db, ALTERED_MEMORIES, own)
        prints = [constraints.fingerprint(item.draft.content) for item in items]
        clause = "WHERE fingerprint IN (SELECT value FROM json_each(?))"
        alike = queries.select(db, clause, (sql.as_json(prints),))
        self._said = [each for each in alike if each.id not in ids]

    def fate(self, item: LegacyMemory) -> Fate:
        if stored := item.id and queries.find(self._db, item.id):
            untouched = (stored.reason or "").startswith(MIGRATED) and stored.kind == item.kind
            untouched = untouched and stored.id not in self._altered
            return "updated" if untouched and _changes(item, stored) else "known"
        purged = item.session and purging.was_purged(self._db, item.session)
        said = any(each.scope == item.scope == "global" for each in self._alike(item))
        return "known" if purged or said or item.id in self._purged else "new"

    def carry(
        self, tx: Transaction, settings: Settings, item: LegacyMemory, folder: Folder | None
    ) -> tuple[Fate, str | None]:
        """Also what was lost on the way. It refuses before it has changed any memory."""
        fate = self.fate(item)
        if fate == "updated":
            stored = queries.require(tx.db, item.id or "")
            at = item.updated_at or tx.now
            following = constraints.revise(stored, at, _reason(item), **_changes(item, stored))
            saving.save(tx, constraints.never_lower(stored, following))
        if fate != "new":
            return fate, None
        new = _drafted(tx, settings, item, folder)
        if item.status != "active":
            saving.record(tx, new)
            at = item.updated_at or tx.now
            saving.record(tx, constraints.revise(new, at, _reason(item), **_changes(item, new)))
        elif twin := queries.twin(tx.db, new):
            saving.reuse(tx, twin, replace(new, reason=twin.reason))
            return "known", None
        elif any(constraints.shares_place(each, new) for each in self._alike(item)):
            return "known", None
        else:
            return "new", _save(tx, new)
        return "new", None

    def _alike(self, item: LegacyMemory) -> list[Memory]:
        """What says or once said the same, and was saved in another way."""
        text = constraints.normal_form(item.draft.content)
        return [
            each
            for each in self._said
            if item.kind in (each.kind, "rule" if _was_rule(each) else None)
            and constraints.normal_form(each.content) == text
        ]


def _was_rule(memory: Memory) -> bool:
    return ARCHIVE_TAG in memory.tags


def _save(tx: Transaction, new: Memory) -> str | None:
    try:
        displaced = saving.save(tx, new)
    except Refusal as refusal:
        if refusal.kind != "rules_full":
            raise
        saving.record(tx, replace(new, kind="fact", tags=(ARCHIVE_TAG,)))
        displaced = [new]
    ids = ", ".join(each.id for each in displaced)
    return f"The rules are full, so these are now facts: {ids}." if ids else None


def _drafted(
    tx: Transaction, settings: Settings, item: LegacyMemory, folder: Folder | None
) -> Memory:
    if item.session:
        about = sessions.require(tx.db, item.session).about
        retention_terms.terms(tx.db, settings, about).check_saving(tx.now)
    if folder:
        register(tx, folder)
    where = callers.resolve(tx.db, settings, item.session, folder)
    created = item.created_at or tx.now
    return Memory(
        id=item.id or saving.new_id(),
        revision=1,
        kind=item.kind,
        created_at=created,
        updated_at=(item.status == "active" and item.updated_at) or created,
        auto_tags=where.stamped_tags,
        reason=MIGRATED,
        **_written(item),
        **saving.placement(tx, where, item.scope, item.entry, dated=True),
    )


def _written(item: LegacyMemory) -> dict[str, Any]:
    draft = item.draft
    content = constraints.checked_content(draft.content, item.kind)
    return {**asdict(draft), "content": content, "tags": tuple(dict.fromkeys(draft.tags))}


def _changes(item: LegacyMemory, stored: Memory) -> dict[str, Any]:
    wanted = {**_written(item), "status": item.status, "superseded_by": item.superseded_by}
    changed = {name: value for name, value in wanted.items() if getattr(stored, name) != value}
    if markers.strictest(stored.classification, item.draft.classification) == stored.classification:
        changed.pop("classification", None)
    # The same line may be found under another path.
    return {} if changed.keys() == {"source"} else changed


def _reason(item: LegacyMemory) -> str:
    return f"{MIGRATED}: {item.reason}" if item.reason else MIGRATED
