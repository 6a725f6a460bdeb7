from recalld.core.config import Config
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.capture import recording
from recalld.features.capture.flusher import Flusher
from recalld.features.capture.follower import Follower
from recalld.features.projects.methods import probe
from recalld.features.retention import retention_terms
from recalld.features.retention.unstored import Unstored
from recalld.features.sessions import content, late_indexer, placement, purging, queries
from recalld.features.sessions.events import Compacted, Moved
from recalld.features.sessions.session_holds import Holds
from recalld_protocol import sessions


class Recorder(Service):
    def __init__(
        self,
        store: Store,
        config: Config,
        holds: Holds,
        flusher: Flusher,
        follower: Follower,
        unstored: Unstored,
        indexer: late_indexer.LateIndexer,
    ) -> None:
        self._store = store
        self._config = config
        self._holds = holds
        self._flusher = flusher
        self._follower = follower
        self._unstored = unstored
        self._indexer = indexer

    @serves(sessions.Open)
    async def open(self, call: Call, params: sessions.Open) -> sessions.Opened:
        folder = await probe(call.sent.cwd)
        await self._follower.before_launch(params.session, params.overrides)

        def decide(tx: Transaction) -> sessions.Opened:
            known = {
                "harness": params.harness,
                "parent": params.parent,
                "branch": folder and folder.branch,
                "overrides": params.overrides,
            }
            session = recording.describe(tx, self._config.settings, params.session, folder, **known)
            peer = None if params.ttl_ms else call.peer
            token = self._holds.take(tx, session.about, params.ttl_ms, peer)
            return sessions.Opened(params.session, token)

        return await self._store.write(call.actor, params, decide)

    @serves(sessions.Append)
    async def append(self, call: Call, params: sessions.Append) -> sessions.Appended:
        unstored: list[placement.Arrival] = []

        def decide(tx: Transaction) -> sessions.Appended:
            arrivals = [
                placement.Arrival(entry.id, entry.parent, content.recorded(sent, entry))
                for sent, entry in zip(call.sent.entries, params.entries, strict=True)
            ]
            session = recording.describe(tx, self._config.settings, params.session)
            terms = retention_terms.terms(tx.db, self._config.settings, session.about)
            outcome = recording.append(tx, terms, session, arrivals, live=True)
            unstored[:] = outcome.unstored
            return sessions.Appended(len(outcome.placed))

        stored = await self._store.write(call.actor, params, decide)
        if late_indexer.is_large(block for entry in params.entries for block in entry.blocks):
            await self._indexer.finish()
        return sessions.Appended(stored.appended + self._unstored.add(params.session, unstored))

    @serves(sessions.Event)
    async def event(self, call: Call, params: sessions.Event) -> sessions.Flushed:
        await self._follower.catch_up(params.session)
        # Retention may have kept the new leaf off the disk.
        off_disk = params.leaf and self._unstored.move(params.session, params.leaf)

        def decide(tx: Transaction) -> sessions.Flushed:
            session = queries.require(tx.db, params.session)
            erased = purging.lacks(tx.db, session, params.leaf)
            if params.leaf and not off_disk and not erased:
                leaf = queries.position_of(tx.db, session, params.leaf)
                if leaf != session.leaf:
                    key = queries.at_position(tx.db, session, leaf)[1]
                    tx.emit(Moved(session=params.session, leaf=key))
            if params.event == "compact":
                tx.emit(Compacted(session=params.session))
            if params.event == "quit":
                self._holds.release(tx, params.session, call.peer)
            return self._flusher.on_event(tx, session, params.event)

        return await self._store.write(call.actor, params, decide)

    @serves(sessions.Flush)
    async def flush(self, call: Call, params: sessions.Flush) -> sessions.Flushed:
        await self._follower.catch_up(params.session)

        def decide(tx: Transaction) -> sessions.Flushed:
            if params.session:
                chosen = queries.with_subagents(tx.db, params.session)
            else:
                chosen = list(queries.select(tx.db, "")) if params.again else queries.pending(tx.db)
            return recording.flush(tx, self._config.settings, chosen, "manual", again=params.again)

        return await self._store.write(call.actor, params, decide)
