"""Importing transcripts on request."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Protocol

import trio

import recalld_harnesses as harnesses
from recalld.core.host.causes import cause_of
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.features.capture.intake import LOAD_BYTES, Intake, RecordedSlice
from recalld.features.capture.loading import Reading, Unreadable
from recalld.features.sessions.late_indexer import LateIndexer
from recalld_harnesses.shared import stores
from recalld_harnesses.shared.transcript import NotATranscript, Transcripts
from recalld_harnesses.shared.walking import files_in
from recalld_protocol import sessions
from recalld_protocol.errors import Refusal
from recalld_protocol.sessions import Imported, Problem

PROBLEMS_MAX = 100
# What opening a file costs, however small it is.
_FILE_BYTES_MIN = 8 * 1024


class Exports(Protocol):
    """Reads recalld's own exports."""

    def recognises(self, path: str) -> bool: ...
    async def read(self, call: Call, path: str, totals: Imported) -> None: ...


class Notes(Protocol):
    """Reads Markdown."""

    def recognises(self, path: str) -> bool: ...
    async def read(self, named: Iterable[str], within: Sequence[str], totals: Imported) -> None: ...


class Importer(Service):
    def __init__(self, store: Store, intake: Intake, indexer: LateIndexer) -> None:
        self._indexer = indexer
        self._exports: Exports | None = None
        self._notes: Notes | None = None
        self._store = store
        self._intake = intake

    def read_exports_with(self, exports: Exports) -> None:
        self._exports = exports

    def read_notes_with(self, notes: Notes) -> None:
        self._notes = notes

    @serves(sessions.Import)
    async def import_paths(self, call: Call, params: sessions.Import) -> Imported:
        files = await trio.to_thread.run_sync(transcripts, call.sent.paths, abandon_on_cancel=True)
        reader = self._exports
        exports = await trio.to_thread.run_sync(
            lambda: set(filter(reader.recognises, files)) if reader else set(),
            abandon_on_cancel=True,
        )
        others = [
            each for each in files if each not in exports and not _is_named_as_transcript(each)
        ]
        markdown = [path for path in others if self._notes and self._notes.recognises(path)]
        files = {path: size for path, size in files.items() if path not in markdown}
        tally = _Tally(files, call.sent.paths)

        async def report(result: RecordedSlice | Unreadable) -> None:
            tally.add(result)
            if params.progress:
                await call.notify("progress", done_bytes=tally.done, total_bytes=tally.total)

        with self._store.imports.running():
            for path in [path for path in files if _printable(path) != path]:
                tally.fail(path, NotATranscript("its name is not UTF-8"))
            for group in _groups(files, exports):
                if not reader or group[0] not in exports:
                    readings = [Reading(path, afresh=params.again) for path in group]
                    await self._intake.read_all(readings, report, actor=call.actor, request=params)
                    continue
                try:
                    await reader.read(call, group[0], tally.totals)
                    tally.finish(group[0])
                except (NotATranscript, OSError) as error:
                    tally.fail(group[0], error)
            # After the transcripts, which tell where the projects are.
            if self._notes:
                await self._notes.read(markdown, call.sent.paths, tally.totals)
            await self._indexer.finish()
        return await self._store.write(call.actor, params, lambda _: tally.totals)

    def backlog(self) -> int:
        return self._store.imports.count


class _Tally:
    """What an import has done with its `files`, some of which were `named` one by one."""

    def __init__(self, files: Mapping[str, int], named: Iterable[str]) -> None:
        self.totals = Imported()
        self.done, self.total = 0, sum(files.values())
        self._files = files
        self._named = set(map(os.path.realpath, named))
        self._finished_bytes = 0
        self._counted: set[str] = set()

    def add(self, result: RecordedSlice | Unreadable) -> None:
        if isinstance(result, Unreadable):
            self.fail(result.reading.path, result.error)
            return
        _count(self.totals, result)
        path = result.reading.path
        self.done = self._finished_bytes + min(self._files[path], result.loaded.offset)
        if result.loaded.part.last:
            self.finish(path)

    def finish(self, path: str) -> None:
        file = stores.split(path)[0]
        self.totals.files += file not in self._counted
        self._counted.add(file)
        self._finished_bytes += self._files[path]

    def fail(self, path: str, error: OSError | NotATranscript | Refusal) -> None:
        # Other files lie among transcripts, but one that was named must be one.
        skipped = isinstance(error, NotATranscript) and stores.split(path)[0] not in self._named
        self.totals.skipped_files += skipped
        self.totals.failed_files += not skipped
        cause = f"{error.message} {error.hint}" if isinstance(error, Refusal) else cause_of(error)
        note(self.totals, [Problem(_printable(path), None, cause)])
        self._finished_bytes += self._files[path]


def _groups(files: Mapping[str, int], alone: set[str]) -> Iterator[list[str]]:
    """Runs of files that fit one load. A live agent's file may have to wait for all of its run."""
    group: list[str] = []
    room = 0
    for path, size in files.items():
        if _printable(path) != path:
            continue
        if group and (size > room or path in alone or group[-1] in alone):
            yield group
            group = []
        room = (room if group else LOAD_BYTES) - max(size, _FILE_BYTES_MIN)
        group.append(path)
    if group:
        yield group


def _count(totals: Imported, recorded: RecordedSlice) -> None:
    part, outcome = recorded.loaded.part, recorded.outcome
    new = sum(placed.content is not None for placed in outcome.placed)
    unretained = sum(arrival.content is not None for arrival in outcome.unstored)
    arrived = sum(arrival.content is not None for arrival in part.arrivals)
    totals.bytes_read += part.size
    totals.entries += new
    totals.unretained_entries += unretained
    totals.known_entries += arrived - new - unretained
    totals.unknown_lines += len(part.unknown)
    totals.broken_lines += len(part.broken)
    totals.unfinished_lines += part.unfinished
    note(totals, sorted((*part.unknown, *part.broken), key=lambda problem: problem.line or 0))
    if part.progress:
        note(
            totals,
            [Problem(part.progress.path, None, f"not flushed. {why}") for why in recorded.blocked],
        )


def note(totals: Imported, problems: Sequence[Problem]) -> None:
    totals.problems += problems[: PROBLEMS_MAX - len(totals.problems)]


def transcripts(paths: Sequence[str]) -> dict[str, int]:
    """Each file with its size. Within a folder they go by name, which puts parents before forks.

    A file that holds many sessions gives way to those.
    """
    files: dict[str, int] = {}
    for given in paths:
        path = Path(os.path.realpath(given))
        if not os.path.exists(stores.split(str(path))[0]):
            raise Refusal("not_found", f"There is no file or folder {given}.", "Check the path.")
        inside = map(Path, filter(_is_named_as_transcript, files_in(given)))
        for file in sorted(inside) if path.is_dir() else [path]:
            real = os.path.realpath(file)
            files |= _sessions_in(real) if os.path.isfile(real) else {real: 0}
    return files


def _is_named_as_transcript(path: str) -> bool:
    return any(reader.may_be_named(path) for reader in _readers())


@cache
def _readers() -> list[Transcripts]:
    return [each.transcripts for each in harnesses.every()]


def _sessions_in(file: str) -> dict[str, int]:
    """Each with a share of the file's size. A session's own file may also hold its subagents."""
    size = os.path.getsize(file)
    with suppress(OSError, NotATranscript):
        for reader in _readers():
            if reader.is_store(file):
                keys = reader.sessions(file)
                return {stores.path_of(file, key): size // len(keys) for key in keys}
    others = (path for reader in _readers() for path in reader.subagents(file))
    return {file: size} | {path: 0 for path in others if os.path.dirname(path) == file}


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()
