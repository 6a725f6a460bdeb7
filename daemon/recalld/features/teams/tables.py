"""What is in each team's space, and what this store shares there.

All of it stays when the store leaves a team, so that purges since then go out if it comes back.
"""

from collections.abc import Sequence
from typing import Any

import apsw
import msgspec

from recalld.core.store import sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import NeedsReplay, Projection, Stamp
from recalld.features.memory import queries as memories
from recalld.features.memory.events import MEMORIES, Revised
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.erasable import SESSIONS
from recalld.features.sessions.events import Corrected, Described, Flushed, Moved
from recalld.features.teams import events, queries
from recalld.features.teams.pages import Change, Item, ItemKind, Page, body_name
from recalld.features.teams.queries import OF_ITEM, Team
from recalld.features.tombstones import tombstones
from recalld.features.tombstones.tombstones import Erased

# Of an origin: it has `seen` that many of this store's pages, this store has `told` of that many
# of its own, and its last page with a tombstone is `erasing`.
# An item's lower generations are erased. For this member's items, `told` is the page that says so.
# A body is waiting, held or missing while it counts. It then becomes outdated, and old once it is
# deleted; or doomed, and erased once it is deleted (this member's) or purged here (another's).
# What is shared is `due` from that commit on.
_SCHEMA = """
CREATE TABLE teams (
    id TEXT PRIMARY KEY, joined BLOB NOT NULL, active INTEGER NOT NULL,
    episodes INTEGER NOT NULL DEFAULT 0, refilled INTEGER
);
CREATE TABLE team_origins (
    team TEXT, origin TEXT, member TEXT NOT NULL, name TEXT NOT NULL, machine TEXT NOT NULL,
    at INTEGER NOT NULL, pages INTEGER NOT NULL, replaces TEXT, seen INTEGER NOT NULL DEFAULT 0,
    told INTEGER NOT NULL DEFAULT 0, erasing INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (team, origin)
) WITHOUT ROWID;
CREATE TABLE team_pages (origin TEXT, number INTEGER, page BLOB, PRIMARY KEY (origin, number));
CREATE TABLE team_items (
    team TEXT, member TEXT, kind TEXT, source TEXT, generation INTEGER NOT NULL, told INTEGER,
    PRIMARY KEY (team, member, kind, source)
) WITHOUT ROWID;
CREATE INDEX team_items_erased ON team_items (team, member, told) WHERE generation > 0;
CREATE TABLE team_bodies (
    team TEXT NOT NULL, member TEXT NOT NULL, kind TEXT NOT NULL, source TEXT NOT NULL,
    name TEXT NOT NULL UNIQUE, origin TEXT NOT NULL, page INTEGER NOT NULL,
    generation INTEGER NOT NULL, version INTEGER NOT NULL, keys TEXT, state TEXT NOT NULL
);
CREATE INDEX team_bodies_by_item ON team_bodies (team, member, kind, source);
CREATE INDEX team_bodies_by_state ON team_bodies (state);
CREATE INDEX team_bodies_by_page ON team_bodies (origin, page);
CREATE TABLE team_shared (
    kind TEXT, source TEXT, team TEXT, due INTEGER, PRIMARY KEY (kind, source, team)
) WITHOUT ROWID;
CREATE INDEX team_shared_due ON team_shared (team, due) WHERE due NOT NULL;
CREATE TABLE team_offers (
    team TEXT NOT NULL, id TEXT NOT NULL, memory TEXT NOT NULL, record BLOB NOT NULL, outcome TEXT
);
CREATE INDEX team_offers_by_memory ON team_offers (memory);
"""
_OF_SOURCE = "team = ? AND kind = ? AND source = ?"


def _share(db: apsw.Connection, item: Item, stamp: Stamp) -> None:
    row = (item.kind, item.source, item.team, stamp.seq)
    db.execute("INSERT OR REPLACE INTO team_shared VALUES (?, ?, ?, ?)", row)


def _unshare(db: apsw.Connection, item: Item) -> None:
    db.execute(f"DELETE FROM team_shared WHERE {_OF_SOURCE}", (item.team, item.kind, item.source))


def _raise_generation(db: apsw.Connection, item: Item, generation: int) -> None:
    db.execute(
        "INSERT OR REPLACE INTO team_items VALUES (?, ?, ?, ?, ?, NULL)", (*item, generation)
    )
    doom = f"UPDATE team_bodies SET state = 'doomed' WHERE {OF_ITEM} AND +state != 'erased'"
    db.execute(doom, item)


def _withdraw(db: apsw.Connection, item: Item) -> bool:
    """Returns whether it was shared, from this store or from another of this member's."""
    if shared := queries.is_shared(db, item) or bool(queries.latest_body(db, item)):
        _raise_generation(db, item, queries.generation(db, item) + 1)
        _unshare(db, item)
    return shared


def _joined(db: apsw.Connection, event: events.Joined, stamp: Stamp) -> None:
    before = queries.team(db, event.team)
    db.execute(
        "INSERT INTO teams (id, joined, active) VALUES (?1, ?2, 1)"
        " ON CONFLICT DO UPDATE SET joined = ?2, active = 1",
        (event.team, msgspec.json.encode(event)),
    )
    if before and before.origin != event.origin:
        # Only its writer can put an object back, so the new origin says it all again.
        db.execute("UPDATE team_shared SET due = ? WHERE team = ?", (stamp.seq, event.team))
        db.execute("UPDATE team_items SET told = NULL WHERE team = ?", (event.team,))
        db.execute("UPDATE team_origins SET seen = 0, told = 0 WHERE team = ?", (event.team,))


def _left(db: apsw.Connection, event: events.Left, _: Stamp) -> None:
    query = "UPDATE teams SET active = 0, episodes = 0, refilled = NULL WHERE id = ?"
    db.execute(query, (event.team,))
    db.execute("DELETE FROM team_shared WHERE team = ? AND kind = 'session'", (event.team,))


def _shared(db: apsw.Connection, event: events.Shared, stamp: Stamp) -> None:
    _share(db, queries.require(db, event.team).own("memory", event.memory), stamp)


def _withdrawn(db: apsw.Connection, event: events.Withdrawn, _: Stamp) -> None:
    _withdraw(db, queries.require(db, event.team).own(event.kind, event.source))


def _episodes_switched(db: apsw.Connection, event: events.EpisodesSwitched, stamp: Stamp) -> None:
    db.execute("UPDATE teams SET episodes = ? WHERE id = ?", (event.shared, event.team))
    team = queries.require(db, event.team)
    if event.shared:
        for session in queries.own_sessions(db, team):
            _share(db, team.own("session", session.about.session), stamp)
    else:
        for source in queries.shared_sessions(db, team):
            _withdraw(db, team.own("session", source))


def _due(db: apsw.Connection, kind: ItemKind, source: str, stamp: Stamp) -> None:
    query = "UPDATE team_shared SET due = ? WHERE kind = ? AND source = ?"
    db.execute(query, (stamp.seq, kind, source))


def _revised(db: apsw.Connection, event: Revised, stamp: Stamp) -> None:
    _due(db, "memory", event.memory.id, stamp)


def _described(db: apsw.Connection, event: Described, stamp: Stamp) -> None:
    """What was saved from an excluded session becomes due, and so is withdrawn."""
    _session_changed(db, event, stamp)
    if event.excluded:
        for (id,) in list(db.execute("SELECT source FROM team_shared WHERE kind = 'memory'")):
            memory = memories.find(db, id)
            if memory and memory.session == event.session and memory.kind != "rule":
                _due(db, "memory", id, stamp)


def _corrected(db: apsw.Connection, event: Corrected, stamp: Stamp) -> None:
    """Another machine's purge leaves entries blank until their text follows."""
    _due(db, "session", event.session, stamp)


def _session_changed(db: apsw.Connection, event: Described | Flushed | Moved, stamp: Stamp) -> None:
    for team in queries.teams(db):
        item, session = team.own("session", event.session), sessions.require(db, event.session)
        if queries.is_shared(db, item):
            if not isinstance(event, Described) or queries.is_kept_back(event):
                _share(db, item, stamp)
        elif team.episodes and queries.is_own_work(db, team, session):
            _share(db, item, stamp)


def _erased(db: apsw.Connection, event: Erased, stamp: Stamp) -> None:
    """What only lost a text is shared again, in its next generation."""
    purged: tuple[tuple[ItemKind, list[str], list[str]], ...] = (
        ("memory", event.memories, event.altered_memories),
        ("session", event.sessions, event.altered_sessions),
    )
    for team in queries.teams(db, left_too=True):
        for kind, whole, altered in purged:
            for source in altered:
                if _withdraw(db, team.own(kind, source)) and (team.active or kind == "memory"):
                    _share(db, team.own(kind, source), stamp)
            for source in whole:
                _withdraw(db, team.own(kind, source))


def _take_page(
    db: apsw.Connection, team: Team, origin: str, member: str, number: int, page: Page
) -> None:
    """The first page that is read of an origin says whose it is."""
    owner: Any = db.execute(
        """
        INSERT INTO team_origins (team, origin, member, name, machine, at, pages, replaces)
        VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
        SET name = ?4, machine = ?5, at = ?6, pages = ?7, replaces = ?8 RETURNING member
        """,
        (
            *(team.id, origin, member, page.name, page.machine),
            *(sql.micros(page.at), number, page.replaces),
        ),
    ).get
    for change in page.changes:
        item = Item(team.id, owner, change.kind, change.source)
        if change.generation > queries.generation(db, item):
            _raise_generation(db, item, change.generation)
            if owner == team.member:
                # Another of this member's stores has taken it out, and may know more.
                _unshare(db, item)
        if change.body:
            _take_body(db, team, item, origin, number, change, change.body)


def _take_body(
    db: apsw.Connection, team: Team, item: Item, origin: str, page: int, change: Change, token: str
) -> None:
    own, name = item.member == team.member, body_name(origin, token)
    state, outdated = ("held", "outdated") if own else ("waiting", "old")
    latest = queries.latest_body(db, item)
    if change.generation < queries.generation(db, item):
        state = "doomed"
    elif latest and (latest.version, latest.name) >= (change.version, name):
        state = outdated
    elif latest:
        db.execute("UPDATE team_bodies SET state = ? WHERE name = ?", (outdated, latest.name))
    row = (*item, name, origin, page, change.generation, change.version, change.keys, state)
    db.execute("INSERT OR IGNORE INTO team_bodies VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
    if own and _was_purged_before(db, item, change.generation):
        _withdraw(db, item)


def _was_purged_before(db: apsw.Connection, item: Item, generation: int) -> bool:
    """Before this store knew that it is shared. A purged session may go on, and be shared anew."""
    if item.kind == "memory":
        return bool(tombstones.among(db, MEMORIES, [item.source]))
    goes_on = generation or queries.is_shared(db, item)
    return not goes_on and bool(tombstones.among(db, SESSIONS, [item.source]))


def _page_read(db: apsw.Connection, event: events.PageRead, _: Stamp) -> None:
    team, page = queries.require(db, event.team), event.page
    _take_page(db, team, event.origin, event.member, event.number, page)
    erasing = event.number * any(not change.body for change in page.changes)
    db.execute(
        "UPDATE team_origins SET seen = max(seen, ?), erasing = max(erasing, ?)"
        " WHERE team = ? AND origin = ?",
        (page.read.get(team.origin, 0), erasing, team.id, event.origin),
    )


def _page_written(db: apsw.Connection, event: events.PageWritten, _: Stamp) -> None:
    team, page = queries.require(db, event.team), event.page
    _take_page(db, team, team.origin, team.member, event.number, page)
    row = (team.origin, event.number, msgspec.json.encode(page))
    db.execute("INSERT OR REPLACE INTO team_pages VALUES (?, ?, ?)", row)
    told = [(pages, team.id, origin) for origin, pages in page.read.items()]
    db.executemany("UPDATE team_origins SET told = ? WHERE team = ? AND origin = ?", told)
    for change in page.changes:
        if change.body:
            sent = (team.id, change.kind, change.source, event.through)
            db.execute(f"UPDATE team_shared SET due = NULL WHERE {_OF_SOURCE} AND due <= ?", sent)
        else:
            item = team.own(change.kind, change.source)
            db.execute(f"UPDATE team_items SET told = ? WHERE {OF_ITEM}", (event.number, *item))


def _marked(db: apsw.Connection, event: events.Marked, stamp: Stamp) -> None:
    """A body that was doomed meanwhile stays so."""
    before = {"held": "waiting", "missing": "held", "old": "outdated", "erased": "doomed"}
    query = "UPDATE team_bodies SET state = ? WHERE name = ? AND +state = ? RETURNING kind, source"
    rows = [(event.state, name, before[event.state]) for name in event.bodies]
    for kind, source in list(db.executemany(query, rows)):
        if event.state == "missing":
            _due(db, kind, source, stamp)


def _refilled(db: apsw.Connection, event: events.Refilled, stamp: Stamp) -> None:
    db.execute("UPDATE teams SET refilled = ? WHERE id = ?", (sql.micros(stamp.at), event.team))


def _offered(db: apsw.Connection, event: events.Offered, _: Stamp) -> None:
    query = "UPDATE team_offers SET outcome = 'withdrawn' WHERE memory = ? AND outcome IS NULL"
    db.execute(query, (event.memory.id,))
    row = (event.team, event.id, event.memory.id, msgspec.json.encode(event.memory))
    db.execute("INSERT INTO team_offers VALUES (?, ?, ?, ?, NULL)", row)


def _offer_closed(db: apsw.Connection, event: events.OfferClosed, _: Stamp) -> None:
    db.execute("UPDATE team_offers SET outcome = ? WHERE id = ?", (event.outcome, event.id))


def _forget(db: apsw.Connection, erasure: Erasure, _: Sequence[object]) -> None:
    """A shared memory's row goes when the purge's own commit withdraws it."""
    sessions = list(zip(erasure[SESSIONS]))
    # Whether a replay raises its generation depends on whether it had been sent by then.
    if list(db.executemany("SELECT 1 FROM team_items WHERE source = ?", sessions)):
        raise NeedsReplay("a session was once withdrawn from a team")
    db.executemany("DELETE FROM team_shared WHERE kind = 'session' AND source = ?", sessions)
    db.executemany("DELETE FROM team_offers WHERE memory = ?", zip(erasure[MEMORIES]))


PROJECTION = Projection(
    _SCHEMA,
    {
        Revised: _revised,
        Described: _described,
        Corrected: _corrected,
        Flushed: _session_changed,
        Moved: _session_changed,
        Erased: _erased,
        events.Joined: _joined,
        events.Left: _left,
        events.Shared: _shared,
        events.Withdrawn: _withdrawn,
        events.EpisodesSwitched: _episodes_switched,
        events.PageRead: _page_read,
        events.PageWritten: _page_written,
        events.Marked: _marked,
        events.Refilled: _refilled,
        events.Offered: _offered,
        events.OfferClosed: _offer_closed,
    },
    forget=_forget,
)
