from collections.abc import Callable
from contextlib import suppress
from functools import partial

import apsw
import trio

from recalld.core.concurrency import Bell
from recalld.core.config import Config
from recalld.core.privacy import audience
from recalld.core.privacy.audience import Audience
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.core.text import fence
from recalld.core.text.tokens import TokenCounter
from recalld.features.capture.follower import Follower
from recalld.features.compaction import queries, sections, summariser
from recalld.features.compaction.events import Summarised
from recalld.features.compaction.planner import Planning, Work
from recalld.features.jobs import queries as jobs
from recalld.features.jobs.board import Board
from recalld.features.jobs.queries import Wanted
from recalld.features.retention.unstored import Unstored
from recalld.features.sessions import queries as sessions
from recalld_protocol import compaction
from recalld_protocol.errors import Refusal

PREAMBLE = (
    "A summary of this session's earlier messages; recall_sessions finds them in full."
    " The user's constraints in it still hold."
)

Planner = Callable[[apsw.Connection], Planning]


class Compactor(Service):
    def __init__(
        self,
        store: Store,
        config: Config,
        board: Board,
        tokens: TokenCounter,
        follower: Follower,
        unstored: Unstored,
    ) -> None:
        self._store = store
        self._config = config
        self._board = board
        self._tokens = tokens
        self._follower = follower
        self._unstored = unstored
        self._wishes: dict[str, tuple[str, str]] = {}
        self._wished = Bell()
        board.recipes["summary"] = summariser.Summariser(tokens.count)

    @serves(compaction.Compact)
    async def compact(self, call: Call, params: compaction.Compact) -> compaction.Compaction:
        reader = audience.of(self._config.settings, call.provider)
        through = await self._through(params.session, params.through)
        planner = partial(self._planning, params.session, through, reader)
        root = await self._queue(planner, call.actor) if self._board.enabled else None
        if root:
            with trio.move_on_after(params.wait_ms / 1000):
                await self._board.ended(root)

        def choose(db: apsw.Connection) -> Summarised:
            planning = planner(db)
            made = (queries.find(db, root) if root else None) or planning.base()
            whole = made and made.cover.entries == len(planning.links)
            return made if made and whole else planning.extractive()

        summary = await self._store.derive(choose, _keep, actor=call.actor)
        return await self._store.read(lambda db: self._shown(db, summary, reader, params))

    @serves(compaction.PreviewCompaction)
    async def preview(
        self, call: Call, params: compaction.PreviewCompaction
    ) -> compaction.CompactionPreview:
        reader = audience.of(self._config.settings, call.provider)
        through = await self._through(params.session, params.through)

        def query(db: apsw.Connection) -> compaction.CompactionPreview:
            planning = self._planning(params.session, through, reader, db)
            work, named = planning.work(self._tokens.count), partial(queries.entry_id, db)
            steps = [
                compaction.CompactionStep(
                    id=step.id,
                    first=named(planning.session, step.cover.first),
                    last=named(planning.session, step.cover.last),
                    entries=step.cover.entries,
                    children=list(step.cover.children),
                    level=step.cover.level,
                    tokens=step.tokens,
                )
                for step in work.steps
                if not queries.find(db, step.id)
            ]
            return compaction.CompactionPreview(
                entries=len(planning.links),
                jobs_enabled=self._board.enabled,
                base=work.base.id if work.base else None,
                steps=steps,
                extractive=sections.render(planning.extractive().sections),
            )

        return await self._store.read(query)

    @serves(compaction.GetSummaryGraph)
    async def graph(
        self, call: Call, params: compaction.GetSummaryGraph
    ) -> compaction.SummaryGraph:
        reader = audience.of_listing(self._config.settings, call.provider)
        found = await self._store.read(
            lambda db: queries.nodes(db, sessions.require(db, params.session), reader)
        )
        return compaction.SummaryGraph(found)

    def wish(self, session: str, through: str, provider: str) -> None:
        """Have a model summarise the branch through that entry, in the background."""
        if self._board.enabled and not self._unstored.of(session):
            self._wishes[session] = through, provider
            self._wished.ring()

    async def run(self) -> None:
        while True:
            if not self._wishes:
                await self._wished.wait()
            session, wish = next(iter(self._wishes.items()))
            # A plan has its extracts, so a wish that cannot be met costs it nothing.
            with suppress(Refusal):
                reader = audience.of(self._config.settings, wish[1])
                planner = partial(self._planning, session, wish[0], reader)
                await self._queue(planner, "daemon", unasked=True)
            if self._wishes.get(session) == wish:
                del self._wishes[session]

    def backlog(self) -> int:
        return len(self._wishes)

    async def _through(self, session: str, entry: str | None) -> str | None:
        """The entry is fixed here, since the leaf may move while a model works."""
        await self._follower.catch_up(session)
        if self._unstored.of(session):
            raise Refusal(
                "conflict",
                f"Retention keeps entries of {session} off the disk, and so their summary.",
                "Let the harness compact it, or switch retention on and backfill.",
            )

        def leaf(db: apsw.Connection) -> str | None:
            found = sessions.require(db, session)
            return sessions.at_position(db, found, found.leaf)[2] if found.leaf else None

        return entry or await self._store.read(leaf)

    def _planning(
        self, id: str, through: str | None, reader: Audience, db: apsw.Connection
    ) -> Planning:
        session = sessions.require(db, id)
        last = sessions.position_of(db, session, through) if through else None
        return Planning(db, self._config.settings, session, last, reader)

    async def _queue(self, planner: Planner, actor: str, *, unasked: bool = False) -> str | None:
        """The id that the summary will have, unless no model is to make one now."""

        def plan(db: apsw.Connection) -> Work | None:
            planning = planner(db)
            busy = jobs.count_open(db, Wanted(planning.session.about.session, ["summary"]))
            if unasked and (busy or not planning.settings.background):
                return None
            return planning.work(self._tokens.count)

        def decide(tx: Transaction, work: Work | None) -> str | None:
            if not work:
                return None
            new = [
                job
                for job in work.jobs
                if not queries.find(tx.db, job.job) and not jobs.is_open(tx.db, job.job)
            ]
            if new and max(job.tokens for job in new) > self._board.tokens_left(tx.db):
                return None
            if work.overflow:
                _keep(tx, work.overflow)
            tx.emit(*new)
            return work.root

        return await self._store.derive(plan, decide, actor=actor, background=unasked)

    def _shown(
        self, db: apsw.Connection, summary: Summarised, reader: Audience, params: compaction.Compact
    ) -> compaction.Compaction:
        found = queries.nodes(db, sessions.require(db, summary.session), reader, summary.id)
        if not found:
            raise Refusal("conflict", "A purge took the summary meanwhile.", "Ask again.")
        for version in sections.versions(summary.sections):
            quoted = reader.quoted(version, summary.classification) or ""
            text = fence.block([fence.item(f"summary {summary.id}", quoted)], PREAMBLE)
            if (tokens := self._tokens.count(text)) <= (params.max_tokens or tokens):
                waiting = jobs.count_open(db, Wanted(summary.session, ["summary"]))
                return compaction.Compaction(
                    summary=found[0], text=text, tokens=tokens, open_jobs=waiting
                )
        raise Refusal("limit", f"The shortest summary has {tokens} tokens.", "Allow more.")


def _keep(tx: Transaction, summary: Summarised) -> Summarised:
    if not queries.find(tx.db, summary.id):
        tx.emit(summary)
    return summary
