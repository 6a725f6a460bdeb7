"""The methods that switch retention, and show what it does."""

from datetime import UTC, datetime

import apsw
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.erasure import Erasure
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.callers import callers
from recalld.features.capture import recording
from recalld.features.capture.files import size_of
from recalld.features.capture.follower import Follower
from recalld.features.capture.intake import Intake
from recalld.features.capture.loading import Reading
from recalld.features.leases.events import Ended
from recalld.features.projects import queries as projects
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import probe, register
from recalld.features.retention import exclusions, retention_terms
from recalld.features.retention.events import Paused, ProjectSwitched, Released, Resumed
from recalld.features.retention.queries import pauses
from recalld.features.retention.unstored import Unstored
from recalld.features.sessions import commands, queries, session_holds
from recalld.features.sessions.events import Described
from recalld.features.sessions.queries import Session
from recalld_protocol import retention
from recalld_protocol.errors import Refusal


class RetentionSwitches(Service):
    """Each switch first reads the transcripts, so that it applies from this moment exactly."""

    def __init__(
        self, store: Store, config: Config, intake: Intake, follower: Follower, unstored: Unstored
    ) -> None:
        self._store = store
        self._config = config
        self._intake = intake
        self._follower = follower
        self._unstored = unstored
        store.listen(Ended, self._hold_ended)

    @serves(retention.Get)
    async def get(self, _: Call, params: retention.Get) -> retention.Retention:
        folder = await probe(params.cwd)
        if params.session:
            await self._follower.catch_up(params.session)
        return await self._store.read(lambda db: self._state(db, params.session, folder))

    @serves(retention.Set)
    async def set(self, call: Call, params: retention.Set) -> retention.Retention:
        if (params.session is None) == (params.cwd is None):
            raise Refusal(
                "invalid_params",
                "Retention is switched for one session or one project.",
                "Give either `session` or `cwd`.",
            )
        folder = await probe(call.sent.cwd)
        await self._follower.catch_up(params.session)

        backfilled: list[Described] = []

        def decide(tx: Transaction) -> retention.Retention:
            if folder:
                own = register(tx, folder).project
                for project in filter(None, (own, projects.merged_into(tx.db, own))):
                    tx.emit(ProjectSwitched(project=project, retained=params.retained))
            else:
                session = queries.require(tx.db, params.session or "")
                commands.save(tx, session, replace(session.about, retained=params.retained))
            chosen = _covered(tx.db, params.session, folder) if params.backfill else []
            backfilled[:] = [each.about for each in chosen if self._backfill(tx, each)]
            return self._state(tx.db, params.session, folder)

        await self._store.write(call.actor, params, decide)
        for about in backfilled:
            self._unstored.forget(about.session)
            if about.path and size_of(about.path):
                await self._intake.read(Reading(about.path, session=about.session, afresh=True))
        return await self._store.read(lambda db: self._state(db, params.session, folder))

    @serves(retention.Pause)
    async def pause(self, call: Call, params: retention.Pause) -> retention.Retention:
        if params.until and params.until <= datetime.now(UTC):
            raise Refusal("invalid_params", "That time has passed.", "Give a later `until`.")
        return await self._switch(call, params, Paused(until=params.until))

    @serves(retention.Resume)
    async def resume(self, call: Call, params: retention.Resume) -> retention.Retention:
        return await self._switch(call, params, Resumed())

    @serves(retention.Preview)
    async def preview(self, _: Call, params: retention.Preview) -> retention.Outlook:
        await self._follower.catch_up(params.session)

        def query(db: apsw.Connection) -> retention.Outlook:
            session = queries.require(db, params.session)
            terms = retention_terms.terms(db, self._config.settings, session.about)
            blocked = None
            try:
                callers.settle(db, self._config.settings, session.about)
                terms.check_flush()
            except Refusal as refusal:
                blocked = f"{refusal.message} {refusal.hint}"
            return retention.Outlook(
                portions=exclusions.portions(db, session, terms.policy),
                pending=session.size - session.flushed,
                outdated=bool(session.flushed) and session.policy != terms.policy,
                blocked=blocked,
            )

        return await self._store.read(query)

    async def erase(self, erasure: Erasure) -> None:
        self._unstored.erase(erasure)

    def health(self, db: apsw.Connection) -> dict[str, bool]:
        now = datetime.now(UTC)
        return {"paused": any(pause.covers(now) for pause in pauses(db))}

    async def _switch(
        self, call: Call, params: retention.Pause | retention.Resume, event: Paused | Resumed
    ) -> retention.Retention:
        await self._follower.catch_up()

        def decide(tx: Transaction) -> retention.Retention:
            tx.emit(event)
            return self._state(tx.db, None, None)

        return await self._store.write(call.actor, params, decide)

    def _backfill(self, tx: Transaction, session: Session) -> bool:
        settings, id = self._config.settings, session.about.session
        terms = retention_terms.terms(tx.db, settings, session.about)
        if not terms.retained:
            return False
        if exclusions.releasable(tx.db, session):
            tx.emit(Released(session=id))
        if not session.about.path:
            recording.append(tx, terms, session, self._unstored.of(id), live=False)
        recording.flush(tx, settings, [queries.require(tx.db, id)], "backfill")
        return True

    def _state(
        self, db: apsw.Connection, id: str | None, folder: Folder | None
    ) -> retention.Retention:
        about = queries.require(db, id).about if id else Described(session="")
        if folder and not id:
            about = callers.located(about, folder, projects.identify(db, folder)[0])
        terms = retention_terms.terms(db, self._config.settings, about)
        pause = terms.pause_at(datetime.now(UTC))
        covered = _covered(db, id, folder)
        return retention.Retention(
            retained=terms.retained and not pause,
            decided_by="pause" if pause else terms.decided_by,
            automatic=terms.settings.automatic,
            paused_until=pause.stop if pause else None,
            stored=sum(each.size for each in covered),
            unstored=sum(exclusions.releasable(db, each) for each in covered),
        )

    def _hold_ended(self, event: Ended) -> None:
        if event.reason in ("released", "expired") and (session := session_holds.session_of(event)):
            self._unstored.forget(session)


def _covered(db: apsw.Connection, session: str | None, folder: Folder | None) -> list[Session]:
    """The sessions that a switch governs."""
    if session:
        return queries.with_subagents(db, session)
    project = projects.identify(db, folder)[0].project if folder else None
    clause = "WHERE coalesce(?1 IN (folder, project), ?1 IS NULL)"
    return list(queries.select(db, clause, (projects.merged_into(db, project) or project,)))
