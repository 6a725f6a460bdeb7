"""Purges of what teammates have shared."""

from collections.abc import Sequence

import apsw

from recalld.core.store.erasure import Erasure
from recalld.features.memory import queries as memories
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import ALTERED_SESSIONS, ENTRIES, SESSIONS
from recalld.features.teams import queries
from recalld.features.teams.pages import ItemKind
from recalld.features.teams.queries import Announced
from recalld.features.tombstones.targets import target_of


def survey(db: apsw.Connection, erasure: Erasure) -> None:
    target = target_of(erasure)
    for offer in queries.offers(db, "1"):
        memory = offer.memory
        if erasure.text and erasure.text.scrub(memory) != memory:
            erasure[ALTERED_MEMORIES].add(memory.id)
        early = target.before and memory.updated_at < target.before
        if early or memory.project in target.projects:
            erasure[MEMORIES].add(memory.id)
    touched: dict[ItemKind, set[str]] = {
        "memory": erasure[MEMORIES] | erasure[ALTERED_MEMORIES],
        "session": erasure[SESSIONS] | erasure[ALTERED_SESSIONS],
    }
    for team in queries.teams(db, left_too=True):
        own = (team.own(kind, id) for kind, ids in touched.items() for id in ids)
        if any(queries.latest_body(db, item) for item in own):
            until = "they have synced. `recall sync status` shows who has yet to confirm"
            erasure.unreachable.insert(
                0,
                f"{team.place} and your teammates keep what you shared until"
                f" {until if team.active else 'you join that team again'}.",
            )


def of(db: apsw.Connection, doomed: Sequence[Announced]) -> Erasure:
    """What their authors' tombstones take from this store."""
    erasure = Erasure()
    for body in doomed:
        id = body.id_here
        if body.item.kind == "memory":
            if memories.find(db, id) or queries.offers(db, "memory = ?", id):
                erasure[MEMORIES].add(id)
        elif session := sessions.find(db, id):
            erasure[SESSIONS].add(id)
            positions = range(1, session.size + 1)
            erasure[ENTRIES].update(sessions.at_position(db, session, at)[1] for at in positions)
    return erasure
