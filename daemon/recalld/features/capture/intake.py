"""Recording what is new in a transcript, in slices, behind the requests that someone waits for."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import apsw
import trio
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.privacy.gate import Privacy
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.capture import ancestry, loading, recording, rereading, slices, sources
from recalld.features.capture.events import SourceRead
from recalld.features.capture.flusher import Flusher
from recalld.features.capture.loading import Loaded, Loader, Reading, Unreadable
from recalld.features.capture.reader import Notes, no_notes
from recalld.features.capture.recording import AppendOutcome
from recalld.features.capture.slices import Folders
from recalld.features.projects.folders import Folder
from recalld.features.projects.methods import probe
from recalld.features.retention import decision as retention
from recalld.features.retention.unstored import Unstored
from recalld.features.sessions import queries
from recalld.features.sessions.session_holds import Holds
from recalld_harnesses.shared.transcript import NotATranscript
from recalld_protocol.common import Write
from recalld_protocol.errors import Refusal

LOAD_BYTES = 512 * 1024
_LOAD_BYTES_BESIDE_AGENTS = 32 * 1024


@dataclass(frozen=True)
class RecordedSlice:
    loaded: Loaded
    outcome: AppendOutcome
    blocked: Sequence[str] = ()

    @property
    def reading(self) -> Reading:
        return self.loaded.reading


Report = Callable[[RecordedSlice | Unreadable], Awaitable[None]]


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
        self._notes: Notes = no_notes

    def read_notes_with(self, notes: Notes) -> None:
        self._notes = notes

    async def read(self, reading: Reading) -> None:
        """Raises OSError, NotATranscript or Refusal."""
        await self.read_all([reading], _raise_failure)

    async def read_all(
        self,
        readings: Sequence[Reading],
        report: Report,
        *,
        actor: str = "daemon",
        request: Write[Any] | None = None,
        ancestors: bool = True,
    ) -> None:
        """Record the files in this order, small ones in one commit.

        What stops one file is reported. What stops them all raises Refusal.
        """
        background = not any(reading.live for reading in readings)
        paths = sorted(reading.path for reading in readings)

        def progress(db: apsw.Connection) -> dict[str, SourceRead | None]:
            return {path: sources.progress(db, path) for path in paths}

        async with self._locked(paths):
            earlier = await self._store.read(progress, background=background)
            if outdated := [
                each for each in earlier.values() if each and rereading.is_outdated(each)
            ]:
                for each in outdated:
                    await self._reread(each)
                earlier = await self._store.read(progress, background=background)
            new = {path for path in paths if ancestors and not earlier[path]}
            ordered = readings
            if new:
                settings = self._config.settings
                ordered = await ancestry.with_unretained_ancestors(
                    self._store, settings, readings, new, self._notes
                )
            if len(ordered) == len(readings):
                loader = Loader(ordered, earlier, self._privacy.redactor(), self._notes)
                with closing(loader):
                    await self._take(loader, report, actor, request, background)
                return

        async def report_asked(result: RecordedSlice | Unreadable) -> None:
            if result.reading.path in earlier:
                await report(result)

        # There are more files to lock, and all locks are taken in one order.
        await self.read_all(ordered, report_asked, actor=actor, request=request, ancestors=False)

    async def bring_up_to_date(self, path: str) -> None:
        """Correct what an earlier edition read of the file, and read nothing further."""
        async with self._locked([path]):
            earlier = await self._store.read(partial(sources.progress, path=path), background=True)
            if earlier and rereading.is_outdated(earlier):
                await self._reread(earlier)

    async def _reread(self, earlier: SourceRead) -> None:
        with suppress(OSError, NotATranscript, Refusal):
            redactor = self._privacy.redactor()
            await rereading.reread(self._store, self._config.settings, redactor, earlier)

    @asynccontextmanager
    async def _locked(self, paths: Iterable[str]) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            for path in paths:
                await held.enter_async_context(self._locks.setdefault(path, trio.Lock()))
            yield

    async def _take(
        self,
        loader: Loader,
        report: Report,
        actor: str,
        request: Write[Any] | None,
        background: bool,
    ) -> None:
        folders: dict[str | None, Folder | None] = {}
        failed: set[str] = set()

        def decide(
            load: list[Loaded | Unreadable], tx: Transaction
        ) -> list[RecordedSlice | Unreadable]:
            retention.in_force(self._config.settings)
            results: list[RecordedSlice | Unreadable] = []
            for each in load:
                if isinstance(each, Unreadable):
                    results.append(each)
                elif each.reading.needs and (
                    lacking := (failed | _failures(results)) & set(each.reading.needs)
                ):
                    results.append(Unreadable(each.reading, _unknown_copies(min(lacking))))
                else:
                    results.append(self._record(tx, each, folders))
            return results

        while not loader.done:
            if background:
                await self._store.foreground.stand_back()
            load = await trio.to_thread.run_sync(loader.next_load, self._load_bytes())
            # A later slice would move a file's progress past the one that was not recorded.
            load = [each for each in load if each.reading.path not in failed]
            named = (slices.folders_in(each.part) for each in load if isinstance(each, Loaded))
            for cwd in set().union(*named) - folders.keys():
                folders[cwd] = await probe(loading.usable_cwd(cwd))
            write = partial(decide, load)
            results = await self._store.maintain(
                self._store.fenced(request, write) if request else write,
                actor=actor,
                background=background,
            )
            failed |= _failures(results)
            for result in results:
                self._hold_unstored(result)
                await report(result)
            background = True

    def _load_bytes(self) -> int:
        """An agent's write waits for the load in hand, so beside one the loads are small."""
        return _LOAD_BYTES_BESIDE_AGENTS if self._holds.recently_renewed() else LOAD_BYTES

    def _hold_unstored(self, result: RecordedSlice | Unreadable) -> None:
        if isinstance(result, RecordedSlice) and result.reading.live:
            reading, progress = result.reading, result.loaded.part.progress
            if progress:
                self._unstored.add(reading.session or progress.session, result.outcome.unstored)

    def _record(
        self, tx: Transaction, loaded: Loaded, folders: Folders
    ) -> RecordedSlice | Unreadable:
        reading, part = loaded.reading, loaded.part
        if not part.progress:
            return RecordedSlice(loaded, AppendOutcome())
        progress = replace(part.progress, session=reading.session or part.progress.session)
        settings, id, live = self._config.settings, progress.session, reading.live
        try:
            outcome = slices.record(tx, settings, loaded, progress, folders)
        except Refusal as refusal:
            return Unreadable(reading, refusal)
        if part.size and live:
            self._holds.prolong(tx, id)
        # Even a last slice that is empty may follow others.
        grew = bool(part.size) or not loaded.first
        if not part.last or (live and not grew) or not (session := queries.find(tx.db, id)):
            return RecordedSlice(loaded, outcome)
        if live:
            return RecordedSlice(
                loaded, outcome, self._flusher.on_late_entries(tx, session).blocked
            )
        return RecordedSlice(
            loaded, outcome, recording.flush(tx, settings, [session], "import").blocked
        )


def _failures(results: Iterable[RecordedSlice | Unreadable]) -> set[str]:
    return {each.reading.path for each in results if isinstance(each, Unreadable)}


def _unknown_copies(ancestor: str) -> Refusal:
    return Refusal(
        "privacy",
        f"It is a fork of {ancestor}, which may not be retained and cannot be taken in.",
        "`recall import` of that file says why.",
    )


async def _raise_failure(result: RecordedSlice | Unreadable) -> None:
    if isinstance(result, Unreadable):
        raise result.error
