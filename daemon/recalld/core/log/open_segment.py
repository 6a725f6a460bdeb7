"""The segment that is being appended to.

Its bytes are also kept in memory. Whatever another program does to the file, the commits that
were acknowledged can therefore be put back.
"""

import os
from datetime import UTC, datetime
from pathlib import Path

from recalld.core.log import disk
from recalld.core.log.errors import SyncFailed
from recalld.core.log.ownership import status_of


class OpenSegment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._open()
        self._content = bytearray(path.read_bytes())

    @property
    def size(self) -> int:
        return len(self._content)

    def append(self, data: bytes) -> None:
        """Make `data` durable. After an OSError, none of it is in the file."""
        try:
            disk.write_all(self._descriptor, data)
            written = os.fstat(self._descriptor)
            disk.sync(self._descriptor)
        except (OSError, SyncFailed):
            # Bytes whose sync failed can still be read, so the next start would build on them.
            self._truncate()
            raise
        self._content += data
        self._written = written

    def is_untouched(self) -> bool:
        found = status_of(self.path)
        return (
            found is not None
            and os.path.samestat(found, self._written)
            and (found.st_size, found.st_ctime_ns) == (self.size, self._written.st_ctime_ns)
        )

    def put_back(self, set_aside: Path) -> bool:
        """Make the path hold our bytes again, and go on there. False if it held them already."""
        ours = bytes(self._content)
        found = self.path.read_bytes() if self.path.exists() else None
        if found and not ours.startswith(found):
            disk.make_folder(set_aside)
            name = f"changed-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{self.path.name}"
            disk.write_file(set_aside / name, found)
        if differed := found != ours:
            disk.write_file(self.path, ours)
        replaced = self._descriptor
        self._open()
        os.close(replaced)
        return differed

    def close(self) -> None:
        os.close(self._descriptor)

    def _open(self) -> None:
        self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._written = os.fstat(self._descriptor)
        # A killed daemon or a copy may have left bytes and names that are only in the page cache.
        disk.sync(self._descriptor)
        try:
            disk.sync_folder(self.path.parent)
        except OSError as error:
            raise SyncFailed(f"Syncing {self.path.parent} failed: {error.strerror}") from error

    def _truncate(self) -> None:
        try:
            disk.truncate(self._descriptor, self.size)
        except OSError as error:
            raise SyncFailed(f"Removing a partial write failed: {error.strerror}") from error
        disk.sync(self._descriptor)
