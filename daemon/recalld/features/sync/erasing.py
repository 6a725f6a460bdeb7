"""Purges that come from other machines, and those that have yet to reach them.

A purged text does not travel, so it cannot be searched for here. What held it is blanked instead:
it keeps its identity and its place, loses all of its text, and is filled again by the next
generation.
"""

from collections.abc import Iterable, Sequence

import apsw

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure, Needle
from recalld.features.memory import queries as memories
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.projects import queries as projects
from recalld.features.projects.events import purge_marks
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import ALTERED_ENTRIES, ALTERED_SESSIONS, ENTRIES, SESSIONS
from recalld.features.sync import queries
from recalld.features.sync.events import CAUSES
from recalld.features.sync.pages import MEMORY, SESSION, Tombstone
from recalld.features.tombstones.targets import Target

_PLACES = "altered_places"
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
    unplaced = {id for cause in causes for id in cause.altered_places}
    # A project whose folder is on this machine keeps its id.
    unplaced -= {purge_marks(each.project)[1] for each in projects.places(db) if each.is_here}
    erasure.target = Target(blanked=frozenset(altered), unplaced=frozenset(unplaced))
    return erasure


def survey(db: apsw.Connection, erasure: Erasure) -> None:
    if space := queries.joined(db):
        if erasure.text:
            _find_places(db, erasure, erasure.text)
        erasure.unreachable.insert(
            0,
            f"{space.place} and your other machines keep their copies until they have synced."
            " `recall sync status` shows which have yet to confirm.",
        )


def _find_places(db: apsw.Connection, erasure: Erasure, text: Needle) -> None:
    """Each body describes its projects, so all that was sent of such a project is altered."""
    named = set()
    for place in projects.places(db):
        if any(map(text.within, (place.project, place.name, place.main))):
            named |= {place.project, *projects.merged_with(db, place.project)}
            erasure[_PLACES].update(purge_marks(place.project)[: 1 + text.within(place.project)])

    def is_named(place: object, ids: Iterable[str | None]) -> bool:
        return text.scrub(place) != place or not named.isdisjoint(ids)

    for each in list(memories.select(db, "")):
        ids = (each.project, each.folder)
        if is_named((ids, each.auto_tags), ids) and queries.is_shared(db, MEMORY, each.id):
            erasure[ALTERED_MEMORIES].add(each.id)
            erasure[_PLACES].add(each.id)
    for about in [each.about for each in sessions.select(db, "")]:
        visited = (about.folder, *(visit.project for visit in about.visited))
        if is_named(about.place(), visited) and queries.is_shared(db, SESSION, about.session):
            erasure[ALTERED_SESSIONS].add(about.session)
            erasure[_PLACES].add(about.session)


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
