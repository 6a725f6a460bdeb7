"""The writing end of the log.

Other programs can change its files, so each batch is checked before its write and after its sync.
A changed open segment is put back. If the lock, a folder or a closed segment is not the one that
was opened, the store may have another owner, and nothing more is written.
"""

import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from recalld.core.log import disk, lines, recovery, segments, swapping
from recalld.core.log.blobs import Blobs
from recalld.core.log.errors import StoreLost, SyncFailed
from recalld.core.log.lines import Line
from recalld.core.log.open_segment import OpenSegment
from recalld.core.log.ownership import Owned
from recalld_protocol.paths import Paths

SEGMENT_BYTES = 8 * 2**20


class Log:
    """Recovers the log and appends to it. The caller holds the store's lock."""

    def __init__(
        self, paths: Paths, lock: Owned | None = None, *, segment_bytes: int = SEGMENT_BYTES
    ) -> None:
        self.folder = Path(paths.log)
        self.blobs = Blobs(Path(paths.blobs))
        # The last segment that another program changed, and that was put back.
        self.put_back: Path | None = None
        self._lock = lock
        self._aside = Path(paths.set_aside)
        self._segment_bytes = segment_bytes

        if lock:
            lock.check()
        tail = recovery.inspect(self.folder)
        disk.make_folder(self.folder)
        disk.make_folder(self.blobs.folder)
        self.set_aside = recovery.set_aside(tail, self._aside)
        self.seq = tail.last.seq if tail.last else 0
        self.epoch = tail.last.epoch if tail.last else secrets.token_hex(8)
        self._sealed = not tail.last or tail.last.seal
        self._segment = OpenSegment(tail.segment or segments.path_of(self.folder, 1))
        swapping.settle(self.folder, self.blobs, tail.last)
        # A crash while a segment was put back leaves a draft, which no purge would reach.
        disk.remove(*self.folder.glob(".*.jsonl.tmp"))
        self._own_folder, self._own_blobs = Owned(self.folder), Owned(self.blobs.folder)
        self._closed = self._closed_sizes()
        self._listed_ns = 0

    def append(self, batch: Sequence[Line]) -> None:
        """Make a batch durable. After an OSError, none of it is in the log."""
        self.check()
        data = b"".join(
            lines.encode(replace(line, events=[self.blobs.stow(event) for event in line.events]))
            for line in batch
        )
        if self._segment.size >= self._segment_bytes:
            self._roll()
        self._segment.append(data)
        self._confirm()
        self._sealed = batch[-1].seal
        self.seq = batch[-1].seq

    def check(self) -> None:
        """Make sure that the next start would find every commit, or raise StoreLost."""
        if self._lock:
            self._lock.check()
        self._own_blobs.check()
        changed_ns = self._own_folder.check().st_ctime_ns
        untouched = self._segment.is_untouched()
        if untouched and changed_ns == self._listed_ns:
            return
        if differing := self._closed_sizes().items() ^ self._closed.items():
            raise StoreLost(min(differing)[0])
        self._listed_ns = changed_ns
        if not untouched and self._segment.put_back(self._aside):
            self.put_back = self._segment.path

    def complete(self, swap: swapping.Swap) -> None:
        """Put in place the segments of the swap that the last commit names."""
        swap.complete()
        self._closed = self._closed_sizes()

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
        self.check()
        if self._segment.size:
            self._roll()
        return self.seq

    def close(self) -> None:
        for held in (self._segment, self._own_folder, self._own_blobs):
            held.close()

    def _confirm(self) -> None:
        """The batch may be in the log by now, so a failure cannot be reported as a refusal."""
        try:
            self.check()
        except OSError as error:
            raise SyncFailed(f"Checking {self.folder} failed: {error.strerror}") from error

    def _roll(self) -> None:
        full, self._segment = (
            self._segment,
            OpenSegment(segments.path_of(self.folder, self.seq + 1)),
        )
        self._closed[full.path] = full.size
        full.close()

    def _closed_sizes(self) -> dict[Path, int]:
        found = segments.listed(self.folder)
        return {path: path.stat().st_size for path in found if path != self._segment.path}
