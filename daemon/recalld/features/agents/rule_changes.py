"""Telling a session which rules and pins have changed since it was given them."""

from collections.abc import Mapping

import apsw

from recalld.features.agents import wording
from recalld.features.agents.draft import Draft
from recalld.features.memory import queries as memories
from recalld.features.recall.events import Given
from recalld_protocol.memory import Memory


def since(
    db: apsw.Connection, draft: Draft, known: Mapping[str, Given], in_force: list[Memory]
) -> tuple[list[Memory], list[Memory]]:
    """What is new to the session, and what it was given that no longer holds."""
    now = {each.id: each for each in in_force}
    changed = {id for id in known if id not in now or now[id].revision != known[id].revision}
    then = {id: memories.find(db, id, known[id].revision) for id in sorted(changed)}
    # A change of priority or tags is nothing that a model needs to hear.
    same = {id for id, old in then.items() if old and id in now and old.content == now[id].content}
    new = [each for id, each in now.items() if id not in known or id in changed - same]
    told = {id for id in changed - same if known[id].state == "given"}
    gone = draft.audience.screened([old for id, old in then.items() if old and id in told])
    return new, gone


def add(draft: Draft, new: list[Memory], gone: list[Memory]) -> None:
    if new or gone:
        standing = wording.changed_standing(draft.room, new, gone)
        draft.add("rules", standing.text(), standing.items)
