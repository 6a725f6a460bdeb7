"""The writing end of the log."""

import os
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from recalld.log import disk, lines, recovery, segments, swapping
from recalld.log.blobs import Blobs
from recalld.log.errors import SyncFailed
from recalld.log.lines import Line
from recalld_protocol.paths import Paths

SEGMENT_BYTES = 8 * 2**20


class Log:
    """Recovers the log and appends to it. The caller holds the store's lock."""

    def __init__(self, paths: Paths, *, segment_bytes: int = SEGMENT_BYTES) -> None:
        self.folder = Path(paths.log)
        self.blobs = Blobs(Path(paths.blobs))
        self._segment_bytes = segment_bytes

        tail = recovery.inspect(self.folder)
        disk.make_folder(self.folder)
        disk.make_folder(self.blobs.folder)
        self.set_aside = recovery.set_aside(tail, Path(paths.set_aside))
        self.seq = tail.last.seq if tail.last else 0
        self.epoch = tail.last.epoch if tail.last else secrets.token_hex(8)
        self._sealed = not tail.last or tail.last.seal
        self._size = tail.good_bytes
        self._descriptor = self._open(tail.segment or segments.path_of(self.folder, 1))
        swapping.settle(self.folder, self.blobs, tail.last)

    def append(self, batch: Sequence[Line]) -> None:
        """Make a batch durable. After an OSError, none of it is in the log."""
        data = b"".join(
            lines.encode(replace(line, events=[self.blobs.stow(event) for event in line.events]))
            for line in batch
        )
        if self._size >= self._segment_bytes:
            self._roll()
        try:
            disk.write_all(self._descriptor, data)
            disk.sync(self._descriptor)
        except (OSError, SyncFailed):
            # Bytes whose sync failed can still be read, so the next start would build on them.
            self._truncate()
            raise
        self._size += len(data)
        self._sealed = batch[-1].seal
        self.seq = batch[-1].seq

    def seal(self) -> Line | None:
        """Record a clean stop, unless nothing was written since the last one."""
        if self._sealed:
            return None
        line = Line(
            v=lines.FORMAT,
            seq=self.seq + 1,
            batch=self.seq + 1,
            epoch=self.epoch,
            at=datetime.now(UTC),
            actor="daemon",
            events=[],
            seal=True,
        )
        self.append([line])
        return line

    def close_segment(self) -> int:
        """Make the next commit begin a segment. Returns the last commit of the closed ones."""
        if self._size:
            self._roll()
        return self.seq

    def close(self) -> None:
        os.close(self._descriptor)

    def _open(self, segment: Path) -> int:
        descriptor = os.open(segment, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        # A killed daemon may have left bytes and names that are only in the page cache.
        disk.sync(descriptor)
        try:
            disk.sync_folder(self.folder)
        except OSError as error:
            raise SyncFailed(f"Syncing {self.folder} failed: {error.strerror}") from error
        return descriptor

    def _roll(self) -> None:
        following = self._open(segments.path_of(self.folder, self.seq + 1))
        os.close(self._descriptor)
        self._descriptor, self._size = following, 0

    def _truncate(self) -> None:
        try:
            disk.truncate(self._descriptor, self._size)
        except OSError as error:
            raise SyncFailed(f"Removing a partial write failed: {error.strerror}") from error
        disk.sync(self._descriptor)
