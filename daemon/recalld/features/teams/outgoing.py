"""What goes to a team of a memory or a session. The preview shows the same."""

from collections.abc import Iterator

import apsw

from recalld.core.privacy import markers
from recalld.core.store import sql
from recalld.features.episodes import cutting
from recalld.features.episodes import tables as episodes
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld.features.teams import queries
from recalld.features.teams.pages import Exchange, SharedMemory
from recalld.features.teams.queries import Team
from recalld_protocol.common import Classification
from recalld_protocol.memory import Memory

_SPANS = "SELECT first, last FROM episode_spans WHERE session = ? ORDER BY first"
_FIRST_HOLDER = "SELECT min(session) FROM members WHERE entry = ?"


def obstacle(db: apsw.Connection, team: Team, memory: Memory) -> str | None:
    """Why it may not be in the team's space."""
    source = sessions.find(db, memory.session) if memory.session else None
    texts = (memory.content, *memory.tags)
    if "local-only" in (markers.level_of(text, memory.classification) for text in texts):
        return "is local-only, or has a part that is"
    if source and source.about.excluded and memory.kind != "rule":
        return "was saved from a session that is excluded"
    if memory.project and queries.project_ids(db, team).isdisjoint((memory.project, memory.folder)):
        return "belongs to another project"
    return None


def of_memory(memory: Memory, floor: Classification) -> SharedMemory:
    """`floor` is the level of all text in this store, which the teammates' stores must keep."""
    return SharedMemory(
        content=memory.content,
        kind=memory.kind,
        status=memory.status,
        classification=markers.strictest(memory.classification, floor),
        tags=list(memory.tags),
        created_at=memory.created_at,
        updated_at=memory.updated_at,
    )


def exchanges(
    db: apsw.Connection, team: Team, session: Session, floor: Classification
) -> Iterator[Exchange]:
    """Those that came to a conclusion. A session that also worked in another project has none."""
    about = session.about
    visited = {visit.project for visit in (*about.visited, about.visiting) if visit}
    if floor == "local-only" or visited - {about.folder} - queries.project_ids(db, team):
        return
    for first, last in list(db.execute(_SPANS, (session.num,))):
        steps = list(episodes.steps(db, session, first, last))
        times = {step.position: step.at for step in steps}
        for result in (turn.result for turn in cutting.turns(steps, about)):
            entry, key, _ = sessions.at_position(db, session, result.cited)
            # What a fork took over is its parent's to share, or to keep back.
            is_own = db.execute(_FIRST_HOLDER, (entry,)).get == session.num
            if result.request and result.statements and is_own:
                texts = (result.request, " ".join(result.statements))
                request, conclusion = (markers.marked(text, floor) for text in texts)
                yield Exchange(key, sql.moment(times[result.cited]), request, conclusion)
