"""Telling a message that its harness has revised from the version that is stored."""

from collections.abc import Sequence

import apsw
from msgspec.structs import replace

from recalld.features.sessions import placement, queries
from recalld.features.sessions.events import Described
from recalld.features.sessions.placement import Arrival, Member


def told_apart(db: apsw.Connection, about: Described, arrivals: Sequence[Arrival]) -> list[Arrival]:
    """The first version has the message's identity. A later one gets its own, and follows that.

    So what retention or a purge has kept out stays out, however the message changes.
    """
    keys = [placement.key_of(about, each) if each.revisable else "" for each in arrivals]
    if not any(keys) or not (session := queries.find(db, about.session)):
        return list(arrivals)
    tree = queries.StoredTree(db, session)
    stored = tree.stored(keys)

    def is_later_version(arrival: Arrival, key: str) -> bool:
        named = tree.named(arrival.id)
        return named.key != key if isinstance(named, Member) else bool(tree.member(key))

    return [
        replace(each, identity=f"{each.identity}\0{each.id}", follows=each.identity)
        if key in stored and is_later_version(each, key)
        else each
        for each, key in zip(arrivals, keys, strict=True)
    ]
