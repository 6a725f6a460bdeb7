from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import apsw
import msgspec

from recalld.core.store import sql
from recalld.features.memory import queries as memories
from recalld.features.projects import queries as projects
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.description import project_of
from recalld.features.sessions.events import Described
from recalld.features.sessions.queries import Session
from recalld.features.teams.events import Joined
from recalld.features.teams.pages import Item, ItemKind, Page
from recalld_protocol.errors import Refusal
from recalld_protocol.memory import Memory

OF_ITEM = "team = ? AND member = ? AND kind = ? AND source = ?"


@dataclass(frozen=True)
class Team:
    """As in `Joined`. It is no longer `active` once this store has left it."""

    id: str
    place: str
    origin: str
    member: str
    projects: tuple[str, ...]
    replaced: str | None
    active: bool = True
    episodes: bool = False

    def own(self, kind: ItemKind, source: str) -> Item:
        return Item(self.id, self.member, kind, source)


class Origin(NamedTuple):
    id: str
    member: str
    name: str
    machine: str
    at: int
    pages: int
    replaces: str | None
    seen: int
    told: int
    erasing: int


class Announced(NamedTuple):
    item: Item
    name: str
    origin: str
    page: int
    generation: int
    version: int
    keys: str | None
    state: str

    @property
    def id_here(self) -> str:
        return self.item.id_here(self.generation)


class StoredOffer(NamedTuple):
    team: str
    id: str
    memory: Memory
    outcome: str | None


def teams(db: apsw.Connection, *, left_too: bool = False) -> list[Team]:
    query = "SELECT joined, active, episodes FROM teams WHERE active OR ? ORDER BY rowid"
    return [
        Team(j.team, j.place, j.origin, j.member, j.projects, j.replaced, bool(on), bool(episodes))
        for joined, on, episodes in list(db.execute(query, (left_too,)))
        for j in [msgspec.json.decode(joined, type=Joined)]
    ]


def team(db: apsw.Connection, id: str) -> Team | None:
    return next((each for each in teams(db, left_too=True) if each.id == id), None)


def require(db: apsw.Connection, id: str) -> Team:
    if not (found := team(db, id)):
        raise LookupError(id)
    return found


def project_ids(db: apsw.Connection, team: Team) -> set[str]:
    return {*team.projects, *projects.merged_ids(db, team.projects[0])}


def of_project(db: apsw.Connection, ids: Iterable[str | None]) -> Team | None:
    wanted = set(ids)
    return next((each for each in teams(db) if wanted & project_ids(db, each)), None)


def no_team() -> Refusal:
    hint = "Run `recall sync create PLACE --project DIR`, or `recall sync join` in the same way."
    return Refusal("not_found", "That project is in no team's space.", hint)


def is_kept_back(about: Described) -> bool:
    return about.excluded or about.retained is False


def is_own_work(db: apsw.Connection, team: Team, session: Session) -> bool:
    about = session.about
    here = session.flushed and not (about.machine or about.subagent or is_kept_back(about))
    return bool(here) and not project_ids(db, team).isdisjoint((about.folder, project_of(about)))


def own_sessions(db: apsw.Connection, team: Team) -> list[Session]:
    clause = """
        WHERE folder IN (SELECT value FROM json_each(?1))
            OR project IN (SELECT value FROM json_each(?1))
        ORDER BY started_at, num
    """
    found = list(sessions.select(db, clause, (sql.as_json(project_ids(db, team)),)))
    return [each for each in found if is_own_work(db, team, each)]


def shared_sessions(db: apsw.Connection, team: Team) -> list[str]:
    """Also those from before this store last left the team."""
    query = """
        SELECT source FROM team_shared WHERE kind = 'session' AND team = ?1
        UNION SELECT source FROM team_bodies b JOIN sessions s ON s.id = source
        WHERE team = ?1 AND member = ?2 AND kind = 'session' AND s.machine IS NULL
    """
    return [source for (source,) in db.execute(query, (team.id, team.member))]


def is_shared(db: apsw.Connection, item: Item) -> bool:
    query = "SELECT 1 FROM team_shared WHERE kind = ? AND source = ? AND team = ?"
    return bool(db.execute(query, (item.kind, item.source, item.team)).get)


def due(db: apsw.Connection, team: Team, after: int) -> list[tuple[Item, int]]:
    """Each with the commit that made it so. Memories come first."""
    query = (
        "SELECT kind, source, due FROM team_shared WHERE team = ? AND due > ? ORDER BY +kind, due"
    )
    rows: Iterable[Any] = db.execute(query, (team.id, after))
    return [(team.own(kind, source), seq) for kind, source, seq in rows]


def generation(db: apsw.Connection, item: Item) -> int:
    found: int = db.execute(f"SELECT generation FROM team_items WHERE {OF_ITEM}", item).get or 0
    return found


def untold(db: apsw.Connection, team: Team) -> list[tuple[ItemKind, str, int]]:
    """This member's erasures that no page of this origin has."""
    query = """
        SELECT kind, source, generation FROM team_items INDEXED BY team_items_erased
        WHERE team = ? AND member = ? AND generation > 0 AND told IS NULL
    """
    found: list[Any] = db.execute(query, (team.id, team.member)).fetchall()
    return found


def unconfirmed(db: apsw.Connection, team: Team, seen: int) -> list[str]:
    query = """
        SELECT source FROM team_items INDEXED BY team_items_erased
        WHERE team = ? AND member = ? AND generation > 0 AND coalesce(told > ?, 1)
    """
    return [source for (source,) in db.execute(query, (team.id, team.member, seen))]


def origins(db: apsw.Connection, team: str) -> dict[str, Origin]:
    query = f"SELECT origin, {', '.join(Origin._fields[1:])} FROM team_origins WHERE team = ?"
    rows: Iterable[Any] = db.execute(query, (team,))
    return {row[0]: Origin(*row) for row in rows}


def retired(known: dict[str, Origin], closed: Iterable[str]) -> set[str]:
    """The origins that are shut out, or that their own member has replaced."""
    replaced = {(each.member, each.replaces) for each in known.values()}
    return {*closed, *(id for id, each in known.items() if (each.member, id) in replaced)}


def refilled_at(db: apsw.Connection, team: Team) -> datetime | None:
    at = db.execute("SELECT refilled FROM teams WHERE id = ?", (team.id,)).get
    return sql.moment(at) if at else None


def own_page(db: apsw.Connection, origin: str, number: int) -> Page | None:
    query = "SELECT page FROM team_pages WHERE origin = ? AND number = ?"
    page = db.execute(query, (origin, number)).get
    return msgspec.json.decode(page, type=Page) if page else None


def bodies(db: apsw.Connection, condition: str, *bindings: str) -> list[Announced]:
    """In the order announced."""
    rows: Iterable[Any] = db.execute(
        f"SELECT * FROM team_bodies WHERE {condition} ORDER BY +rowid", bindings
    )
    return [Announced(Item(*row[:4]), *row[4:]) for row in rows]


def bodies_of(db: apsw.Connection, origin: str) -> list[Announced]:
    return bodies(db, "origin = ?", origin)


def in_state(db: apsw.Connection, team: str, state: str) -> list[Announced]:
    return bodies(db, "+team = ? AND state = ?", team, state)


def state_of(db: apsw.Connection, name: str) -> str | None:
    return next((body.state for body in bodies(db, "name = ?", name)), None)


def latest_body(db: apsw.Connection, item: Item) -> Announced | None:
    counting = "+state IN ('waiting', 'held', 'missing')"
    return next(iter(bodies(db, f"{OF_ITEM} AND {counting}", *item)), None)


def announced_keys(db: apsw.Connection, item: Item) -> set[str | None]:
    """Also of the bodies that are gone."""
    return {body.keys for body in bodies(db, OF_ITEM, *item)}


def written_after(db: apsw.Connection, origin: str, page: int) -> int:
    """How many of its bodies that still count came after that page."""
    query = "SELECT count(*) FROM team_bodies WHERE origin = ? AND page > ? AND +state = 'held'"
    count: int = db.execute(query, (origin, page)).get
    return count


def offers(db: apsw.Connection, condition: str, *bindings: str) -> list[StoredOffer]:
    """Oldest first."""
    query = f"SELECT team, id, record, outcome FROM team_offers WHERE {condition} ORDER BY rowid"
    rows: Iterable[Any] = db.execute(query, bindings)
    return [StoredOffer(team, id, memories.decode(record), end) for team, id, record, end in rows]
