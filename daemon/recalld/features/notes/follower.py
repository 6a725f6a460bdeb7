"""Keeping up with the notes that harnesses write.

It polls. There is a folder for each project, and each watch would take a thread and one of the
128 inotify instances that a user has.
"""

import os

import trio

from recalld.core.concurrency import Activity
from recalld.core.config import Config
from recalld.core.host.watch import Version, version_of
from recalld.core.service import Service
from recalld.core.store.store import Store
from recalld.features.notes import reader
from recalld.features.notes.reader import NoteReader
from recalld.features.notes.settings import NoteSettings
from recalld.features.retention.settings import RetentionSettings
from recalld_protocol.sessions import Imported

_PAUSE_SECONDS = 2
# For a file that could not be read, or that retention kept out.
_RETRY_SECONDS = 300


class NoteFollower(Service):
    def __init__(self, store: Store, config: Config, notes: NoteReader) -> None:
        self._store = store
        self._config = config
        self._reader = notes
        self._reading = Activity()
        self._reconfigured = trio.Event()
        # No file has this name, so the first look finds a change.
        self._seen: dict[str, Version | None] = {"": None}
        self._due: dict[str, float] = {}

    async def run(self) -> None:
        while True:
            self._reconfigured = trio.Event()
            followed = list(map(os.path.expanduser, self._config[NoteSettings].follow))
            if following := followed and self._config[RetentionSettings].automatic:
                await self._catch_up(followed)
            with trio.move_on_after(_PAUSE_SECONDS if following else float("inf")):
                await self._reconfigured.wait()

    def reconfigure(self) -> None:
        self._due = dict.fromkeys(self._due, 0.0)
        self._reconfigured.set()

    def backlog(self) -> int:
        return self._reading.count

    async def _catch_up(self, followed: list[str]) -> None:
        def look() -> dict[str, Version | None]:
            return {path: version_of(path) for path in reader.files_in(followed)}

        before, self._seen = self._seen, await trio.to_thread.run_sync(look, abandon_on_cancel=True)
        now = trio.current_time()
        changed = [
            path
            for path, version in self._seen.items()
            if version != before.get(path) or self._due.get(path, now) < now
        ]
        if not changed and before.keys() == self._seen.keys():
            return
        with self._reading.running():
            for path in (*changed, *await self._reader.vanished(followed)):
                await self._reader.read_one(path, totals := Imported())
                self._due.pop(path, None)
                if totals.problems or totals.unretained_entries:
                    self._due[path] = now + _RETRY_SECONDS
