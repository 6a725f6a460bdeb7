"""The kinds of id under which an erasure holds sessions and entries.

`ENTRIES` are keys, and go from every session. The `ALTERED_*` stay, but lose the purged text or
some of their entries. Of the `SESSIONS`, the spared ones stay as empty shells, since an agent is
using them or the user made a choice for them.
"""

from collections.abc import Iterable
from typing import TypeVar

import apsw

from recalld.core.log import unknown
from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event

E = TypeVar("E", bound=Event)

SESSIONS = "sessions"
ENTRIES = "entries"
ALTERED_SESSIONS = "altered_sessions"
ALTERED_ENTRIES = "altered_entries"


def touches_session(erasure: Erasure, session: str) -> bool:
    return session in erasure[SESSIONS] or session in erasure[ALTERED_SESSIONS]


def session_numbers(db: apsw.Connection, erasure: Erasure) -> list[tuple[int]]:
    """Of the stored sessions that go, as bindings for `executemany`."""
    query = "SELECT num FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
    return [(num,) for (num,) in db.execute(query, (sql.as_json(erasure[SESSIONS]),))]


def touches_entries(erasure: Erasure, keys: Iterable[str]) -> bool:
    return any(key in erasure[ENTRIES] or key in erasure[ALTERED_ENTRIES] for key in keys)


def kept_for_shell(erasure: Erasure, session: str, event: E) -> E | None:
    """What is left of an event that a session needs even as an empty shell."""
    if session not in erasure[SESSIONS]:
        return event
    # A field from a newer version might say something of the session's content.
    return unknown.with_fields(event, {}) if session in erasure.spared[SESSIONS] else None
