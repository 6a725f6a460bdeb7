"""Taking in another store's revisions of a memory.

The later change stands, with two exceptions. A classification that was set here is never lowered,
and a memory that lost text to a purge takes no text from a copy that was not purged too.
"""

import apsw
from msgspec import UNSET
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.store.events import Event, Exchange, Misfit
from recalld.features.memory import constraints, queries
from recalld.features.memory.events import ALTERED_MEMORIES, Added, Revised, Saved
from recalld.features.projects import queries as projects
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import SESSIONS
from recalld.features.tombstones import tombstones
from recalld_protocol.memory import Memory

# All that a purge of a text may have changed, with the scope that the place goes with.
_TEXTS = ("content", "tags", "auto_tags", "key", "source", "reason", "project", "folder", "scope")
_PLACE_TAGS = ("cwd:", "basedir:", "project:")


def was_here(db: apsw.Connection, id: str, brought: set[str]) -> bool:
    """Before the import that has `brought` these things."""
    return f"added {id}" not in brought and bool(queries.find(db, id))


def _merge(db: apsw.Connection, event: Saved, brought: set[str]) -> Event | None:
    theirs = _placed_here(db, replace(event.memory, notices=UNSET))
    constraints.checked_content(theirs.content, theirs.kind)
    history = list(queries.select(db, "WHERE id = ? ORDER BY revision", (theirs.id,)))
    if not history:
        _check_source(db, theirs)
        brought |= {theirs.id, f"added {theirs.id}"}
        return replace(event, memory=theirs)
    ours = history[-1]
    purges = queries.purges_of(db, ours.id, ours.revision)
    same = [each for each in history if _same_change(each, theirs)]
    if same or (theirs.updated_at < ours.updated_at and ours.id not in brought):
        return _from_the_past(db, event, history, same, purges)
    following = replace(theirs, revision=max(theirs.revision, ours.revision + 1))
    if was_here(db, ours.id, brought):
        following = constraints.never_lower(ours, following)
    brought.add(ours.id)
    if not _may_bring_purged_text(db, event, history):
        return Revised(memory=following, purges=event.purges)
    following = replace(following, **{name: getattr(ours, name) for name in _TEXTS})
    if following.kind == "rule" != ours.kind:
        following = replace(following, kind=ours.kind)
    kept = Revised(memory=following, purges=purges)
    if _texts(theirs) == _texts(ours):
        return kept
    raise Misfit(f"{ours.id} lost text to a purge here, so it keeps its own text and tags", kept)


def _from_the_past(
    db: apsw.Connection,
    event: Saved,
    history: list[Memory],
    same: list[Memory],
    purges: tuple[str, ...],
) -> Revised | None:
    """A revision that does not stand may still raise the classification, or vouch for a purge."""
    theirs, ours = event.memory, history[-1]
    level = markers.level_of(theirs.content, theirs.classification)
    # A level that the memory has had here since then was lowered on purpose.
    since = (each for each in history if each.updated_at >= theirs.updated_at)
    had = markers.strictest(
        *(markers.level_of(m.content, m.classification) for m in (ours, *since))
    )
    raised = ours if markers.strictest(had, level) == had else replace(ours, classification=level)
    # Both stores purged the same text, each on its own.
    both = {*purges, *event.purges} if purges and _texts(theirs) == _texts(ours) else {*purges}
    following = replace(raised, revision=ours.revision + 1)
    changed = raised != ours or len(both) > len(purges)
    revised = Revised(memory=following, purges=tuple(sorted(both))) if changed else None
    if not same:
        raise Misfit(f"{ours.id} was changed here later, and keeps its text", revised)
    differs = all(
        constraints.normal_form(m.content) != constraints.normal_form(theirs.content) for m in same
    )
    if differs and not _may_bring_purged_text(db, event, history):
        raise Misfit(f"{ours.id} has another text here, and keeps it", revised)
    return revised


def _same_change(ours: Memory, theirs: Memory) -> bool:
    """A revision's number only grows as it travels, and stores can exchange it many times."""
    return ours.updated_at == theirs.updated_at and (
        ours.revision >= theirs.revision or replace(theirs, revision=ours.revision) == ours
    )


def _may_bring_purged_text(db: apsw.Connection, event: Saved, history: list[Memory]) -> bool:
    id = event.memory.id
    purges = {each for old in history for each in queries.purges_of(db, id, old.revision)}
    if purges:
        return not purges <= set(event.purges)
    # Format 1 began without the ids of purges.
    return bool(tombstones.among(db, ALTERED_MEMORIES, [id]))


def _placed_here(db: apsw.Connection, memory: Memory) -> Memory:
    """Without the name that a purge took from its project."""
    own = memory.folder or memory.project
    if not own or not (place := projects.erased_place(db, own)):
        return memory
    tags = tuple(tag for tag in memory.auto_tags if not tag.startswith(_PLACE_TAGS))
    field = "folder" if memory.folder else "project"
    return replace(memory, auto_tags=tags, **{field: place.project})


def _check_source(db: apsw.Connection, memory: Memory) -> None:
    session = memory.session
    if session and tombstones.among(db, SESSIONS, [session]) and not sessions.find(db, session):
        raise Misfit(f"{memory.id} was saved from a session that was purged here, and stays out")


def _texts(memory: Memory) -> list[object]:
    return [getattr(memory, name) for name in _TEXTS if name != "reason"]


EXCHANGE = Exchange(merges={Added: _merge, Revised: _merge})
