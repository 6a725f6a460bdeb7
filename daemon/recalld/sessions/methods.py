from typing import Any

import apsw
from msgspec import UNSET
from msgspec.structs import replace

from recalld import tags
from recalld.capability import Capability, page
from recalld.config import Config
from recalld.projects.methods import probe
from recalld.server.calls import Call, serves
from recalld.sessions import (
    content,
    context,
    erasing,
    evidence,
    indexing,
    keeping,
    queries,
    recording,
    rules,
)
from recalld.sessions.events import Compacted, Moved
from recalld.sessions.flushing import Flusher
from recalld.sessions.following import Follower
from recalld.sessions.holding import Holds
from recalld.sessions.queries import Session
from recalld.sessions.unstored import Unstored
from recalld.store import sql
from recalld.store.store import Store
from recalld.store.writer import Transaction
from recalld.text.synonyms import SynonymFile
from recalld_protocol import sessions


class Sessions(Capability):
    def __init__(
        self,
        store: Store,
        config: Config,
        holds: Holds,
        flusher: Flusher,
        follower: Follower,
        unstored: Unstored,
        indexer: indexing.LateIndexer,
        synonyms: SynonymFile,
    ) -> None:
        self._store = store
        self._config = config
        self._holds = holds
        self._flusher = flusher
        self._follower = follower
        self._unstored = unstored
        self._indexer = indexer
        self._synonyms = synonyms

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
        unstored: list[rules.Arrival] = []

        def decide(tx: Transaction) -> sessions.Appended:
            arrivals = [
                rules.Arrival(entry.id, entry.parent, content.recorded(sent, entry))
                for sent, entry in zip(call.sent.entries, params.entries, strict=True)
            ]
            session = recording.describe(tx, self._config.settings, params.session)
            terms = keeping.terms(tx.db, self._config.settings, session.about)
            outcome = recording.append(tx, terms, session, arrivals, live=True)
            unstored[:] = outcome.unstored
            return sessions.Appended(len(outcome.placed))

        stored = await self._store.write(call.actor, params, decide)
        if indexing.is_large(block for entry in params.entries for block in entry.blocks):
            await self._indexer.finish()
        return sessions.Appended(stored.appended + self._unstored.add(params.session, unstored))

    @serves(sessions.Event)
    async def event(self, call: Call, params: sessions.Event) -> sessions.Flushed:
        await self._follower.catch_up(params.session)
        # Retention may have kept the new leaf off the disk.
        off_disk = params.leaf and self._unstored.move(params.session, params.leaf)

        def decide(tx: Transaction) -> sessions.Flushed:
            session = queries.require(tx.db, params.session)
            erased = erasing.lacks(tx.db, session, params.leaf)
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

    @serves(sessions.Update)
    async def update(self, call: Call, params: sessions.Update) -> sessions.Session:
        def decide(tx: Transaction) -> str:
            session = queries.require(tx.db, params.session)
            about = session.about
            if params.name is not None:
                about = replace(about, name=params.name or None)
            if params.tags is not None:
                about = replace(about, tags=tags.expand(params.tags, rules.automatic_tags(about)))
            if params.extra_context is not UNSET:
                about = replace(about, extra_context=params.extra_context)
            if params.excluded is not None:
                about = replace(about, excluded=params.excluded)
            if params.detach:
                about = replace(about, detached=True, local_name=None)
            return recording.save(tx, session, about).about.session

        def present(db: apsw.Connection, session: str) -> sessions.Session:
            return self._shown(db, queries.require(db, session))

        return await self._store.write_and_show(call.actor, params, decide, str, present)

    @serves(sessions.List)
    async def list_sessions(self, _: Call, params: sessions.List) -> sessions.Sessions:
        folder = await probe(params.cwd)

        def query(db: apsw.Connection) -> sessions.Sessions:
            reach = context.resolve(db, self._config.settings, None, folder)
            found = queries.select(
                db,
                f"""
                WHERE {context.IN_PROJECT} AND coalesce(harness = :harness, 1)
                    AND (flushed < size OR NOT :pending)
                ORDER BY updated_at DESC NULLS FIRST, num DESC
                """,
                {**reach.bindings, "harness": params.harness, "pending": params.pending},
            )
            shown, following = page(found, params.offset, params.limit)
            return sessions.Sessions([self._shown(db, session) for session in shown], following)

        return await self._store.read(query)

    @serves(sessions.Read)
    async def read(self, _: Call, params: sessions.Read) -> sessions.Transcript:
        def query(db: apsw.Connection) -> sessions.Transcript:
            session = queries.require(db, params.session)
            start = queries.position_of(db, session, params.entry) if params.entry else 1
            found = queries.entries(
                db, session, start, params.offset, active_only=params.active_only
            )
            entries, more = page(found, 0, params.limit, lambda entry: entry.chars)
            earlier = queries.count_before(db, session, start, active_only=params.active_only)
            return sessions.Transcript(
                self._shown(db, session),
                entries,
                more and params.offset + more,
                earlier + params.offset,
            )

        return await self._store.read(query)

    @serves(sessions.Search)
    async def search(self, _: Call, params: sessions.Search) -> sessions.Evidence:
        folder = await probe(params.cwd)

        def query(db: apsw.Connection) -> sessions.Evidence:
            reach = context.resolve(db, self._config.settings, None, folder)
            return evidence.Search(db, reach, params).run(self._synonyms.current())

        return await self._store.read(query)

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        return queries.counts(db)

    def _shown(self, db: apsw.Connection, session: Session) -> sessions.Session:
        about = session.about
        return sessions.Session(
            id=about.session,
            harness=about.harness,
            name=about.name,
            cwd=about.cwd,
            project=rules.project_of(about),
            branch=about.branch,
            parent=about.parent,
            path=about.path,
            tags=list(about.tags),
            auto_tags=rules.all_automatic_tags(about),
            started_at=sql.moment_if_any(session.started_at),
            updated_at=sql.moment_if_any(session.updated_at),
            entries=session.size,
            pending=session.size - session.flushed,
            held=self._holds.is_held(db, about.session),
            excluded=about.excluded,
            subagent=about.subagent,
            extra_context=about.extra_context,
        )
