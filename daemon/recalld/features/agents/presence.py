"""Knowing whether an agent that only runs hooks is still there."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import apsw
import trio

import recalld_harnesses as harnesses
from recalld.core.concurrency import Bell
from recalld.core.config import Config
from recalld.core.host import exits
from recalld.core.server.calls import Peer
from recalld.core.service import Service
from recalld.core.store import rehearsal
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.agents import queries
from recalld.features.agents.events import Attached
from recalld.features.agents.settings import AgentSettings
from recalld.features.callers import callers
from recalld.features.capture import recording, sources
from recalld.features.capture.events import Followed
from recalld.features.capture.follower import Follower
from recalld.features.projects.folders import Folder
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.session_holds import Holds
from recalld_protocol import limits, processes
from recalld_protocol.errors import Refusal
from recalld_protocol.processes import Process


@dataclass(frozen=True)
class Sighting:
    """An agent as one report shows it. One that is not `alive` has only left its transcript.

    If it is `backdated`, its launch's settings also cover the lines that are still unread.
    """

    session: str
    harness: str
    folder: Folder | None
    transcript: str | None
    subagent_transcript: str | None
    overrides: dict[str, str] | None
    process: Process | None
    alive: bool = True
    backdated: bool = False
    peer: Peer | None = None
    actor: str = "daemon"

    @cached_property
    def transcripts(self) -> list[Followed]:
        return [
            Followed(session=self.session, path=os.path.realpath(path), subagent=subagent)
            for path, subagent in ((self.transcript, False), (self.subagent_transcript, True))
            if path
        ]


class Presence(Service):
    def __init__(self, store: Store, config: Config, holds: Holds, follower: Follower) -> None:
        self._store = store
        self._config = config
        self._holds = holds
        self._follower = follower
        self._watched: dict[Process, set[str]] = {}
        self._changed = Bell()

    async def note(self, seen: Sighting) -> None:
        """Hold the session, and follow its transcripts."""
        if not seen.backdated:
            await self._follower.before_launch(seen.session, seen.overrides)
        await self._store.maintain(partial(self._record, seen), actor=seen.actor)
        self.follow(seen)

    def renew(self, db: apsw.Connection, seen: Sighting) -> bool:
        """Prolong the hold, which is not logged. False if there is news, which needs `note`."""
        return not rehearsal.needs_writer(db, partial(self._record, seen))

    def follow(self, seen: Sighting) -> None:
        for each in seen.transcripts:
            self._follower.follow(each, held=seen.alive and not each.subagent)
        if seen.process and seen.alive:
            self._watch(seen.process, seen.session)

    async def start(self) -> None:
        def query(db: apsw.Connection) -> list[Attached]:
            found = (queries.attached(db, session) for session in self._holds.held(db))
            return [each[0] for each in found if each]

        for agent in await self._store.read(query):
            if agent.process:
                self._watch(agent.process, agent.session)
        for process in [each for each in self._watched if not processes.is_running(each)]:
            await self._ended(process)

    async def run(self) -> None:
        awaited: set[Process] = set()

        async def outlive(process: Process) -> None:
            await exits.wait_for(process)
            await self._ended(process)
            awaited.discard(process)
            self._changed.ring()

        async with trio.open_nursery() as nursery:
            while True:
                for process in self._watched.keys() - awaited:
                    awaited.add(process)
                    nursery.start_soon(outlive, process)
                await self._changed.wait()

    def _record(self, seen: Sighting, tx: Transaction) -> None:
        known: dict[str, object] = {
            "harness": seen.harness,
            "branch": seen.folder and seen.folder.branch,
            "overrides": seen.overrides,
        }
        stored = sessions.find(tx.db, seen.session)
        if seen.transcript and not (stored and stored.about.path):
            known["path"] = seen.transcripts[0].path
        session = recording.describe(tx, self._config.settings, seen.session, seen.folder, **known)
        tx.emit(*(each for each in seen.transcripts if not sources.is_followed(tx.db, each)))
        last = queries.attached(tx.db, seen.session)
        if last and seen.process and not seen.folder and harnesses.serves_many(seen.process):
            # A report without a folder cannot tell which of a server's terminals it is from.
            seen = replace(seen, process=last[0].process)
        event = Attached(session=seen.session, harness=seen.harness, process=seen.process)
        if not last or last[0] != event or not self._holds.is_held(tx.db, seen.session):
            tx.emit(event)
        connected = seen.peer and self._holds.of(tx.db, seen.session, seen.peer)
        if seen.alive and not connected:
            own = callers.settings_of(tx.db, self._config.settings, session.about).settings
            self._holds.take(tx, session.about, _term_ms(seen.process, own[AgentSettings]), None)

    def _watch(self, process: Process, session: str) -> None:
        self._watched.setdefault(process, set()).add(session)
        self._changed.ring()

    async def _ended(self, process: Process) -> None:
        with suppress(Refusal):
            await self._store.maintain(partial(self._lose, process, self._watched.pop(process)))

    def _lose(self, process: Process, sessions: set[str], tx: Transaction) -> None:
        for session in sorted(sessions):
            # Another process may have resumed the session meanwhile.
            if (last := queries.attached(tx.db, session)) and last[0].process == process:
                self._holds.lose(tx, session)


def _term_ms(process: Process | None, settings: AgentSettings) -> int:
    if process and not harnesses.serves_many(process):
        return limits.LEASE_MS_MAX
    return max(1, round(settings.silence_minutes * 60_000))
