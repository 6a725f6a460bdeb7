"""Watching files on Linux, without polling."""

import os
from collections.abc import Callable
from pathlib import Path

import trio
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

_CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirDeletedEvent,
]


class InotifyWatcher(events.FileSystemEventHandler):
    """Watches each file's folder, since editors save by replacing the file."""

    def __init__(self) -> None:
        self._trio = trio.lowlevel.current_trio_token()
        self._callbacks: dict[Path, Callable[[], None]] = {}
        self._folders: dict[Path, ObservedWatch] = {}
        self._observer = Observer()
        self._observer.start()

    def follow(self, path: Path, changed: Callable[[], None]) -> None:
        if path.parent not in self._folders:
            watch = self._observer.schedule(self, str(path.parent), event_filter=_CHANGES)
            self._folders[path.parent] = watch
        self._callbacks[path] = changed

    def unfollow(self, path: Path) -> None:
        self._callbacks.pop(path, None)
        needed = any(other.parent == path.parent for other in self._callbacks)
        if not needed and (watch := self._folders.pop(path.parent, None)):
            self._observer.unschedule(watch)

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def _folder_removed(self, folder: Path) -> None:
        """Its watch is dead. Those who follow its files are told, and may `follow` them again."""
        if watch := self._folders.pop(folder, None):
            self._observer.unschedule(watch)
            for path, changed in list(self._callbacks.items()):
                if path.parent == folder:
                    changed()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if isinstance(event, events.DirDeletedEvent):
            self._trio.run_sync_soon(self._folder_removed, Path(os.fsdecode(event.src_path)))
        for path in (event.src_path, event.dest_path):
            if changed := self._callbacks.get(Path(os.fsdecode(path))):
                self._trio.run_sync_soon(changed, idempotent=True)
