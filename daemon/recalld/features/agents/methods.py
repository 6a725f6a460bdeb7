from datetime import UTC, datetime, time, timedelta
from functools import partial

import apsw

from recalld.core.config import Config
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store import sql
from recalld.core.store.store import Store
from recalld.core.text import passages
from recalld.features.agents import queries, upgrades
from recalld.features.agents.claims import Claims
from recalld.features.agents.handoff import Handoffs
from recalld.features.briefs import brief, briefs
from recalld.features.callers import callers
from recalld.features.capture.follower import Follower
from recalld.features.episodes import titles
from recalld.features.projects.methods import probe
from recalld.features.sessions import content, description
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld.features.sessions.session_holds import Holds
from recalld_protocol import agents, processes

_DOING_CHARS = 120


class Agents(Service):
    def __init__(
        self,
        store: Store,
        config: Config,
        holds: Holds,
        follower: Follower,
        claims: Claims,
        handoffs: Handoffs,
    ) -> None:
        self._store = store
        self._config = config
        self._holds = holds
        self._follower = follower
        self._claims = claims
        self._handoffs = handoffs

    @serves(agents.Handoff)
    async def handoff(self, _: Call, params: agents.Handoff) -> agents.Brief:
        folder = await probe(params.cwd)
        await self._follower.catch_up(params.session)

        def left_unfinished(db: apsw.Connection) -> tuple[sessions.Session, brief.Material] | None:
            where = callers.resolve(db, self._config.settings, None, folder)
            return self._handoffs.find(db, folder.root, where, asked=True) if folder else None

        def query(db: apsw.Connection) -> agents.Brief:
            if params.session:
                session = sessions.require(db, params.session)
                material = briefs.material(db, session)
            elif found := left_unfinished(db):
                session, material = found
            else:
                return agents.Brief()
            return agents.Brief(session=session.about.session, text=brief.render(material))

        return await self._store.read(query)

    @serves(agents.List)
    async def list_agents(self, call: Call, params: agents.List) -> agents.Agents:
        folder = await probe(params.cwd)
        lineage = processes.ancestors(call.peer.pid)

        def query(db: apsw.Connection) -> agents.Agents:
            where = callers.resolve(db, self._config.settings, params.session, folder)
            found = queries.among(db, where, self._holds.held(db))
            # The nearest harness is the caller's, and of its sessions the last to attach.
            related = [
                (lineage.index(last[0].process), -last[1], last[0].session)
                for each in found
                if (last := queries.attached(db, each.about.session))
                and last[0].process
                and last[0].process in lineage
            ]
            own = min(related)[2] if related else None
            return agents.Agents([self._shown(db, each, own) for each in found])

        return await self._store.read(query)

    @serves(agents.GetCost)
    async def cost(self, _: Call, params: agents.GetCost) -> agents.Cost:
        today = datetime.combine(datetime.now(UTC), time(), UTC)
        since = today - timedelta(days=params.days - 1)
        return await self._store.read(partial(queries.cost, since=since, limit=params.limit))

    def warnings(self) -> list[str]:
        return upgrades.warnings()

    def _shown(self, db: apsw.Connection, session: Session, own: str | None) -> agents.Agent:
        about, doing = session.about, None
        if request := sessions.last_request(db, session):
            entry = sessions.at_position(db, session, sessions.position_of(db, session, request))[0]
            said = " ".join(
                " ".join(map(content.text_of, briefs.plain(sessions.blocks(db, entry)))).split()
            )
            doing = passages.around(said, 0, 0, _DOING_CHARS)
        return agents.Agent(
            session=about.session,
            harness=about.harness,
            name=about.name,
            title=titles.of(db, session),
            project=description.project_of(about),
            cwd=about.cwd,
            branch=about.branch,
            doing=doing,
            updated_at=sql.moment_if_any(session.updated_at),
            own=about.session == own,
            claims=self._claims.by_session(db).get(about.session, []),
        )
