from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from functools import partial

import apsw
import trio

from recalld.core.config import Config
from recalld.core.server.calls import Call, Router, serves
from recalld.core.service import Service
from recalld.core.store import sql
from recalld.core.store.store import Store
from recalld.core.text import fence, passages
from recalld.core.text.tokens import TokenCounter
from recalld.features.agents import queries, telling, upgrades, wording
from recalld.features.agents.capture_health import CaptureHealth
from recalld.features.agents.claims import Claims
from recalld.features.agents.presence import Presence, Sighting
from recalld.features.agents.spool import Spool
from recalld.features.agents.telling import Teller, Told
from recalld.features.briefs import brief, briefs
from recalld.features.callers import callers
from recalld.features.callers.callers import Caller
from recalld.features.capture.follower import Follower
from recalld.features.memory.mirror import Mirror
from recalld.features.projects.methods import probe
from recalld.features.retention import queries as retention
from recalld.features.retention import retention_terms
from recalld.features.sessions import content, description
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld.features.sessions.session_holds import Holds
from recalld_protocol import agents, processes, recall
from recalld_protocol.errors import Refusal

# A brief wants the transcript's last lines, but an agent must not wait for a long one.
_CATCH_UP_SECONDS = 1
_RECALL_BYTES_MIN = 400
_DOING_CHARS = 120
_WARNINGS_MAX = 3


class Agents(Service):
    def __init__(
        self,
        store: Store,
        config: Config,
        router: Router,
        mirror: Mirror,
        tokens: TokenCounter,
        holds: Holds,
        follower: Follower,
        presence: Presence,
        spool: Spool,
        claims: Claims,
        capture: CaptureHealth,
    ) -> None:
        self._store = store
        self._config = config
        self._router = router
        self._mirror = mirror
        self._tokens = tokens
        self._holds = holds
        self._follower = follower
        self._presence = presence
        self._spool = spool
        self._claims = claims
        self._capture = capture

    @serves(agents.Report)
    async def report(self, call: Call, params: agents.Report) -> agents.Briefing:
        # Background work stands back for all of it, and not only for each step.
        with self._store.foreground.running():
            return await self._report(call, params)

    async def _report(self, call: Call, params: agents.Report) -> agents.Briefing:
        warnings = []
        try:
            # A note may forbid storing lines that this report would have read.
            await self._spool.drain()
            await self._presence.note(_sighting(call, params))
        except Refusal as refusal:
            if not await self._store.read(partial(sessions.find, session=params.session)):
                raise
            warnings.append(f"Recording has stalled: {refusal.message} Run `recall doctor`.")
        if params.occasion == "activity":
            return agents.Briefing(warnings=warnings)
        if params.occasion in wording.STANDING_OCCASIONS:
            with trio.move_on_after(_CATCH_UP_SECONDS):
                await self._follower.catch_up(
                    None if params.occasion == "start" else params.session
                )
            warnings = warnings or await self._capture.news()
        await self._mirror.sync()
        told, problems = await self._store.read(partial(self._tell, params))
        tokens = sum(event.tokens for event in told.events)
        # What a hook has stopped waiting for was not given.
        if told.events and call.peer.outbox.peer_reads():
            with suppress(Refusal):
                await self._store.maintain(lambda tx: tx.emit(*told.events), actor=call.actor)
        if params.occasion == "prompt" and (recalled := await self._recall(call, params, told)):
            told.texts.append(recalled.text)
            tokens += recalled.tokens
        return agents.Briefing(
            standing=told.standing,
            text="\n\n".join(filter(None, told.texts)),
            tokens=tokens,
            warnings=[*warnings, *problems],
        )

    @serves(agents.Handoff)
    async def handoff(self, _: Call, params: agents.Handoff) -> agents.Brief:
        folder = await probe(params.cwd)
        await self._follower.catch_up(params.session)

        def query(db: apsw.Connection) -> agents.Brief:
            if params.session:
                session = sessions.require(db, params.session)
                material = briefs.material(db, session)
            elif folder and (found := telling.unfinished(db, self._holds, folder.root, None)):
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

    def _tell(self, params: agents.Report, db: apsw.Connection) -> tuple[Told, list[str]]:
        """Also what the user should hear. In a project that cannot be told, global rules hold."""
        settings, problems = self._config.settings, []
        try:
            where = callers.resolve(db, settings, params.session, None)
        except Refusal as refusal:
            where = Caller(settings, session_id=params.session)
            problems.append(f"{refusal.message} {refusal.hint}")
        told = Teller(db, where, params, self._holds, self._claims, self._tokens.count).tell()
        if params.occasion not in wording.STANDING_OCCASIONS:
            return told, []
        if any(pause.covers(datetime.now(UTC)) for pause in retention.pauses(db)):
            problems.append("Recording is paused. `recall resume` ends that.")
        problems += (*self._mirror.warnings(), *where.settings.warnings, *self._blocked(db, where))
        problems += upgrades.warnings()
        return told, problems[:_WARNINGS_MAX]

    def _blocked(self, db: apsw.Connection, where: Caller) -> list[str]:
        """A harness may not show what a hook says at quit, so the next session says it again."""
        ended = {each.about.session for each in sessions.pending(db)} - {*self._holds.held(db)}
        try:
            for session in queries.among(db, where, ended)[-1:]:
                retention_terms.terms(db, self._config.settings, session.about).check_flush()
        except Refusal as refusal:
            return [f"{refusal.message} {refusal.hint}"]
        return []

    async def _recall(
        self, call: Call, params: agents.Report, told: Told
    ) -> recall.Recalled | None:
        left = params.max_bytes - fence.size("\n\n".join((told.standing, *told.texts, "")))
        if left < _RECALL_BYTES_MIN or not params.recall:
            return None
        asked = recall.Recall(
            query=params.prompt,
            session=params.session,
            auto=True,
            max_bytes=left,
            provider=told.provider,
        )
        try:
            return await self._router.invoke(call, asked)
        except Refusal:
            return None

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
            project=description.project_of(about),
            cwd=about.cwd,
            branch=about.branch,
            doing=doing,
            updated_at=sql.moment_if_any(session.updated_at),
            own=about.session == own,
            claims=self._claims.of(db, about.session),
        )


def _sighting(call: Call, params: agents.Report) -> Sighting:
    return Sighting(
        session=params.session,
        harness=params.harness,
        cwd=call.sent.cwd,
        transcript=call.sent.transcript,
        subagent_transcript=call.sent.subagent_transcript,
        overrides=params.overrides,
        process=processes.harness_process(call.peer.pid, params.harness, call.sent.cwd),
        peer=call.peer,
        actor=call.actor,
    )
