"""Importing transcripts on request."""

import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import trio

from recalld.capability import Capability
from recalld.server.calls import Call, serves
from recalld.sessions.intake import Intake, Reading, Recorded
from recalld.sessions.transcripts.reader import NotATranscript
from recalld.store.store import Store
from recalld_protocol import sessions
from recalld_protocol.errors import Refusal
from recalld_protocol.sessions import Imported, Problem

PROBLEMS_MAX = 100


class Importer(Capability):
    """`read_export` imports a file if it is recalld's own export, and says whether it was."""

    def __init__(
        self,
        store: Store,
        intake: Intake,
        read_export: Callable[[Call, str, Imported], Awaitable[bool]],
    ) -> None:
        self._read_export = read_export
        self._store = store
        self._intake = intake

    @serves(sessions.Import)
    async def import_paths(self, call: Call, params: sessions.Import) -> Imported:
        files = await trio.to_thread.run_sync(transcripts, call.sent.paths, abandon_on_cancel=True)
        named = {os.path.realpath(path) for path in call.sent.paths}  # noqa: ASYNC240
        totals, done, total = Imported(), 0, sum(files.values())

        async def report(recorded: Recorded) -> None:
            _count(totals, recorded)
            if params.progress:
                await call.notify(
                    "progress", done_bytes=min(total, done + recorded.offset), total_bytes=total
                )

        with self._store.imports.running():
            for path, size in files.items():
                try:
                    if _printable(path) != path:
                        raise NotATranscript("its name is not UTF-8")
                    if not await self._read_export(call, path, totals):
                        await self._intake.read(
                            Reading(path, afresh=params.again, actor=call.actor, request=params),
                            report,
                        )
                    totals.files += 1
                except (NotATranscript, OSError) as error:
                    # Other files lie among transcripts, but one that was named must be one.
                    skipped = isinstance(error, NotATranscript) and path not in named
                    totals.skipped_files += skipped
                    totals.failed_files += not skipped
                    cause = error.strerror if isinstance(error, OSError) else None
                    note(totals, [Problem(_printable(path), None, cause or str(error))])
                done += size
        return await self._store.write(call.actor, params, lambda _: totals)

    def backlog(self) -> int:
        return self._store.imports.count


def _count(totals: Imported, recorded: Recorded) -> None:
    part, outcome = recorded.part, recorded.outcome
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
    """Each file with its size. Within a folder they go by name, which puts parents before forks."""
    files: dict[str, int] = {}
    for given in paths:
        path = Path(os.path.realpath(given))
        if not os.path.exists(path):
            raise Refusal("not_found", f"There is no file or folder {given}.", "Check the path.")
        for file in sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]:
            files[os.path.realpath(file)] = file.stat().st_size if os.path.isfile(file) else 0
    return files


def _printable(path: str) -> str:
    return path.encode(errors="replace").decode()
