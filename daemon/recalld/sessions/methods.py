from typing import Any

import apsw
from msgspec import UNSET
from msgspec.structs import replace

from recalld import tags
from recalld.capability import Capability, page
from recalld.config import Config
from recalld.leases.keeper import Keeper
from recalld.projects.methods import probe
from recalld.server.calls import Call, serves
from recalld.sessions import content, context, evidence, queries, recording, rules
from recalld.sessions.events import Compacted, Moved
from recalld.sessions.flushing import LEASE_PREFIX, Flusher
from recalld.sessions.queries import Session
from recalld.store import sql
from recalld.store.store import Store
from recalld.store.writer import Transaction
from recalld.text.synonyms import SynonymFile
from recalld_protocol import sessions


class Sessions(Capability):
    def __init__(
        self, store: Store, config: Config, keeper: Keeper, flusher: Flusher, synonyms: SynonymFile
    ) -> None:
        self._store = store
        self._config = config
        self._keeper = keeper
        self._flusher = flusher
        self._synonyms = synonyms

    @serves(sessions.Open)
    async def open(self, call: Call, params: sessions.Open) -> sessions.Opened:
        """The hold is shared, so that an agent's hooks and tools can all have it."""
        folder = await probe(call.sent.cwd)
        peer = None if params.ttl_ms else call.peer
        name = LEASE_PREFIX + params.session

        def decide(tx: Transaction) -> sessions.Opened:
            known = {
                "harness": params.harness,
                "parent": params.parent,
                "branch": folder and folder.branch,
            }
            about = recording.describe(
                tx, self._config.settings, params.session, folder, **known
            ).about
            for lease in self._keeper.live(tx.db, name):
                if self._keeper.peer_of(lease) is peer:
                    self._keeper.renew(tx, lease, params.ttl_ms)
                    return sessions.Opened(params.session, lease.token)
            token = self._keeper.grant(tx, name, "shared", about.harness, params.ttl_ms, peer)
            return sessions.Opened(params.session, token)

        return await self._store.write(call.actor, params, decide)

    @serves(sessions.Append)
    async def append(self, call: Call, params: sessions.Append) -> sessions.Appended:
        def decide(tx: Transaction) -> sessions.Appended:
            arrivals = [
                rules.Arrival(entry.id, entry.parent, content.recorded(sent, entry))
                for sent, entry in zip(call.sent.entries, params.entries, strict=True)
            ]
            session = recording.describe(tx, self._config.settings, params.session)
            return sessions.Appended(len(recording.append(tx, session, arrivals).entries))

        return await self._store.write(call.actor, params, decide)

    @serves(sessions.Event)
    async def event(self, call: Call, params: sessions.Event) -> sessions.Flushed:
        def decide(tx: Transaction) -> sessions.Flushed:
            session = queries.require(tx.db, params.session)
            if (
                params.leaf
                and (leaf := queries.position_of(tx.db, session, params.leaf)) != session.leaf
            ):
                tx.emit(
                    Moved(session=params.session, leaf=queries.at_position(tx.db, session, leaf)[1])
                )
            if params.event == "compact":
                tx.emit(Compacted(session=params.session))
            if params.event == "quit":
                for lease in self._keeper.live(tx.db, LEASE_PREFIX + params.session):
                    if self._keeper.peer_of(lease) in (call.peer, None):
                        self._keeper.release(tx, lease)
            return self._flusher.on_event(tx, session, params.event)

        return await self._store.write(call.actor, params, decide)

    @serves(sessions.Flush)
    async def flush(self, call: Call, params: sessions.Flush) -> sessions.Flushed:
        def decide(tx: Transaction) -> sessions.Flushed:
            chosen = (
                [queries.require(tx.db, params.session)]
                if params.session
                else queries.pending(tx.db)
            )
            return recording.flush(tx, self._config.settings, chosen, "manual")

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
            return sessions.Transcript(
                self._shown(db, session), entries, more and params.offset + more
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
            started_at=None if session.started_at is None else sql.moment(session.started_at),
            updated_at=None if session.updated_at is None else sql.moment(session.updated_at),
            entries=session.size,
            pending=session.size - session.flushed,
            held=self._flusher.is_held(db, about.session),
            excluded=about.excluded,
            subagent=about.subagent,
            extra_context=about.extra_context,
        )
