"""A long replay at the start. It runs while the socket is open, and most requests wait for it."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import structlog
import trio

from recalld.core.log.appender import Log
from recalld.core.log.errors import LogUnusable
from recalld.core.log.lines import Line
from recalld.core.server.listener import Server
from recalld.core.store import replay
from recalld.core.store.model import is_disk_full
from recalld.core.store.store import Store
from recalld_protocol import admin
from recalld_protocol.errors import Refusal, stopping

logger = structlog.get_logger()

_PUBLISH_SECONDS = 0.2
# Before this much is done, the pace says little about the rest.
_ESTIMATED_FROM = 0.02


class Rebuild:
    """`progress` is None unless one is under way. It is also kept in the file at `path`.

    A client that waits for a reply reads that file, since its connection has nothing to tell it.
    """

    def __init__(self, store: Store, server: Server, path: Path) -> None:
        self._store = store
        self._server = server
        self._path = path
        self._ended = trio.Event()
        self.failure: Exception | None = None
        self.progress: admin.Rebuild | None = None
        self._publish(admin.Rebuild(done=0) if store.early else None)

    async def wait(self) -> None:
        """Refuses if the daemon stops first."""
        await self._ended.wait()
        if self.progress:
            raise _did_not_start(self.failure) if self.failure else stopping()

    async def run(self) -> bool:
        """False if it did not get through. What it has replayed is kept for the next start."""
        began = time.monotonic()
        try:
            await trio.to_thread.run_sync(self._replay)
        except Exception as error:
            self.failure = error
            self._server.stop()
        finally:
            self._remove_file()
        if not self._server.is_stopping:
            logger.info("the replay has ended", seconds=round(time.monotonic() - began, 1))
            self._store.early = self.progress = None
        self._ended.set()
        return not self.progress

    def _replay(self) -> None:
        try:
            self._store.writer.model.catch_up(self._measured)
        except Exception as error:
            # The start goes on as any does on a full disk.
            if not is_disk_full(error):
                raise

    def _measured(self, log: Log, after: int) -> Iterator[Line]:
        total = sum(replay.weight(log, line) for line in self._until_stopped(log, after)) or 1
        done, began, due = 0, time.monotonic(), 0.0
        for line in self._until_stopped(log, after):
            if (seconds := time.monotonic() - began) >= due:
                part, due = done / total, seconds + _PUBLISH_SECONDS
                left = round(seconds * (1 - part) / part) + 1 if part >= _ESTIMATED_FROM else None
                self._publish(admin.Rebuild(done=part, seconds_left=left))
            yield line
            done += replay.weight(log, line)

    def _until_stopped(self, log: Log, after: int) -> Iterator[Line]:
        for line in replay.commits(log, after):
            trio.from_thread.check_cancelled()
            if self._server.is_stopping:
                return
            yield line

    def _publish(self, progress: admin.Rebuild | None) -> None:
        self.progress = progress
        if not progress:
            self._remove_file()
            return
        draft = self._path.with_suffix(".tmp")
        with suppress(OSError):
            draft.write_bytes(msgspec.json.encode(progress))
            os.replace(draft, self._path)

    def _remove_file(self) -> None:
        with suppress(OSError):
            self._path.unlink()


def _did_not_start(error: Exception) -> Refusal:
    cause = f" {error}" if isinstance(error, LogUnusable | OSError) else ""
    return Refusal("unavailable", f"The daemon did not start.{cause}", "`recalld serve` shows why.")
