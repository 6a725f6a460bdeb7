"""Fitting a session's events into a store that has more than they expect, or less.

An import meets what is already here. A recovery lacks what was lost.
"""

from typing import Any

import apsw
from msgspec.structs import replace

from recalld.core.store.events import Event, Exchange
from recalld.features.projects import queries as projects
from recalld.features.sessions import description, purging, queries, tables
from recalld.features.sessions.erasable import ALTERED_ENTRIES
from recalld.features.sessions.events import (
    Appended,
    Compacted,
    Corrected,
    Described,
    Flushed,
    Moved,
    Placed,
)
from recalld.features.tombstones import tombstones


def was_here(db: apsw.Connection, session: str, brought: set[str]) -> bool:
    """Before the import that has `brought` these things."""
    return f"described {session}" not in brought and bool(queries.find(db, session))


def copy_note(session: str) -> str:
    """Among what an import has brought: that this session repeats a purged one's entries."""
    return f"copy {session}"


def _merge_described(db: apsw.Connection, event: Described, brought: set[str]) -> Described | None:
    """A session that was here keeps its own name and the choices made for it."""
    if was_here(db, event.session, brought):
        return None
    brought |= {event.session, f"described {event.session}"}
    if event.folder and (place := projects.erased_place(db, event.folder, event.root)):
        folders = {"cwd": place.root, "root": place.root, "main": place.main, "path": None}
        event = replace(event, **folders, folder=place.project, folder_name=place.name)
    if event.visiting and projects.erased_place(db, event.visiting.project, event.visiting.root):
        event = replace(event, visiting=None)
    visited = (v for v in event.visited if not projects.erased_place(db, v.project, v.root))
    event = description.with_home(
        replace(event, visited=tuple(visited)), projects.home(db, event.folder)
    )
    copied = copy_note(event.session) in brought
    if copied or (event.parent and purging.was_purged(db, event.parent)):
        # A fork or a copy takes these over from the purged session.
        return replace(event, name=None, branch=None, tags=(), extra_context=None)
    return event


def _merge_appended(db: apsw.Connection, event: Appended, brought: set[str]) -> Appended | None:
    session = queries.find(db, event.session)
    new = [
        placed
        for placed in event.entries
        if not (session and tables.position_by_key(db, session.num, placed.key))
    ]
    if new:
        brought.add(event.session)
    return replace(event, entries=new) if event.session in brought else None


def merge_change(db: apsw.Connection, event: Any, brought: set[str]) -> Event | None:
    """What precedes the session's first new entry has happened here already."""
    return event if event.session in brought else None


def _merge_corrected(db: apsw.Connection, event: Corrected, brought: set[str]) -> Corrected | None:
    """It may hold what a purge has taken out of the entries that were here."""
    if was_here(db, event.session, brought):
        return None if event.session not in brought or tombstones.any_text_purged(db) else event
    keys = (each.key for each in event.rewritten)
    altered = tombstones.among(db, ALTERED_ENTRIES, keys)
    return replace(event, rewritten=[each for each in event.rewritten if each.key not in altered])


def _merge_flushed(db: apsw.Connection, event: Flushed, brought: set[str]) -> Flushed | None:
    session = queries.require(db, event.session)
    position = tables.position_by_key(db, session.num, event.through) or 0
    again = position == session.flushed and event.session in brought
    return event if position > session.flushed or again else None


def _mend_appended(db: apsw.Connection, event: Appended) -> list[Event]:
    """An entry whose parent is lost follows the one before it."""
    session = queries.find(db, event.session)
    tree = session and queries.StoredTree(db, session)
    entries: dict[str, Placed] = {}
    last = tree.leaf() if tree else None

    def held(key: str | None) -> bool:
        return key is None or key in entries or bool(tree and tree.member(key))

    for placed in event.entries:
        stored = queries.is_stored(db, placed.key)
        if not held(placed.key) and (stored or placed.content):
            parent = placed.parent if held(placed.parent) else last
            content = None if stored else placed.content
            entries[placed.key], last = replace(placed, parent=parent, content=content), placed.key
    mended = replace(
        event,
        entries=list(entries.values()),
        aliases={id: key for id, key in event.aliases.items() if held(key)},
        lines={key: line for key, line in event.lines.items() if held(key)},
        leaf=event.leaf if held(event.leaf) else last,
    )
    return [mended] if session else [Described(session=event.session), mended]


def _mend_corrected(db: apsw.Connection, event: Corrected) -> list[Event]:
    inserted: dict[str, Placed] = {}

    def held(key: str | None) -> bool:
        return bool(key and (key in inserted or queries.holds(db, event.session, key)))

    for placed in event.inserted:
        stored = queries.is_stored(db, placed.key)
        if held(placed.parent) and not held(placed.key) and (stored or placed.content):
            inserted[placed.key] = replace(placed, content=None if stored else placed.content)
    mended = replace(
        event,
        inserted=list(inserted.values()),
        rewritten=[each for each in event.rewritten if held(each.key)],
        parents={key: to for key, to in event.parents.items() if held(key) and held(to)},
    )
    return [mended] if queries.find(db, event.session) else []


def _mend_moved(db: apsw.Connection, event: Moved) -> list[Event]:
    return [event] if queries.holds(db, event.session, event.leaf) else []


def _mend_flushed(db: apsw.Connection, event: Flushed) -> list[Event]:
    session = queries.require(db, event.session)
    if tables.position_by_key(db, session.num, event.through):
        return [event]
    if not session.size:
        return []
    return [replace(event, through=queries.at_position(db, session, session.size)[1])]


EXCHANGE = Exchange(
    merges={
        Described: _merge_described,
        Appended: _merge_appended,
        Corrected: _merge_corrected,
        Moved: merge_change,
        Compacted: merge_change,
        Flushed: _merge_flushed,
    },
    mends={
        Appended: _mend_appended,
        Corrected: _mend_corrected,
        Moved: _mend_moved,
        Flushed: _mend_flushed,
    },
)
