"""The part of a store that an export is narrowed to.

It may go to someone else, so it is made of named kinds of event and no others: nothing of another
project, and no text that a memory has lost or that was deleted.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

import apsw

from recalld.core.log import unknown
from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event
from recalld.features.compaction.events import Summarised
from recalld.features.memory import queries as memories
from recalld.features.memory.events import Added, Saved
from recalld.features.projects import queries as projects
from recalld.features.projects.events import Merged, Seen
from recalld.features.retention.events import Released, Withheld
from recalld.features.sessions import events as session
from recalld.features.sessions.erasable import ENTRIES, SESSIONS
from recalld_protocol.archive import ExportKind
from recalld_protocol.memory import Memory

_OF_A_SESSION = (
    session.Described,
    session.Appended,
    session.Corrected,
    session.Moved,
    session.Compacted,
    session.Flushed,
    Withheld,
    Released,
    Summarised,
)
_OTHER_ENTRIES = """
SELECT lower(hex(key)) FROM entries WHERE num NOT IN (
    SELECT m.entry FROM sessions s JOIN members m ON m.session = s.num
    WHERE s.id IN (SELECT value FROM json_each(?))
)
"""


@dataclass(frozen=True)
class Selection:
    """What is empty or None leaves nothing out. `projects` are the ids of one project."""

    projects: Collection[str] = ()
    kinds: Collection[ExportKind] = ()
    after: datetime | None = None

    @property
    def is_all(self) -> bool:
        return not (self.projects or self.kinds or self.after)

    def has_memory(self, memory: Memory) -> bool:
        owners = () if memory.scope == "global" else (memory.project, memory.folder)
        return memory.status != "deleted" and self._has(memory.kind, owners, memory.updated_at)

    def has_session(self, project: str | None, folder: str | None, updated_at: int) -> bool:
        return self._has("session", (project, folder), sql.moment(updated_at))

    def _has(self, kind: ExportKind, owners: Iterable[str | None], at: datetime) -> bool:
        return (
            (not self.kinds or kind in self.kinds)
            and (not self.projects or any(owner in self.projects for owner in owners))
            and (not self.after or at >= self.after)
        )


@dataclass(frozen=True)
class Part:
    """What a selection comes to in one store. `rest` has the other sessions and their entries."""

    selection: Selection
    memories: int
    sessions: set[str]
    projects: set[str]
    rest: Erasure

    def events(self, logged: Iterable[Event]) -> Iterator[Event]:
        latest: dict[str, Saved] = {}
        for event in logged:
            if isinstance(event, Saved):
                latest[event.memory.id] = event
            elif isinstance(event, Seen | Merged):
                into = event.into if isinstance(event, Merged) else None
                if {event.project, into or event.project} <= self.projects:
                    yield event
            # As in a purge, a fork inherits the entries that a session left out had brought.
            elif isinstance(event, _OF_A_SESSION):
                left = event.erased(self.rest)
                if left and left.session in self.sessions:
                    yield left
        for saved in latest.values():
            if self.selection.has_memory(saved.memory):
                added = Added(memory=saved.memory, purges=saved.purges)
                yield unknown.with_fields(added, unknown.fields_of(saved))


def part_of(db: apsw.Connection, selection: Selection) -> Part:
    chosen = list(filter(selection.has_memory, memories.select(db, "WHERE current")))
    owners = {id for each in chosen if each.scope != "global" for id in (each.project, each.folder)}
    sessions, rest = set(), Erasure()
    query = "SELECT id, project, folder, updated_at, size FROM sessions"
    for id, project, folder, updated_at, size in db.execute(query):
        if size and selection.has_session(project, folder, updated_at):
            sessions.add(id)
            owners |= {project, folder}
        else:
            rest[SESSIONS].add(id)
    rest[ENTRIES] = {key for (key,) in db.execute(_OTHER_ENTRIES, (sql.as_json(sessions),))}
    known = {id for owner in owners if owner for id in (owner, *projects.merged_ids(db, owner))}
    return Part(selection, len(chosen), sessions, known, rest)
