"""One process per store, by a lock that the kernel drops when its holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recalld_protocol.paths import Paths

# Those who only ask whether a daemon runs hold the lock for an instant.
_ATTEMPTS = 5
_PAUSE_SECONDS = 0.02


class InUse(Exception):
    def __init__(self, paths: Paths) -> None:
        holder = Path(paths.lock).read_text().strip() or "unknown"
        super().__init__(
            f"Another recalld (pid {holder}) is already running on {paths.data}. "
            "Stop it with `recall stop`."
        )


@contextmanager
def exclusive(paths: Paths) -> Iterator[None]:
    os.makedirs(paths.data, mode=0o700, exist_ok=True)
    os.chmod(paths.data, 0o700)
    with open(paths.lock, "a") as file:
        for _ in range(_ATTEMPTS):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(_PAUSE_SECONDS)
        else:
            raise InUse(paths)
        file.truncate(0)
        print(os.getpid(), file=file, flush=True)
        yield
