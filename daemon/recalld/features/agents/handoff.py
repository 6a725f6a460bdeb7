"""Finding the work that a session left unfinished in a worktree."""

import apsw

from recalld.features.agents import queries
from recalld.features.briefs import briefs
from recalld.features.briefs.brief import Material
from recalld.features.recall import queries as recall
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld.features.sessions.session_holds import Holds


def unfinished(
    db: apsw.Connection, holds: Holds, root: str, asker: str | None
) -> tuple[Session, Material] | None:
    """One of the worktree's last sessions, if it ended mid-task and nobody took it up."""
    others = [session for session in holds.held(db) if session != asker]
    taken = {
        item.brief
        for session in (others if asker else ())
        if sessions.require(db, session).size
        for _, event in recall.injections(db, session)
        for item in event.items
    }
    for last in queries.last_in_worktree(db, root, [*others, asker or ""]):
        if last.about.excluded or last.flushed < last.size or last.about.session in taken:
            continue
        if (material := briefs.material(db, last, last.policy)).unfinished:
            return last, material
    return None
