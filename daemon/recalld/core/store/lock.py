"""One process per store, by locks that the kernel drops when their holder dies.

The lock file names its holder. The store's folder is locked too, so that removing the file does
not let a second process in.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from recalld.core.log.ownership import Owned
from recalld_protocol.paths import Paths

# Those who only ask whether a daemon runs hold the file's lock for an instant.
_FILE_SECONDS = 0.1
# A daemon whose lock file is gone holds the folder's until it has noticed and stopped.
_FOLDER_SECONDS = 10
_PAUSE_SECONDS = 0.02


class InUse(Exception):
    def __init__(self, paths: Paths, holder: str) -> None:
        super().__init__(
            f"Another recalld (pid {holder or 'unknown'}) is already running on {paths.data}. "
            "Stop it with `recall stop`."
        )


@contextmanager
def exclusive(paths: Paths) -> Iterator[Owned]:
    """Yields the lock file."""
    os.makedirs(paths.data, mode=0o700, exist_ok=True)
    os.chmod(paths.data, 0o700)
    with (
        closing(Owned(Path(paths.lock), os.O_WRONLY | os.O_CREAT)) as file,
        closing(Owned(Path(paths.data))) as folder,
    ):
        if not _acquire(file, _FILE_SECONDS):
            raise InUse(paths, Path(paths.lock).read_text().strip())
        # Written over the last holder's, which needs no new block on a full disk.
        written = os.write(file.descriptor, f"{os.getpid():<10}\n".encode())
        os.ftruncate(file.descriptor, written)
        if not _acquire(folder, _FOLDER_SECONDS):
            raise InUse(paths, "")
        yield file


def _acquire(target: Owned, seconds: float) -> bool:
    for _ in range(round(seconds / _PAUSE_SECONDS)):
        try:
            fcntl.flock(target.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            time.sleep(_PAUSE_SECONDS)
    return False
