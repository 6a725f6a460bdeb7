"""Joining an export to this store. What is here stays, and what was purged here stays out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import apsw
import msgspec
import trio

from recalld import tombstones
from recalld.archive import exports
from recalld.archive.exports import Ending, Opening
from recalld.log import lines
from recalld.memory.events import Added
from recalld.privacy import Privacy, redacted
from recalld.server.calls import Call
from recalld.sessions import withholding
from recalld.sessions.events import Appended
from recalld.sessions.importing import note
from recalld.sessions.transcripts.reader import SLICE_BYTES, NotATranscript
from recalld.store.doom import Doom
from recalld.store.events import Event, Misfit
from recalld.store.store import Store
from recalld.store.writer import Transaction
from recalld_protocol import limits
from recalld_protocol.errors import Refusal
from recalld_protocol.sessions import Imported, Problem

Numbered = tuple[int, Event]


@dataclass
class _Job:
    """`brought` are the sessions that this import has added to."""

    call: Call
    path: str
    totals: Imported
    brought: set[str]

    def reject(self, line: int | None, cause: str) -> None:
        self.totals.broken_lines += line is not None
        note(self.totals, [Problem(self.path, line, cause)])


class ExportReader:
    def __init__(self, store: Store, privacy: Privacy) -> None:
        self._store = store
        self._catalog = store.writer.catalog
        self._privacy = privacy

    async def read(self, call: Call, path: str, totals: Imported) -> bool:
        """False if the file is no export."""
        if not await trio.Path(path).is_file() or not await trio.to_thread.run_sync(
            exports.is_export, path
        ):
            return False
        job = _Job(call, path, totals, set())
        async with self._store.history:
            slices = self._slices(job, await self._store.read(_purged))
            while part := await trio.to_thread.run_sync(lambda: next(slices, None)):
                await self._record(job, part)
        return True

    def _slices(self, job: _Job, purged: Doom) -> Iterator[list[Numbered]]:
        part: list[Numbered] = []
        size = 0
        for number, row in _events(job):
            try:
                event = redacted(self._catalog.decode(row), self._privacy.redactor())
            except (ValueError, RecursionError) as error:
                job.reject(number, _cause(error))
                continue
            if not self._catalog.travels(event):
                job.reject(number, "such an event belongs to one store, and is never imported")
            elif left := event.without(purged):
                part.append((number, left))
                size += len(row)
            if size >= SLICE_BYTES:
                yield part
                part, size = [], 0
        yield part

    async def _record(self, job: _Job, part: Sequence[Numbered]) -> None:
        """If one event does not fit, the others are tried without it."""
        decide = self._store.fenced(job.call.sent, partial(self._join, job.brought, part))
        try:
            added, job.brought = await self._store.maintain(
                decide, actor=job.call.actor, background=True
            )
        except _Rejected as rejected:
            line, cause = rejected.args
            job.reject(line, cause)
            await self._record(job, [each for each in part if each[0] < line])
            await self._record_singly(job, [each for each in part if each[0] > line])
            return
        job.totals.memories += sum(isinstance(event, Added) for event in added)
        new = _entries(added)
        job.totals.entries += new
        job.totals.known_entries += _entries([event for _, event in part]) - new

    async def _record_singly(self, job: _Job, part: Sequence[Numbered]) -> None:
        for each in part:
            await self._record(job, [each])

    def _join(
        self, brought: set[str], part: Sequence[Numbered], tx: Transaction
    ) -> tuple[list[Event], set[str]]:
        brought = set(brought)
        for line, event in part:
            try:
                if new := self._catalog.merge(tx.db, event, brought):
                    tx.emit(*self._catalog.mend(tx.db, new))
            except Misfit as misfit:
                raise _Rejected(line, str(misfit)) from misfit
            except (*Misfit.SYMPTOMS, Refusal) as error:
                raise _Rejected(line, "it does not fit what is stored") from error
        return tx.events, brought


class _Rejected(Exception):
    pass


def _events(job: _Job) -> Iterator[tuple[int, bytes]]:
    count, expected = 0, None
    with open(job.path, "rb") as file:
        for number, row in exports.rows(file):
            frame = exports.frame(row) if row else None
            if isinstance(frame, Opening):
                if frame.format > lines.FORMAT:
                    raise NotATranscript("a newer recalld exported it; upgrade to import it")
                expected = None
            elif isinstance(frame, Ending):
                expected = frame.events
                if count != expected:
                    job.reject(None, f"it has {count} events where {expected} were exported")
                count = 0
            else:
                count += 1
                if row:
                    yield number, row
                else:
                    job.reject(
                        number, f"it is over the limit of {limits.EXPORT_LINE_BYTES_MAX} bytes"
                    )
        job.totals.bytes_read += file.tell()
    if expected is None:
        job.totals.failed_files += 1
        job.reject(None, "the export is cut short; what it holds was imported")


def _cause(error: Exception) -> str:
    if isinstance(error, msgspec.ValidationError):
        return f"it is no event that this version knows {str(error).partition(' - ')[2]}".strip()
    return "it is not valid JSON"


def _purged(db: apsw.Connection) -> Doom:
    doom = tombstones.so_far(db)
    doom.entries = withholding.all_withheld(db)
    return doom


def _entries(events: Sequence[Event]) -> int:
    appended = (event for event in events if isinstance(event, Appended))
    return sum(placed.content is not None for event in appended for placed in event.entries)
