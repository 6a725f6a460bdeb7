"""Putting what a teammate has shared into this store, under their name."""

import secrets

import apsw
from msgspec.structs import replace

from recalld.core.store.writer import Transaction
from recalld.features.memory import constraints, saving
from recalld.features.memory import queries as memories
from recalld.features.memory.events import ALTERED_MEMORIES, MEMORIES
from recalld.features.projects import queries as projects
from recalld.features.retention import exclusions
from recalld.features.sessions import commands, content, description
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import SESSIONS
from recalld.features.sessions.events import TEAM_HARNESS, Appended, Described, Flushed, Placed
from recalld.features.teams import queries
from recalld.features.teams.events import OfferClosed, Offered
from recalld.features.teams.pages import Exchange, SharedMemory, SharedSession, digest_of
from recalld.features.teams.queries import Announced, Origin, StoredOffer, Team
from recalld.features.tombstones import tombstones
from recalld_protocol.entries import Entry, Role, Text
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Added, Memory

BY_AUTHOR = "changed by its author"


def name_of(writer: Origin, origins: dict[str, Origin]) -> str:
    """Members choose their own names, so one that is taken twice gets the member's id."""

    def plain(origin: Origin) -> str:
        return " ".join("".join(filter(str.isprintable, origin.name)).split()) or "unnamed"

    name = plain(writer)
    others = (each for each in origins.values() if each.member != writer.member)
    taken = any(plain(each).casefold() == name.casefold() for each in others)
    return f"{name}#{writer.member[:6]}" if taken else name


def take_memory(
    tx: Transaction, team: Team, body: Announced, shared: SharedMemory, author: str
) -> None:
    id = body.id_here
    # The user may have the original, from another machine or an export.
    if tombstones.among(tx.db, MEMORIES, [id]) or _is_own_memory(tx.db, body.item.source):
        return
    ours = memories.find(tx.db, id)
    theirs = Memory(
        id=id,
        revision=1,
        content=constraints.checked_content(shared.content, shared.kind),
        created_at=min(shared.created_at, tx.now),
        updated_at=min(shared.updated_at, tx.now),
        kind=shared.kind,
        status=shared.status,
        scope="project",
        project=team.projects[0],
        tags=tuple(shared.tags),
        classification=shared.classification,
        author=author,
    )
    # A purge here took a text out of it, which its author would bring back.
    frozen = bool(tombstones.among(tx.db, ALTERED_MEMORIES, [id]))
    orders = _gives_orders(theirs)
    in_force = ours and ours.status == "active" and _says_the_same(ours, theirs)
    awaits = orders and theirs.status == "active" and not (in_force or frozen)
    _offer(tx, body, theirs if awaits else None)
    if ours:
        _revise(tx, ours, theirs, with_text=not (orders or frozen))
    elif theirs.status == "active" and not (orders or frozen):
        saving.record(tx, theirs)


def _gives_orders(memory: Memory) -> bool:
    return memory.kind != "fact"


def _is_own_memory(db: apsw.Connection, id: str) -> bool:
    found = memories.find(db, id)
    return bool(found and not found.author)


def _says_the_same(one: Memory, other: Memory) -> bool:
    return (one.content, one.kind) == (other.content, other.kind)


def _offer(tx: Transaction, body: Announced, memory: Memory | None) -> None:
    """A text that was decided on is not offered again."""
    last = next(reversed(queries.offers(tx.db, "memory = ?", body.id_here)), None)
    same = last and memory and _says_the_same(last.memory, memory)
    if not memory:
        if last and not last.outcome:
            tx.emit(OfferClosed(team=last.team, id=last.id, outcome="withdrawn"))
    elif not (last and same and _was_turned_down(tx.db, last)):
        id = last.id if last and same and not last.outcome else None
        id = id or secrets.token_hex(5)
        tx.emit(Offered(team=body.item.team, id=id, memory=memory))


def _was_turned_down(db: apsw.Connection, offer: StoredOffer) -> bool:
    """At once, or by retiring it here after it was accepted."""
    ours = memories.find(db, offer.memory.id)
    retired_here = offer.outcome == "accepted" and ours and ours.reason != BY_AUTHOR
    return offer.outcome == "declined" or bool(retired_here)


def _revise(tx: Transaction, ours: Memory, theirs: Memory, *, with_text: bool) -> None:
    """Without its text, a change can only take it out of force, or raise its level."""
    new = replace(ours, classification=theirs.classification)
    if with_text:
        new = replace(new, content=theirs.content, kind=theirs.kind, tags=theirs.tags)
    retired_here = ours.status != "active" and ours.reason != BY_AUTHOR
    if retired_here and new.content == ours.content:
        reason = ours.reason
    else:
        reason = BY_AUTHOR
        if with_text or theirs.status != "active":
            new = replace(new, status=theirs.status, superseded_by=None)
    if (new := constraints.never_lower(ours, new)) != ours:
        saving.record(tx, constraints.revise(new, max(ours.updated_at, theirs.updated_at), reason))


def accept(tx: Transaction, id: str) -> Added:
    offer = open_offer(tx.db, id)
    new = offer.memory
    if ours := memories.find(tx.db, new.id):
        kept = replace(new, revision=ours.revision, priority=ours.priority)
        new = constraints.revise(constraints.never_lower(ours, kept), tx.now, BY_AUTHOR)
    displaced = saving.save(tx, new)
    tx.emit(OfferClosed(team=offer.team, id=offer.id, outcome="accepted"))
    return Added(new.id, new.revision, not ours, tuple(rule.id for rule in displaced))


def open_offer(db: apsw.Connection, id: str) -> StoredOffer:
    for offer in queries.offers(db, "id = ? AND outcome IS NULL", id):
        return offer
    hint = "Its text may have changed. `recall sync status` lists what is on offer."
    raise Refusal("not_found", f"No rule or pin awaits a decision as {id}.", hint)


def take_session(
    tx: Transaction, team: Team, body: Announced, shared: SharedSession, author: str, machine: str
) -> None:
    """Its exchanges only add to those that are held."""
    id = body.id_here
    if tombstones.among(tx.db, SESSIONS, [id]) or _is_own_session(tx.db, body, shared):
        return
    stored = sessions.find(tx.db, id)
    keys = {digest_of(id, each.id): each for each in shared.exchanges}
    withheld = exclusions.withheld(tx.db, set(keys))
    parent = sessions.StoredTree(tx.db, stored).leaf() if stored else None
    entries: list[Placed] = []
    request = None
    for key, exchange in keys.items():
        if key in withheld or sessions.is_stored(tx.db, key):
            continue
        said: list[tuple[str, Role, str]] = [(key, "assistant", exchange.conclusion)]
        if exchange.request != request:
            said.insert(0, (digest_of(key), "user", request := exchange.request))
        for entry_key, role, text in said:
            at = min(exchange.at, tx.now)
            entry = Entry(id=entry_key, at=at, role=role, author=author, blocks=[Text(text=text)])
            recorded = content.recorded(entry, entry)
            entries.append(Placed(key=entry_key, id=entry_key, parent=parent, content=recorded))
            parent = entry_key
    if entries and parent:
        if not stored:
            commands.save(tx, None, _described(tx.db, team, id, author, machine))
        tx.emit(Appended(session=id, entries=entries, leaf=parent))
        tx.emit(Flushed(session=id, through=parent, trigger="sync"))


def _is_own_session(db: apsw.Connection, body: Announced, shared: SharedSession) -> bool:
    def is_held(exchange: Exchange) -> bool:
        is_key = len(exchange.id) % 2 == 0 and not exchange.id.strip("0123456789abcdef")
        return is_key and sessions.holds(db, body.item.source, exchange.id)

    return any(map(is_held, shared.exchanges[:1]))


def _described(db: apsw.Connection, team: Team, id: str, author: str, machine: str) -> Described:
    place = projects.last_seen(db, team.projects[0])
    about = Described(
        session=id,
        harness=TEAM_HARNESS,
        folder=team.projects[0],
        folder_name=place.name if place else None,
        machine=machine or author,
        author=author,
    )
    return description.with_home(about, projects.home(db, about.folder))
