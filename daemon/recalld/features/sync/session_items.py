"""Sending the flushed entries that the space lacks, and adding other machines' to a session."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import apsw
import msgspec
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.privacy.audience import Audience
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Catalog
from recalld.core.store.writer import Transaction
from recalld.features.projects import queries as projects
from recalld.features.projects.identity import named_project
from recalld.features.retention import exclusions
from recalld.features.sessions import commands, description
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import ENTRIES
from recalld.features.sessions.events import (
    BLANK_BLOCKS,
    Appended,
    Corrected,
    Described,
    Flushed,
    Moved,
    Placed,
    Rewritten,
)
from recalld.features.sessions.queries import Session
from recalld.features.sync import linking, queries
from recalld.features.sync.events import Holding
from recalld.features.sync.items import SessionItem
from recalld.features.sync.linking import Sender
from recalld.features.sync.pages import ENTRY, SESSION
from recalld.features.sync.queries import Body
from recalld.features.sync.stamps import Mark

BODY_BYTES = 512 * 1024

_OTHER_MACHINES = Audience(frozenset(markers.LEVELS) - {"local-only"})
_WORDS = ("name", "branch", "tags", "extra_context")


@dataclass
class Outcome:
    """An `early` item has entries whose parents have yet to arrive, and is tried again.

    `outdated` are the sessions of items that hold what a purge took from another session.
    """

    early: set[str] = field(default_factory=set)
    outdated: set[str] = field(default_factory=set)


def outgoing(db: apsw.Connection, id: str, sender: Sender) -> Iterator[SessionItem]:
    session = sessions.find(db, id)
    if not session or not session.flushed or session.about.author or sender.muted:
        return
    about, mark = session.about, queries.session_mark(db, id)
    ids = [about.folder, *(visit.project for visit in about.visited)]
    local = about.local_name and named_project(about.local_name)
    if linking.any_left_out(db, [*ids, local], sender.settings):
        return
    machine = sender.settings.machine_name
    head = SessionItem(
        mark=mark if about.machine else Mark(max(sender.now, mark.clock + 1), sender.origin),
        about=_for_others(about, machine),
        policy=session.policy,
        projects=linking.described(db, ids, machine),
    )
    if _is_kept_back(db, about):
        if about.excluded and not about.machine and queries.is_shared(db, SESSION, id):
            yield replace(head, about=head.about.blanked())
        return
    if session.leaf and session.leaf <= session.flushed:
        head.leaf = sessions.at_position(db, session, session.leaf)[1]
    entries: list[Placed] = []
    size = 0
    for placed in sessions.flushed_entries(db, session, queries.keys_in_space(db, id)):
        if size >= BODY_BYTES:
            yield replace(head, entries=entries)
            entries, size = [], 0
        encoded = msgspec.json.encode(placed).decode()
        # JSON spells a marker as it is, and most entries have none.
        entries.append(_OTHER_MACHINES.screened(placed) if markers.present(encoded) else placed)
        size += len(encoded)
    if entries or not about.machine:
        yield replace(head, entries=entries)


def _is_kept_back(db: apsw.Connection, about: Described) -> bool:
    spawner = sessions.find(db, about.parent) if about.subagent and about.parent else None
    own = (about, spawner.about) if spawner else (about,)
    return any(each.excluded or each.retained is False for each in own)


def _for_others(about: Described, machine: str) -> Described:
    about = _OTHER_MACHINES.screened(about)
    return _without_local_choices(replace(about, machine=about.machine or machine))


def _without_local_choices(about: Described) -> Described:
    return replace(
        about, path=None, retained=None, marked=None, overrides={}, visiting=None, home=None
    )


def apply(
    tx: Transaction, catalog: Catalog, body: Body, item: SessionItem, outcome: Outcome
) -> None:
    stored = sessions.find(tx.db, body.id)
    erasures = queries.erasures(tx.db, ENTRY, (each.key for each in item.entries))
    outdated = {key for key, ids in erasures.items() if not ids <= body.generation}
    admitted = _admitted(tx.db, body.id, item.entries, outdated)
    entries = _placeable(tx.db, body.id, admitted)
    if early := len(entries) < len(admitted):
        # The others go in now: a stretch that was sent anew may both precede and follow another.
        outcome.early.add(body.name)
        if not entries:
            return
    if outdated:
        outcome.outdated.add(body.id)
    newer = item.mark >= queries.session_mark(tx.db, body.id)
    blank_there = _fill_blanks(tx, [each for each in entries if each.key in erasures])
    if stored or entries:
        session = commands.save(tx, stored, _described(tx, stored, body, item, newer=newer))
        _append(tx, catalog, session, replace(item, entries=entries), newer=newer)
    if not early:
        keys = [each.key for each in entries if each.key not in blank_there]
        tx.emit(Holding(body=body.name, keys=keys, mark=item.mark))


def _admitted(
    db: apsw.Connection, session: str, entries: list[Placed], outdated: set[str]
) -> list[Placed]:
    """Without those that a purge or retention keeps out, and with the outdated ones blank."""
    named = {key for each in entries for key in (each.key, each.parent) if key}
    erasure = Erasure()
    erasure[ENTRIES] = {
        key for key in exclusions.withheld(db, named) if not sessions.is_stored(db, key)
    }
    left = Appended(session=session, entries=entries).erased(erasure)
    kept = (
        [each.blanked() if each.key in outdated else each for each in left.entries] if left else []
    )
    return [replace(e, parent=None) if e.parent in erasure[ENTRIES] else e for e in kept]


def _placeable(db: apsw.Connection, session: str, entries: list[Placed]) -> list[Placed]:
    found: dict[str, Placed] = {}
    for each in entries:
        if not each.parent or each.parent in found or sessions.holds(db, session, each.parent):
            found[each.key] = each
    return list(found.values())


def _fill_blanks(tx: Transaction, entries: list[Placed]) -> set[str]:
    """Returns the keys that are blank in the item and not here, so that the space lacks them."""
    lacking, filled = set(), dict[str, list[Rewritten]]()
    for placed in entries:
        if placed.content and (found := sessions.stored_entry(tx.db, placed.key)):
            holder, blocks = found
            if blocks == BLANK_BLOCKS != placed.content.blocks:
                rewritten = Rewritten(key=placed.key, content=placed.content)
                filled.setdefault(holder, []).append(rewritten)
            elif blocks != BLANK_BLOCKS == placed.content.blocks:
                lacking.add(placed.key)
    tx.emit(*(Corrected(session=holder, rewritten=each) for holder, each in filled.items()))
    return lacking


def _described(
    tx: Transaction, stored: Session | None, body: Body, item: SessionItem, *, newer: bool
) -> Described:
    """A session that is recorded here keeps its own description."""
    about, other = stored.about if stored else None, item.about
    if not about or (about.machine and newer):
        ids = linking.linked(tx, item.projects)
        folder = other.folder and ids.get(other.folder, other.folder)
        theirs = replace(
            _without_local_choices(other),
            session=body.id,
            machine=other.machine or body.origin,
            folder=folder,
            visited=tuple(replace(v, project=ids.get(v.project, v.project)) for v in other.visited),
            excluded=other.excluded or bool(about and about.excluded),
            retained=about.retained if about else None,
        )
        about, other = description.with_home(theirs, projects.home(tx.db, folder)), about or other
    if not body.generation:
        return about
    # Only the machine that purged still has these.
    return replace(about, **{name: getattr(about, name) or getattr(other, name) for name in _WORDS})


def _append(
    tx: Transaction, catalog: Catalog, session: Session, item: SessionItem, *, newer: bool
) -> None:
    id, foreign = session.about.session, bool(session.about.machine)
    (event,) = catalog.mend(tx.db, Appended(session=id, entries=item.entries))
    new = event.entries if isinstance(event, Appended) else []
    # An agent is at work on it here, and its next flush covers these too.
    in_use = session.flushed < session.size
    leaf = before = sessions.StoredTree(tx.db, session).leaf()
    if not before or (newer and not in_use and (foreign or new)):
        known = item.leaf and (
            any(each.key == item.leaf for each in new) or sessions.holds(tx.db, id, item.leaf)
        )
        leaf = item.leaf if known else new[-1].key if new else before
    if new:
        tx.emit(Appended(session=id, entries=new, leaf=leaf))
    elif leaf and leaf != before:
        tx.emit(Moved(session=id, leaf=leaf))
    policy = item.policy if not session.size or (foreign and newer) else session.policy
    if not in_use and (new or (session.size and policy != session.policy)):
        through = sessions.at_position(tx.db, session, session.size + len(new))[1]
        tx.emit(Flushed(session=id, through=through, trigger="sync", policy=policy))
