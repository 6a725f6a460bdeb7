"""The methods about the daemon itself: status, settings and reading the log."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

import apsw

from recalld.core.config import Settings
from recalld.core.feature import Daemon
from recalld.core.log.errors import Damaged
from recalld.core.log.segments import Cursor
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.writer import damage_refusal
from recalld.features.callers import callers
from recalld.features.projects.methods import probe
from recalld_protocol import __version__, admin, limits
from recalld_protocol.errors import Refusal
from recalld_protocol.privacy import USER

_STREAM_COMMITS = 256
_STREAM_BYTES = 2**20


class Admin(Service):
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._store = daemon.store
        self._config = daemon.config
        self._server = daemon.server
        self._services = daemon.services
        self._started_at = datetime.now(UTC)

    @serves(admin.Status)
    async def status(self, _call: Call, _params: admin.Status) -> admin.Health:
        def counts(db: apsw.Connection) -> dict[str, Any]:
            return {
                name: value for each in self._services for name, value in each.health(db).items()
            }

        # Before the counts, so that a backlog of 0 vouches for them.
        backlog = sum(service.backlog() for service in self._services)
        warnings = list(self._warnings())
        rebuild = self._daemon.rebuild.progress
        try:
            found = {"semantic": "loading"} if rebuild else await self._store.read(counts)
        except Refusal as refusal:
            if refusal.kind != "storage":
                raise
            found = await self._store.read_stale(counts) or {}
            warnings.append(f"{refusal.message} The counts are out of date. {refusal.hint}")
        return admin.Health(
            version=__version__,
            pid=os.getpid(),
            store=str(self._store.log.folder.parent),
            epoch=self._store.log.epoch,
            seq=self._store.seq,
            started_at=self._started_at,
            connections=len(self._server.connections),
            backlog=backlog + bool(rebuild),
            rebuild=rebuild,
            warnings=warnings,
            write_failure=self._store.writer.failure,
            **found,
        )

    @serves(admin.Hello)
    async def hello(self, _call: Call, _params: admin.Hello) -> admin.Greeting:
        return admin.Greeting(
            __version__, sorted([admin.Cancel.method, *self._server.router.routes])
        )

    @serves(admin.GetConfig)
    async def get_config(self, _: Call, params: admin.GetConfig) -> admin.Configuration:
        folder = await probe(params.cwd)
        where = await self._store.read(
            lambda db: callers.resolve(db, self._config.settings, params.session, folder)
        )
        return self._configuration(where.settings)

    @serves(admin.ReloadConfig)
    async def reload_config(self, _call: Call, _params: admin.ReloadConfig) -> admin.Configuration:
        await self._daemon.reload()
        return self._configuration(self._config.settings)

    @serves(admin.ReadLog)
    async def read_log(self, _: Call, params: admin.ReadLog) -> admin.Commits:
        _check_unscreened(params)
        cursor = Cursor(self._store.log.folder, params.after)
        commits = await self._next_commits(cursor, min(params.limit, limits.PAGE_ITEMS_MAX))
        return admin.Commits(commits, self._store.seq)

    @serves(admin.Subscribe)
    async def subscribe(self, call: Call, params: admin.Subscribe) -> admin.Subscription:
        """A subscriber reads the log at its own pace, so it can miss nothing and queues nothing."""
        _check_unscreened(params)
        after = self._store.seq if params.after is None else params.after
        epoch = self._store.log.epoch
        # 0 begins every history. Besides, an empty log cannot keep its epoch over a restart.
        if after > self._store.seq or (after and params.epoch not in (None, epoch)):
            raise Refusal(
                "stale_cursor",
                f"Commit {after} belongs to another history of this store.",
                "Subscribe again from 0, or from the `seq` that `status` gives.",
            )
        subscription = admin.Subscription(after, epoch)
        call.answer(result=subscription)
        cursor = Cursor(self._store.log.folder, after)
        while not call.peer.outbox.broken:
            if cursor.after == self._store.seq:
                await self._store.committed.wait()
            for commit in await self._next_commits(cursor, _STREAM_COMMITS):
                await call.notify("commit", commit=commit)
        return subscription

    async def _next_commits(self, cursor: Cursor, limit: int) -> list[admin.Commit]:
        def read(through: int) -> list[admin.Commit]:
            commits, size = [], 0
            for line in cursor.read(through):
                # They are sent as they are stored, without decoding them.
                events: list[Any] = [self._store.log.blobs.fetch(event) for event in line.events]
                commits.append(
                    admin.Commit(
                        seq=line.seq, epoch=line.epoch, at=line.at, actor=line.actor, events=events
                    )
                )
                size += sum(map(len, events))
                if len(commits) >= limit or size >= _STREAM_BYTES:
                    break
            return commits

        try:
            return await self._store.read_log(partial(read, self._store.seq))
        except Damaged as damage:
            raise damage_refusal(damage) from damage

    def _configuration(self, settings: Settings) -> admin.Configuration:
        return admin.Configuration(
            str(self._config.path),
            list(settings.describe()),
            list(settings.warnings),
            self._daemon.rebuild.progress,
        )

    def _warnings(self) -> Iterator[str]:
        yield from self._config.settings.warnings
        if (kept := self._store.log.set_aside) and kept.exists():
            yield f"The log's last write was torn by a crash. Its bytes are set aside in {kept}."
        if segment := self._store.log.put_back:
            yield (
                f"Another program changed or removed {segment}, and the daemon put it back. "
                "Any other bytes that it held are in set-aside/. To erase text, use `recall purge`."
            )
        if failure := self._store.writer.failure:
            yield f"The last write was refused: {failure}."
        for service in self._services:
            yield from service.warnings()


def _check_unscreened(params: admin.ReadLog | admin.Subscribe) -> None:
    if params.provider not in (None, USER):
        message = "The log holds text of every classification, so it is not for a model."
        raise Refusal("privacy", message, "The user can run `recall log` in a terminal.")
