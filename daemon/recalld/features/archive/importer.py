"""Joining an export to this store. What is here stays, and what was purged here stays out."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import apsw
import msgspec
import trio

from recalld.core.privacy.gate import Privacy
from recalld.core.privacy.redaction import redacted
from recalld.core.server.calls import Call
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Event, Misfit
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.archive import erasures, exports, markdown, unknown_fields
from recalld.features.archive.exports import CutShort, Row
from recalld.features.capture import purged
from recalld.features.capture.importer import note
from recalld.features.memory import saving
from recalld.features.memory.events import Added
from recalld.features.sessions import session_merging
from recalld.features.sessions.events import Appended
from recalld.features.tombstones import tombstones
from recalld_protocol import limits
from recalld_protocol.errors import Refusal
from recalld_protocol.sessions import Imported, Problem

_SNIFFED_BYTES = 200
_SLICE_BYTES = 256 * 1024

Numbered = tuple[int | None, Event]


@dataclass
class _Job:
    """`brought` is what the merges have noted of this import so far."""

    call: Call
    path: str
    totals: Imported
    brought: set[str] = field(default_factory=set)

    def remark(self, line: int | None, cause: str) -> None:
        note(self.totals, [Problem(self.path, line, cause)])

    def reject(self, line: int | None, cause: str) -> None:
        self.totals.broken_lines += line is not None
        self.remark(line, cause)


@dataclass
class _Joined:
    """`declined` are the lines that this store's own state overrules, with the reasons."""

    events: list[Event]
    brought: set[str]
    declined: list[tuple[int | None, str]]


class _Broken(Exception):
    """The event at this index of a slice could not be applied, for this cause."""


class ExportReader:
    def __init__(self, store: Store, privacy: Privacy) -> None:
        self._store = store
        self._catalog = store.writer.catalog
        self._privacy = privacy

    def recognises(self, path: str) -> bool:
        """A file that cannot be read is left to the reader of transcripts, which says why."""
        with suppress(OSError):
            return bool(_reader_of(path))
        return False

    async def read(self, call: Call, path: str, totals: Imported) -> None:
        read = await trio.to_thread.run_sync(_reader_of, path) or exports.read
        job = _Job(call, path, totals)
        async with self._store.history:
            job.brought = await self._store.read(partial(_copies_of_purged, read, path))
            slices = self._slices(job, read(path), await self._store.read(erasures.kept_out))
            while part := await trio.to_thread.run_sync(lambda: next(slices, None)):
                await self._record(job, part)
        await self._store.maintain(saving.archive_overflow, actor=call.actor)

    def _slices(
        self, job: _Job, rows: Iterator[Row], kept_out: Erasure
    ) -> Iterator[list[Numbered]]:
        part: list[Numbered] = []
        size = 0
        try:
            for number, row in rows:
                event = row if isinstance(row, str) else self._decoded(row)
                if isinstance(event, str):
                    job.reject(number, event)
                elif left := event.without(kept_out):
                    part.append((number, left))
                    size += len(row)
                if size >= _SLICE_BYTES:
                    yield part
                    part, size = [], 0
        except CutShort:
            job.totals.failed_files += 1
            job.remark(None, "the export is cut short; what it holds was imported")
        job.totals.bytes_read += os.path.getsize(job.path)
        yield part

    def _decoded(self, row: bytes) -> Event | str:
        """The event, or why there is none."""
        redactor = self._privacy.redactor()
        try:
            event = redacted(unknown_fields.decoded(self._catalog, row, redactor), redactor)
        except msgspec.ValidationError as error:
            return (
                f"it is no event that this version knows {str(error).partition(' - ')[2]}".strip()
            )
        except ValueError:
            return "it is not valid JSON"
        except (RecursionError, Refusal):
            return f"it is nested more than {limits.NESTING_DEPTH_MAX} levels deep"
        if not self._catalog.travels(event):
            return "such an event belongs to one store, and is never imported"
        return event

    async def _record(self, job: _Job, part: Sequence[Numbered]) -> None:
        """If one event is broken, the others are tried without it."""
        decide = self._store.fenced(job.call.sent, partial(self._join, job.brought, part))
        try:
            joined = await self._store.maintain(decide, actor=job.call.actor, background=True)
        except _Broken as broken:
            index, cause = broken.args
            await self._record(job, part[:index])
            job.reject(part[index][0], cause)
            for each in part[index + 1 :]:
                await self._record(job, [each])
            return
        job.brought = joined.brought
        for line, cause in joined.declined:
            job.remark(line, cause)
        job.totals.memories += sum(isinstance(event, Added) for event in joined.events)
        new = _entries(joined.events)
        job.totals.entries += new
        job.totals.known_entries += _entries([event for _, event in part]) - new

    def _join(self, brought: set[str], part: Sequence[Numbered], tx: Transaction) -> _Joined:
        joined = _Joined(tx.events, set(brought), [])
        for index, (line, event) in enumerate(part):
            try:
                if new := self._catalog.merge(tx.db, event, joined.brought):
                    tx.emit(*self._catalog.mend(tx.db, new))
            except Misfit as misfit:
                joined.declined.append((line, str(misfit)))
                if misfit.in_part:
                    tx.emit(misfit.in_part)
            except Refusal as refusal:
                raise _Broken(index, refusal.message) from refusal
            except Misfit.SYMPTOMS as error:
                raise _Broken(index, "it does not fit what is stored") from error
        return joined


def _copies_of_purged(
    read: Callable[[str], Iterator[Row]], path: str, db: apsw.Connection
) -> set[str]:
    """Notes for the merge. A session's description comes before the entries that give it away."""
    found: set[str] = set()
    with suppress(CutShort):
        for _, row in read(path) if tombstones.any_exist(db) else ():
            if isinstance(row, bytes) and b"session.appended" in row:
                with suppress(ValueError, RecursionError):
                    event = msgspec.json.decode(row, type=Appended)
                    keys = {each.key for each in event.entries}
                    if purged.purged_origins(db, keys) is not None:
                        found.add(session_merging.copy_note(event.session))
    return found


def _reader_of(path: str) -> Callable[[str], Iterator[Row]] | None:
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        start = file.read(_SNIFFED_BYTES)
    if markdown.is_export(start):
        return markdown.read
    return exports.read if exports.is_export(start) else None


def _entries(events: Sequence[Event]) -> int:
    appended = (event for event in events if isinstance(event, Appended))
    return sum(placed.content is not None for event in appended for placed in event.entries)
