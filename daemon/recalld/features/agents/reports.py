"""An agent's report: it becomes cues, one snapshot answers them, and at most one write follows.

Only a report with news of the session itself, such as its first, is logged before that.
"""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import apsw
import trio

import recalld_harnesses as harnesses
from recalld.core.config import Config
from recalld.core.rebuild import Rebuild
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.early import EarlyModel
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.agents import cues, queries, upgrades, wording
from recalld.features.agents.briefing import Briefer
from recalld.features.agents.capture_health import CaptureHealth
from recalld.features.agents.cues import Cue, Start, Subagent
from recalld.features.agents.draft import Draft
from recalld.features.agents.presence import Presence, Sighting
from recalld.features.agents.spool import Spool
from recalld.features.callers import callers
from recalld.features.callers.callers import Caller
from recalld.features.capture import recording
from recalld.features.capture.follower import Follower
from recalld.features.memory.mirror import Mirror
from recalld.features.projects.methods import probe
from recalld.features.recall import remote_source
from recalld.features.recall.budget import Room
from recalld.features.recall.methods import Recall
from recalld.features.retention import queries as retention
from recalld.features.retention import retention_terms
from recalld.features.sessions import queries as sessions
from recalld_protocol import agents
from recalld_protocol.errors import Refusal

# A brief wants the transcript's last lines, but an agent must not wait for a long one.
_CATCH_UP_SECONDS = 1
_WARNINGS_MAX = 3

# The draft, if there were cues, and what the user should hear.
_Answer = tuple[Draft | None, list[str]]


class Reports(Service):
    def __init__(
        self,
        store: Store,
        config: Config,
        mirror: Mirror,
        follower: Follower,
        presence: Presence,
        spool: Spool,
        capture: CaptureHealth,
        briefer: Briefer,
        recall: Recall,
        rebuild: Rebuild,
    ) -> None:
        self._store = store
        self._config = config
        self._mirror = mirror
        self._follower = follower
        self._presence = presence
        self._spool = spool
        self._capture = capture
        self._briefer = briefer
        self._recall = recall
        self._rebuild = rebuild
        self._briefed_early: set[str] = set()

    @serves(agents.Report)
    async def report(self, call: Call, params: agents.Report) -> agents.Briefing:
        if early := self._store.early:
            return await self._report_early(early, await _sighting(call, params), params)
        # Background work stands back for all of it, and not only for each step.
        with self._store.foreground.running():
            # A note may forbid storing lines that this report would have read.
            await self._spool.drain()
            draft, warnings = await self._answer(await _sighting(call, params), params)
            if not draft:
                return agents.Briefing(warnings=warnings)
            await self._briefer.finish(draft)
            await self._recall.log_given(call, draft.events)
        return agents.Briefing(
            standing=draft.standing,
            text="\n\n".join(draft.texts),
            tokens=sum(event.tokens for event in draft.events),
            warnings=warnings,
        )

    async def _report_early(
        self, early: EarlyModel, seen: Sighting, params: agents.Report
    ) -> agents.Briefing:
        """During a rebuild: only rules and pins. The first prompt after it gets a whole start."""
        with suppress(OSError):
            self._spool.leave(seen)
        asked: list[Cue] = [cue for cue in cues.of(params) if isinstance(cue, Start | Subagent)]
        if params.occasion == "prompt" and seen.session not in self._briefed_early:
            asked = [Start("resume")]
        if not asked:
            return agents.Briefing()

        def decide(send: remote_source.Send, tx: Transaction) -> _Answer:
            self._mirror.take_edit(tx)
            known = {"harness": seen.harness, "overrides": seen.overrides}
            recording.describe(tx, self._config.settings, seen.session, seen.folder, **known)
            return self._brief(params, asked, send, tx.db)

        async with remote_source.sending() as send:
            draft, warnings = await early.suppose(partial(decide, send))
        if not draft or not draft.events:
            return agents.Briefing(warnings=warnings)
        if params.occasion != "subagent":
            self._briefed_early.add(seen.session)
            if progress := self._rebuild.progress:
                warnings.append(wording.REBUILDING.format(progress.in_words()))
        tokens = sum(event.tokens for event in draft.events)
        return agents.Briefing(standing=draft.standing, tokens=tokens, warnings=warnings)

    async def _answer(self, seen: Sighting, params: agents.Report) -> _Answer:
        asked = cues.of(params)
        starts = any(isinstance(cue, Start) for cue in asked)
        if asked:
            await self._mirror.sync()
        if not starts and (answer := await self._unless_news(seen, params, asked)):
            return answer
        warnings = await self._note(seen)
        if starts:
            with trio.move_on_after(_CATCH_UP_SECONDS):
                await self._follower.catch_up(seen.session)
                if params.occasion == "start":
                    # One of them may just have taken up the work that would be handed off.
                    near = await self._store.read(partial(queries.neighbours, session=seen.session))
                    await self._follower.catch_up_on_changes(also=near)
            warnings = warnings or await self._capture.news()
        async with remote_source.sending() as send:
            draft, problems = await self._store.read(partial(self._brief, params, asked, send))
        return draft, [*warnings, *problems]

    async def _unless_news(
        self, seen: Sighting, params: agents.Report, asked: list[Cue]
    ) -> _Answer | None:
        """The usual case, which does not wait for the writer: the session is known and held."""
        renewed = False

        def query(send: remote_source.Send, db: apsw.Connection) -> _Answer | None:
            nonlocal renewed
            renewed = self._presence.renew(db, seen)
            return self._brief(params, asked, send, db) if renewed else None

        try:
            async with remote_source.sending() as send:
                return await self._store.read(partial(query, send))
        finally:
            # Recording goes on even if the briefing is refused.
            if renewed:
                self._presence.follow(seen)

    async def _note(self, seen: Sighting) -> list[str]:
        """A session that is known already is briefed even while nothing can be written."""
        try:
            await self._presence.note(seen)
        except Refusal as refusal:
            if not await self._store.read(partial(sessions.find, session=seen.session)):
                raise
            return [f"Recording has stalled: {refusal.message} Run `recall doctor`."]
        return []

    def _brief(
        self, params: agents.Report, asked: list[Cue], send: remote_source.Send, db: apsw.Connection
    ) -> _Answer:
        """In a project that cannot be told, global rules hold."""
        if not asked:
            return None, []
        settings, problems = self._config.settings, []
        try:
            where = callers.resolve(db, settings, params.session, None)
        except Refusal as refusal:
            where = Caller(settings, session_id=params.session)
            problems.append(f"{refusal.message} {refusal.hint}")
        room = Room(params.max_bytes)
        briefer = self._briefer.estimating() if self._store.early else self._briefer
        draft = briefer.brief(
            db, where, asked, room, provider=params.provider, send=send, subagent=params.subagent
        )
        if params.occasion not in wording.STANDING_OCCASIONS:
            return draft, []
        if any(pause.covers(datetime.now(UTC)) for pause in retention.pauses(db)):
            problems.append("Recording is paused. `recall resume` ends that.")
        problems += (*self._mirror.warnings(), *where.settings.warnings, *self._blocked(db, where))
        problems += upgrades.warnings()
        return draft, problems[:_WARNINGS_MAX]

    def _blocked(self, db: apsw.Connection, where: Caller) -> list[str]:
        """A harness may not show what a hook says at quit, so the next session says it again."""
        try:
            for session in queries.last_left_pending(db, where):
                retention_terms.terms(db, self._config.settings, session.about).check_flush()
        except Refusal as refusal:
            return [f"{refusal.message} {refusal.hint}"]
        return []


async def _sighting(call: Call, params: agents.Report) -> Sighting:
    return Sighting(
        session=params.session,
        harness=params.harness,
        folder=await probe(call.sent.cwd),
        transcript=call.sent.transcript,
        subagent_transcript=call.sent.subagent_transcript,
        overrides=params.overrides,
        process=harnesses.process_of(params.harness, call.peer.pid, call.sent.cwd),
        peer=call.peer,
        actor=call.actor,
    )
