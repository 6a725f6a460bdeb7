"""Learning that a file changed."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

import trio

from recalld_protocol import system

_POLL_SECONDS = 0.2


class Version(NamedTuple):
    """It changes when its file is written or replaced."""

    size: int
    modified_ns: int
    inode: int


def version_of(path: str | Path) -> Version | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return Version(status.st_size, status.st_mtime_ns, status.st_ino)


class Watcher(Protocol):
    def follow(self, path: Path, changed: Callable[[], None]) -> None:
        """Call `changed` on the trio thread. Raises OSError if the file cannot be watched now."""

    def unfollow(self, path: Path) -> None: ...

    def close(self) -> None: ...


def open_watcher() -> Watcher:
    if system.has_shortcuts():
        from recalld.core.host.inotify import InotifyWatcher

        return InotifyWatcher()
    return PollingWatcher()


class PollingWatcher:
    """macOS's FSEvents reports no append until the file is closed, and agents keep theirs open."""

    def __init__(self) -> None:
        self._trio = trio.lowlevel.current_trio_token()
        self._callbacks: dict[Path, Callable[[], None]] = {}
        self._seen: dict[Path, Version | None] = {}
        self._closed = threading.Event()
        # It is never joined, since it may be stuck on a hung mount.
        threading.Thread(target=self._poll, name="watching", daemon=True).start()

    def follow(self, path: Path, changed: Callable[[], None]) -> None:
        if path not in self._callbacks:
            self._seen[path] = version_of(path)
        self._callbacks[path] = changed

    def unfollow(self, path: Path) -> None:
        self._callbacks.pop(path, None)
        self._seen.pop(path, None)

    def close(self) -> None:
        self._closed.set()

    def _poll(self) -> None:
        with suppress(trio.RunFinishedError):
            while not self._closed.wait(_POLL_SECONDS):
                for path, seen in self._seen.copy().items():
                    if (version := version_of(path)) != seen:
                        self._trio.run_sync_soon(self._changed, path, version)

    def _changed(self, path: Path, version: Version | None) -> None:
        if changed := self._callbacks.get(path):
            self._seen[path] = version
            changed()
