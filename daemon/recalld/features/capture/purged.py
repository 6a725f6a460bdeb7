"""Keeping a purged session from coming back with its transcript."""

from collections.abc import Sequence

import apsw
from msgspec.structs import replace

from recalld.core.store import sql
from recalld.core.store.writer import Transaction
from recalld.features.retention import exclusions
from recalld.features.sessions import placement, queries
from recalld.features.sessions.erasable import ALTERED_ENTRIES, ALTERED_SESSIONS, ENTRIES, SESSIONS
from recalld.features.sessions.events import Described
from recalld.features.sessions.purging import HOLDING, was_purged
from recalld.features.tombstones import tombstones


def mark_copy(
    tx: Transaction, about: Described, arrivals: Sequence[placement.Arrival]
) -> Described | None:
    """A session that repeats a purged one's entries counts as purged too.

    Returns the description of that one, if it is still stored.
    """
    if not tombstones.any_exist(tx.db) or was_purged(tx.db, about.session):
        return None
    keys = {key for each in arrivals if each.content for key in placement.all_keys_of(about, each)}
    if (altered := purged_origins(tx.db, keys)) is None:
        return None
    whole = not altered and not queries.find(tx.db, about.session)
    kind = "sessions" if whole else "altered_sessions"
    tx.emit(tombstones.Imported(kind=kind, ids=[about.session]))
    return queries.require(tx.db, altered[0]).about if altered else None


def stays_gone(
    db: apsw.Connection, about: Described, arrivals: Sequence[placement.Arrival]
) -> bool:
    """Whether these would bring back a purged session with nothing in it."""
    if not tombstones.among(db, SESSIONS, [about.session]) or queries.find(db, about.session):
        return False
    said = (placement.all_keys_of(about, each) for each in arrivals if each.content)
    return all(exclusions.withheld(db, keys) for keys in said)


def purged_origins(db: apsw.Connection, keys: set[str]) -> list[str] | None:
    """None unless some of these entries are a purged session's. Else those still stored."""
    holders: dict[int, set[str]] = {}
    for entry, session in db.execute(f"SELECT e.num, s.id {HOLDING}", (sql.as_json(keys),)):
        holders.setdefault(entry, set()).add(session)
    purged = tombstones.among(db, ALTERED_SESSIONS, set().union(*holders.values()))
    # An entry that an untouched session has too may come from that one.
    altered = sorted({id for ids in holders.values() if ids <= purged for id in ids})
    return altered if altered or tombstones.among(db, ENTRIES, keys) else None


def without_purged_words(
    db: apsw.Connection, about: Described, arrivals: list[placement.Arrival], *, afresh: bool
) -> list[placement.Arrival]:
    """Words that an earlier edition did not store apart, and that may hold a purged text, go.

    They are those of an altered entry and, in a file that was read before, all that are new.
    """
    if not any(each.follows for each in arrivals) or not tombstones.any_text_purged(db):
        return arrivals

    def may_hold_it(words: placement.Arrival) -> bool:
        if queries.is_stored(db, placement.key_of(about, words)):
            return False
        keys = placement.all_keys_of(about, words)
        passed_over = afresh and any(queries.is_stored(db, key) for key in keys)
        return passed_over or bool(tombstones.among(db, ALTERED_ENTRIES, keys))

    return [
        replace(each, content=None) if each.follows and may_hold_it(each) else each
        for each in arrivals
    ]
