"""Noticing that another program has removed, moved or replaced something of the store's."""

import os
from pathlib import Path

from recalld.core.log.errors import StoreLost


def status_of(path: str | Path) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def identity_of(path: str | Path) -> tuple[int, int] | None:
    """Unique only while the file is held open, since the numbers of removed files are reused."""
    status = status_of(path)
    return (status.st_dev, status.st_ino) if status else None


class Owned:
    """A file or folder that is held open, and that its path must keep leading to."""

    def __init__(self, path: Path, flags: int = os.O_RDONLY) -> None:
        self._path = path
        self.descriptor = os.open(path, flags, 0o600)
        self._opened = os.fstat(self.descriptor)

    def check(self) -> os.stat_result:
        status = status_of(self._path)
        if not status or not os.path.samestat(status, self._opened):
            raise StoreLost(self._path)
        return status

    def close(self) -> None:
        os.close(self.descriptor)
