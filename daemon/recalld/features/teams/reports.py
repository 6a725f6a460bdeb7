"""What `status` says of a team."""

from collections import Counter
from collections.abc import Collection

import apsw

from recalld.core.store import sql
from recalld.features.memory import queries as memories
from recalld.features.projects import queries as projects
from recalld.features.sync.reports import ID_CHARS
from recalld.features.teams import incoming, queries
from recalld.features.teams.queries import Origin, Team
from recalld_protocol import teams
from recalld_protocol.memory import Memory
from recalld_protocol.sync import Machine


def current(origins: dict[str, Origin], closed: Collection[str]) -> list[Origin]:
    gone = queries.retired(origins, closed)
    return [each for each in origins.values() if each.id not in gone]


def status(db: apsw.Connection, team: Team, closed: Collection[str]) -> teams.Team:
    origins = queries.origins(db, team.id)
    waiting = Counter(body.origin for body in queries.in_state(db, team.id, "waiting"))
    machines = [
        Machine(
            id=each.id[:ID_CHARS],
            name=each.machine,
            member=incoming.name_of(each, origins),
            own=(own := each.id == team.origin),
            written_at=sql.moment(each.at),
            behind=0 if own else queries.written_after(db, team.origin, each.seen),
            waiting=waiting[each.id],
            unconfirmed=[] if own else queries.unconfirmed(db, team, each.seen),
        )
        for each in current(origins, closed)
    ]
    doomed = queries.in_state(db, team.id, "doomed")
    place = projects.last_seen(db, team.projects[0])
    return teams.Team(
        place=team.place,
        repaired_at=queries.refilled_at(db, team),
        project=place.name if place else team.projects[0],
        root=place.main if place else "",
        machines=sorted(machines, key=lambda each: (not each.own, each.member, each.name, each.id)),
        undeleted=sum(body.item.member == team.member for body in doomed),
        shares_episodes=team.episodes,
        shared=queries.written_after(db, team.origin, 0),
        offers=[
            teams.OfferedRule(
                id=each.id, memory=each.memory, replaces=_in_force(db, each.memory.id)
            )
            for each in queries.offers(db, "team = ? AND outcome IS NULL", team.id)
        ],
    )


def _in_force(db: apsw.Connection, id: str) -> Memory | None:
    found = memories.find(db, id)
    return found if found and found.status == "active" and found.kind != "fact" else None
