"""Tombstones in an export, so that the store which imports it keeps out the same things."""

from collections.abc import Iterator

import apsw
from msgspec.structs import replace

from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Exchange
from recalld.features.memory import merging
from recalld.features.memory import queries as memories
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.memory.tables import TYPED_RULES
from recalld.features.retention import exclusions
from recalld.features.sessions import queries as sessions
from recalld.features.sessions import session_merging
from recalld.features.sessions.erasable import ALTERED_SESSIONS, ENTRIES, SESSIONS
from recalld.features.tombstones import tombstones
from recalld.features.tombstones.tombstones import Imported

_IDS_PER_EVENT = 10_000


def kept_out(db: apsw.Connection) -> Erasure:
    """What an import must leave out. A purged session that goes on here may gain new entries."""
    erasure = tombstones.so_far(db)
    erasure[ENTRIES] = exclusions.all_withheld(db)
    going_on = {id for id in erasure[SESSIONS] if sessions.find(db, id)}
    erasure[SESSIONS] -= going_on
    erasure[ALTERED_SESSIONS] |= going_on
    return erasure


def _export(db: apsw.Connection) -> Iterator[Imported]:
    for kind, found in tombstones.so_far(db).ids.items():
        ids = sorted(found)
        for start in range(0, len(ids), _IDS_PER_EVENT):
            yield Imported(kind=kind, ids=ids[start : start + _IDS_PER_EVENT])


def _merge(db: apsw.Connection, event: Imported, brought: set[str]) -> Imported | None:
    """An import erases nothing, so what is stored here gets no tombstone."""

    def is_stored(id: str) -> bool:
        if event.kind == SESSIONS:
            return session_merging.was_here(db, id, brought)
        if event.kind == ENTRIES:
            return sessions.is_stored(db, id)
        if event.kind in (ALTERED_MEMORIES, TYPED_RULES):
            return merging.was_here(db, id, brought)
        return event.kind == MEMORIES and bool(memories.find(db, id))

    known = tombstones.among(db, event.kind, event.ids)
    new = [id for id in event.ids if id not in known and not is_stored(id)]
    return replace(event, ids=new) if new else None


EXCHANGE = Exchange(merges={Imported: _merge}, exports={Imported: _export})
