"""Recording what is new in a transcript, in slices, behind the requests that someone waits for."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import trio
from msgspec.structs import replace

from recalld.config import Config
from recalld.privacy import Privacy
from recalld.projects.folders import Folder
from recalld.projects.methods import probe
from recalld.sessions import erasing, keeping, queries, recording, sources
from recalld.sessions.events import Described, SourceRead
from recalld.sessions.flushing import Flusher
from recalld.sessions.holding import Holds
from recalld.sessions.queries import Session
from recalld.sessions.recording import Outcome
from recalld.sessions.transcripts import traces
from recalld.sessions.transcripts.reader import SLICE_BYTES, Reader, Slice
from recalld.sessions.unstored import Unstored
from recalld.store.store import Store
from recalld.store.writer import Transaction
from recalld_protocol import limits
from recalld_protocol.common import Write

_SLICE_BYTES_BESIDE_AGENTS = 32 * 1024


@dataclass(frozen=True)
class Reading:
    """A `live` file is one that an agent is writing. Any other is flushed at its end.

    `session` is what the harness calls the session, whatever the file says.
    """

    path: str
    live: bool = False
    session: str | None = None
    afresh: bool = False
    # Read only for the sake of a fork.
    ancestor: bool = False
    actor: str = "daemon"
    request: Write[Any] | None = None


@dataclass(frozen=True)
class Recorded:
    part: Slice
    offset: int
    outcome: Outcome
    blocked: Sequence[str]


class Intake:
    def __init__(
        self,
        store: Store,
        config: Config,
        privacy: Privacy,
        holds: Holds,
        flusher: Flusher,
        unstored: Unstored,
    ) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._holds = holds
        self._flusher = flusher
        self._unstored = unstored
        self._locks: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()

    async def read(
        self, reading: Reading, report: Callable[[Recorded], Awaitable[None]] | None = None
    ) -> None:
        """Raises OSError, NotATranscript or Refusal."""
        async with self._locks.setdefault(reading.path, trio.Lock()):
            background = not reading.live
            query = partial(sources.progress, path=reading.path)
            earlier = await self._store.read(query, background=background)
            if not earlier and not reading.ancestor:
                # Their entries must be known as withheld before this file's copies come.
                for path in await trio.to_thread.run_sync(
                    traces.unretained_ancestors, reading.path
                ):
                    await self.read(Reading(path, ancestor=True, actor=reading.actor))
            reader = await trio.to_thread.run_sync(
                Reader, reading.path, None if reading.afresh else earlier, self._privacy.redactor()
            )
            with closing(reader):
                folder = None
                while True:
                    if background:
                        await self._store.foreground.stand_back()
                    part = await trio.to_thread.run_sync(reader.next_slice, self._slice_bytes())
                    cwd = part.header.cwd
                    folder = folder or await probe(cwd if cwd and _is_absolute(cwd) else None)
                    outcome, blocked = await self._commit(reading, part, folder, background)
                    if report:
                        await report(Recorded(part, reader.offset, outcome, blocked))
                    if part.last:
                        return
                    background = True

    def _slice_bytes(self) -> int:
        """An agent's write waits for the slice in hand, so beside one the slices are small."""
        return _SLICE_BYTES_BESIDE_AGENTS if self._holds.recently_renewed() else SLICE_BYTES

    async def _commit(
        self, reading: Reading, part: Slice, folder: Folder | None, background: bool
    ) -> tuple[Outcome, Sequence[str]]:
        if not part.progress:
            return Outcome(), ()
        progress = replace(part.progress, session=reading.session or part.progress.session)
        decide: Callable[[Transaction], tuple[Outcome, Sequence[str]]] = partial(
            self._record, reading, not background, part, progress, folder
        )
        if reading.request:
            decide = self._store.fenced(reading.request, decide)
        outcome, blocked = await self._store.maintain(
            decide, actor=reading.actor, background=background
        )
        if reading.live:
            self._unstored.add(progress.session, outcome.unstored)
        return outcome, blocked

    def _record(
        self,
        reading: Reading,
        first: bool,
        part: Slice,
        progress: SourceRead,
        folder: Folder | None,
        tx: Transaction,
    ) -> tuple[Outcome, Sequence[str]]:
        settings, id = self._config.settings, progress.session
        live = reading.live
        known = {**part.header.about, "harness": progress.format, "path": progress.path}
        said = _said(known, queries.find(tx.db, id), reading)
        session = recording.describe(tx, settings, id, folder, **known)
        terms = keeping.terms(tx.db, settings, session.about)
        outcome = recording.append(tx, terms, session, part.arrivals, live=live)
        # A harness takes a session's name from what was said in it.
        sayable = terms.stores(tx.now) and not outcome.unstored
        if said and sayable and not erasing.was_purged(tx.db, id):
            recording.describe(tx, settings, id, **said)
        # Even a last slice that is empty may follow others.
        grew = bool(part.size) or not first
        if part.size:
            tx.emit(progress)
            if live:
                self._holds.prolong(tx, id)
        if not part.last:
            return outcome, ()
        session = queries.require(tx.db, id)
        if live:
            return outcome, self._flusher.on_late_entries(tx, session).blocked if grew else ()
        return outcome, recording.flush(tx, settings, [session], "import").blocked


def _said(known: dict[str, Any], stored: Session | None, reading: Reading) -> dict[str, Any]:
    """Take out of `known` what is made of the session's text, and what would undo a choice."""
    before = stored.about if stored else Described(session="")
    # epimetheus marks each new session unasked, which must not beat recalld's own default.
    if reading.live and known.get("marked") and before.marked is not False:
        del known["marked"]
    said: dict[str, Any] = {
        name: known.pop(name) for name in ("name", "tags", "extra_context") if name in known
    }
    if tags := said.pop("tags", None):
        said["tags"] = tuple(dict.fromkeys((*before.tags, *tags)))[: limits.TAGS_MAX]
    if reading.afresh and before.extra_context is not None:
        said.pop("extra_context", None)
    return said


def _is_absolute(cwd: str) -> bool:
    return cwd.startswith("/") and "\0" not in cwd
