"""Waiting for a daemon that holds requests back while it rebuilds its read model."""

import math
import time
from collections.abc import Callable

import msgspec

from recalld_client.launch import Unavailable
from recalld_protocol.admin import Rebuild
from recalld_protocol.paths import Paths, daemon_pid

LOOK_SECONDS = 0.25

Watcher = Callable[[Rebuild | None], None]


def progress(paths: Paths) -> Rebuild | None:
    """None unless a rebuild is under way. A daemon that was killed leaves its file behind."""
    try:
        with open(paths.rebuild, "rb") as file:
            found = msgspec.json.decode(file.read(), type=Rebuild)
        return found if daemon_pid(paths) is not None else None
    except (OSError, ValueError):
        return None


def give_up(rebuild: Rebuild | None) -> None:
    """For a caller that an agent waits for."""
    if rebuild:
        raise Unavailable(
            f"The indexes are being rebuilt ({rebuild.in_words()}).", "Try again after that."
        )


class Patience:
    """The time allowed for a reply. It begins anew whenever a rebuild has advanced or ended."""

    def __init__(
        self,
        paths: Paths,
        seconds: float | None,
        watcher: Watcher | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._paths = paths
        self._seconds = math.inf if seconds is None else seconds
        self._watcher = watcher
        self._clock = clock
        self._deadline = clock() + self._seconds
        self._seen: Rebuild | None = None

    def until_next_look(self) -> float:
        return max(0.001, min(LOOK_SECONDS, self._deadline - self._clock()))

    def holds(self) -> bool:
        """Look at the rebuild, and say whether to wait on."""
        self._see(progress(self._paths))
        return self._clock() < self._deadline

    def close(self) -> None:
        self._see(None)

    def _see(self, found: Rebuild | None) -> None:
        if found != self._seen:
            self._seen, self._deadline = found, self._clock() + self._seconds
            if self._watcher:
                self._watcher(found)
