"""Purges that come from other machines, and those that have yet to reach them.

A purged text does not travel, so it cannot be searched for here. What held it is blanked instead:
it keeps its identity and its place, loses all of its text, and is filled again by the next
generation.
"""

from collections.abc import Sequence

import apsw

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import ALTERED_ENTRIES, ALTERED_SESSIONS, ENTRIES, SESSIONS
from recalld.features.sync import queries
from recalld.features.sync.events import CAUSES
from recalld.features.sync.pages import Tombstone
from recalld.features.tombstones.targets import Target

_KINDS = (MEMORIES, SESSIONS, ENTRIES, ALTERED_MEMORIES, ALTERED_SESSIONS, ALTERED_ENTRIES)


def of(db: apsw.Connection, causes: Sequence[Tombstone]) -> Erasure:
    """What they take from this store, before the features add what they made of it."""
    erasure = Erasure()
    for cause in causes:
        erasure[CAUSES].add(cause.id)
        for kind in _KINDS:
            erasure[kind].update(getattr(cause, kind))
    erasure[SESSIONS] |= _subagents(db, erasure[SESSIONS])
    erasure[ENTRIES] |= _entries_only_in(db, erasure[SESSIONS])
    altered = erasure[ALTERED_MEMORIES] | erasure[ALTERED_SESSIONS] | erasure[ALTERED_ENTRIES]
    erasure.target = Target(blanked=frozenset(altered))
    return erasure


def survey(db: apsw.Connection, erasure: Erasure) -> None:
    if space := queries.joined(db):
        erasure.unreachable.insert(
            0,
            f"{space.place} and your other machines keep their copies until they have synced."
            " `recall sync status` shows which have yet to confirm.",
        )


def _subagents(db: apsw.Connection, parents: set[str]) -> set[str]:
    query = """
        WITH RECURSIVE named AS (
            SELECT value AS id FROM json_each(?)
            UNION SELECT s.id FROM sessions s JOIN named ON s.spawner = named.id
        )
        SELECT id FROM named
    """
    return {id for (id,) in db.execute(query, (sql.as_json(parents),))}


def _entries_only_in(db: apsw.Connection, gone: set[str]) -> set[str]:
    """The purger may not have had them all. But a fork's may be those of a parent that is late."""

    def is_orphan(session: sessions.Session) -> bool:
        parent = None if session.about.subagent else session.about.parent
        return bool(parent and parent not in gone and not sessions.find(db, parent))

    found = filter(None, (sessions.find(db, id) for id in gone))
    query = """
        SELECT lower(hex(e.key)) FROM json_each(?1) j CROSS JOIN members m ON m.session = j.value
        JOIN entries e ON e.num = m.entry WHERE NOT EXISTS (
            SELECT 1 FROM members other WHERE other.entry = m.entry
                AND other.session NOT IN (SELECT value FROM json_each(?1))
        )
    """
    numbers = sql.as_json(each.num for each in found if not is_orphan(each))
    return {key for (key,) in db.execute(query, (numbers,))}
