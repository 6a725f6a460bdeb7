"""Importing transcripts in slices, behind the requests that someone is waiting for."""

import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

import trio

from recalld.capability import Capability
from recalld.config import Config
from recalld.privacy import Privacy
from recalld.projects.folders import Folder
from recalld.projects.methods import probe
from recalld.server.calls import Call, serves
from recalld.sessions import queries, recording
from recalld.sessions.transcripts.reader import NotATranscript, Reader, Slice
from recalld.signals import Activity
from recalld.store.store import Store
from recalld.store.writer import Transaction
from recalld_protocol import sessions
from recalld_protocol.errors import Refusal
from recalld_protocol.sessions import Imported, Problem

PROBLEMS_MAX = 100


class Importer(Capability):
    def __init__(self, store: Store, config: Config, privacy: Privacy) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._reading: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        self._importing = Activity()

    @serves(sessions.Import)
    async def import_paths(self, call: Call, params: sessions.Import) -> Imported:
        files = await trio.to_thread.run_sync(_transcripts, call.sent.paths, abandon_on_cancel=True)
        named = {os.path.realpath(path) for path in call.sent.paths}  # noqa: ASYNC240
        totals, done, total = Imported(), 0, sum(files.values())

        async def report(offset: int) -> None:
            if params.progress:
                await call.notify(
                    "progress", done_bytes=min(total, done + offset), total_bytes=total
                )

        with self._importing.running():
            for path, size in files.items():
                try:
                    await self._import_file(call, params, path, totals, report)
                    totals.files += 1
                except (NotATranscript, OSError) as error:
                    # Other files lie among transcripts, but one that was named must be one.
                    skipped = isinstance(error, NotATranscript) and path not in named
                    totals.skipped_files += skipped
                    totals.failed_files += not skipped
                    cause = error.strerror if isinstance(error, OSError) else None
                    _note(totals, [Problem(_printable(path), None, cause or str(error))])
                done += size
        return await self._store.write(call.actor, params, lambda _: totals)

    def backlog(self) -> int:
        return self._importing.count

    async def _import_file(
        self,
        call: Call,
        params: sessions.Import,
        path: str,
        totals: Imported,
        report: Callable[[int], Awaitable[None]],
    ) -> None:
        if _printable(path) != path:
            raise NotATranscript("its name is not UTF-8")
        async with self._reading.setdefault(path, trio.Lock()):
            earlier = await self._store.read(partial(queries.source, path=path), background=True)
            reader = await trio.to_thread.run_sync(Reader, path, earlier, self._privacy.redactor())
            with closing(reader):
                folder = None
                while True:
                    await self._store.foreground.stand_back()
                    part = await trio.to_thread.run_sync(reader.next_slice)
                    cwd = part.header.cwd
                    folder = folder or await probe(cwd if cwd and _is_absolute(cwd) else None)
                    decide = self._store.fenced(params, partial(self._record, part, folder))
                    _count(
                        totals,
                        part,
                        *await self._store.maintain(decide, actor=call.actor, background=True),
                    )
                    await report(reader.offset)
                    if part.last:
                        return

    def _record(
        self, part: Slice, folder: Folder | None, tx: Transaction
    ) -> tuple[int, Sequence[str]]:
        """Returns how many entries are new to the store, and why a flush was blocked."""
        progress = part.progress
        if not progress:
            return 0, ()
        settings = self._config.settings
        known = {**part.header.about, "harness": progress.format, "path": progress.path}
        session = recording.describe(tx, settings, progress.session, folder, **known)
        appended = recording.append(tx, session, part.arrivals)
        if part.size:
            tx.emit(progress)
        chosen = [queries.require(tx.db, progress.session)] if part.last else []
        blocked = recording.flush(tx, settings, chosen, "import").blocked
        return sum(placed.content is not None for placed in appended.entries), blocked


def _count(totals: Imported, part: Slice, new: int, blocked: Sequence[str]) -> None:
    totals.bytes_read += part.size
    totals.entries += new
    totals.known_entries += sum(arrival.content is not None for arrival in part.arrivals) - new
    totals.unknown_lines += len(part.unknown)
    totals.broken_lines += len(part.broken)
    totals.unfinished_lines += part.unfinished
    _note(totals, sorted((*part.unknown, *part.broken), key=lambda problem: problem.line or 0))
    if part.progress:
        _note(totals, [Problem(part.progress.path, None, f"not flushed. {why}") for why in blocked])


def _note(totals: Imported, problems: Sequence[Problem]) -> None:
    totals.problems += problems[: PROBLEMS_MAX - len(totals.problems)]


def _transcripts(paths: Sequence[str]) -> dict[str, int]:
    """Each file with its size. Within a folder they go by name, which puts parents before forks."""
    files: dict[str, int] = {}
    for given in paths:
        path = Path(os.path.realpath(given))
        if not os.path.exists(path):
            raise Refusal("not_found", f"There is no file or folder {given}.", "Check the path.")
        for file in sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]:
            files[os.path.realpath(file)] = file.stat().st_size if os.path.isfile(file) else 0
    return files


def _is_absolute(cwd: str) -> bool:
    return cwd.startswith("/") and "\0" not in cwd


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()
