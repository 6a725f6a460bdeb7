from typing import Any

import apsw
from msgspec import UNSET
from msgspec.structs import replace

from recalld.core import tags
from recalld.core.config import Config
from recalld.core.paging import page
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store import sql
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.core.text.synonyms import SynonymFile
from recalld.features.callers import callers
from recalld.features.episodes import titles
from recalld.features.history import evidence, exchanges
from recalld.features.projects.methods import probe
from recalld.features.sessions import (
    commands,
    description,
    queries,
)
from recalld.features.sessions.queries import Session
from recalld.features.sessions.session_holds import Holds
from recalld_protocol import sessions


class History(Service):
    def __init__(self, store: Store, config: Config, holds: Holds, synonyms: SynonymFile) -> None:
        self._store = store
        self._config = config
        self._holds = holds
        self._synonyms = synonyms

    @serves(sessions.Update)
    async def update(self, call: Call, params: sessions.Update) -> sessions.Session:
        def decide(tx: Transaction) -> str:
            session = queries.require(tx.db, params.session)
            about = session.about
            if params.name is not None:
                about = replace(about, name=params.name or None)
            if params.tags is not None:
                about = replace(
                    about, tags=tags.expand(params.tags, description.automatic_tags(about))
                )
            if params.extra_context is not UNSET:
                about = replace(about, extra_context=params.extra_context)
            if params.excluded is not None:
                about = replace(about, excluded=params.excluded)
            if params.detach:
                about = replace(about, detached=True, local_name=None)
            return commands.save(tx, session, about).about.session

        def present(db: apsw.Connection, session: str) -> sessions.Session:
            return self._shown(db, queries.require(db, session))

        return await self._store.write_and_show(call.actor, params, decide, str, present)

    @serves(sessions.List)
    async def list_sessions(self, _: Call, params: sessions.List) -> sessions.Sessions:
        folder = await probe(params.cwd)

        def query(db: apsw.Connection) -> sessions.Sessions:
            reach = callers.resolve(db, self._config.settings, None, folder)
            found = queries.select(
                db,
                f"""
                WHERE {callers.IN_PROJECT} AND coalesce(harness = :harness, 1)
                    AND (flushed < size OR NOT :pending) AND (spawner IS NULL OR :subagents)
                ORDER BY updated_at DESC NULLS FIRST, num DESC
                """,
                {
                    **reach.bindings,
                    "harness": params.harness,
                    "pending": params.pending,
                    "subagents": params.subagents,
                },
            )
            shown, following = page(found, params.offset, params.limit)
            return sessions.Sessions([self._shown(db, session) for session in shown], following)

        return await self._store.read(query)

    @serves(sessions.Read)
    async def read(self, _: Call, params: sessions.Read) -> sessions.Transcript:
        def query(db: apsw.Connection) -> sessions.Transcript:
            session = queries.require(db, params.session)
            start = (
                queries.position_by_handle_or_id(db, session, params.entry) if params.entry else 1
            )
            earlier = queries.count_before(db, session, start, active_only=params.active_only)
            if params.exchange:
                entries = exchanges.around(db, session, start) if session.size else []
                return sessions.Transcript(self._shown(db, session), entries, None, earlier)
            found = queries.entries(
                db, session, start, params.offset, active_only=params.active_only
            )
            entries, more = page(found, 0, params.limit, lambda entry: entry.chars)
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
            reach = callers.resolve(db, self._config.settings, None, folder)
            return evidence.EvidenceSearch(db, reach, params).run(self._synonyms.current())

        return await self._store.read(query)

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        return queries.counts(db)

    def _shown(self, db: apsw.Connection, session: Session) -> sessions.Session:
        about = session.about
        return sessions.Session(
            id=about.session,
            harness=about.harness,
            name=about.name,
            title=titles.of(db, session),
            cwd=about.cwd,
            project=description.project_of(about),
            branch=about.branch,
            parent=about.parent,
            path=about.path,
            tags=list(about.tags),
            auto_tags=description.all_automatic_tags(about),
            started_at=sql.moment_if_any(session.started_at),
            updated_at=sql.moment_if_any(session.updated_at),
            entries=session.size,
            pending=session.size - session.flushed,
            held=self._holds.is_held(db, about.session),
            excluded=about.excluded,
            subagent=about.subagent,
            extra_context=about.extra_context,
        )
