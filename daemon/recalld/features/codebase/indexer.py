"""Which worktrees have an index, and refreshing them in the background, one at a time."""

import hashlib
import os
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import apsw
import structlog
import trio

from recalld.core.concurrency import Bell
from recalld.core.config import Config
from recalld.core.privacy.gate import Privacy
from recalld.core.privacy.settings import PrivacySettings
from recalld.core.store import sql
from recalld.core.store.store import Store
from recalld.core.store.writer import Transaction
from recalld.features.codebase import selection, tables
from recalld.features.codebase.settings import CodeSettings
from recalld.features.codebase.tables import Index
from recalld.features.codebase.updates import Update
from recalld.features.leases.keeper import Keeper
from recalld.features.projects import folders, local
from recalld.features.projects import queries as projects
from recalld.features.projects.events import Seen
from recalld_protocol.errors import Refusal
from recalld_protocol.leases import RESERVED_PREFIX

logger = structlog.get_logger()

LEASE_PREFIX = f"{RESERVED_PREFIX}code/"


@dataclass
class Refresh:
    project: str
    root: str
    done: trio.Event = field(default_factory=trio.Event)
    refusal: Refusal | None = None
    skipped: dict[str, int] = field(default_factory=dict)
    finished_at: datetime | None = None


class Indexer:
    """`indexes` may be read, and `drop` called, from any thread."""

    def __init__(
        self, store: Store, config: Config, privacy: Privacy, keeper: Keeper, derived: Path
    ) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._keeper = keeper
        self._folder = derived / "code"
        self._data = os.path.realpath(derived.parent)
        self._asked = Bell()
        self._listing = threading.Lock()
        self._waiting: dict[str, Refresh] = {}
        self._running: Refresh | None = None
        self.indexes: dict[str, Index] = {}
        self.last: dict[str, Refresh] = {}

    @property
    def jobs(self) -> list[Refresh]:
        return [*filter(None, [self._running]), *self._waiting.values()]

    def ask(self, project: str, root: str) -> Refresh:
        """A job that is under way may have missed a change, so another follows it."""
        self._asked.ring()
        return self._waiting.setdefault(root, Refresh(project, root))

    def drop(self, chosen: Callable[[Index], bool]) -> None:
        with self._listing:
            for index in [each for each in self.indexes.values() if chosen(each)]:
                index.drop()
                del self.indexes[index.root]
                self.last.pop(index.root, None)

    def drop_outdated(self) -> None:
        recipe = self._recipe()
        self.drop(lambda index: index.recipe != recipe or not os.path.isdir(index.root))

    def adopt(self, db: apsw.Connection) -> None:
        """Keep the files of earlier runs that are still allowed."""
        for path in self._folder.glob("*.db"):
            if (owner := tables.owner_of(path)) and projects.is_trusted(db, owner[0]):
                self.indexes[owner[1]] = Index(path, *owner)
            else:
                sql.remove(path)
        self.drop_outdated()

    def permitted(self, db: apsw.Connection, place: Seen) -> CodeSettings:
        own = local.load(db, self._config.settings, place.project, place.root, place.main)
        trusted = projects.is_trusted(db, place.project)
        if refusal := selection.objection(place.root, Path.home().resolve(), trusted, own.settings):
            raise refusal
        if own.problem:
            raise local.unresolved(own.problem)
        return own.settings[CodeSettings]

    async def run(self) -> None:
        while True:
            if not self._waiting:
                await self._asked.wait()
            job = self._running = self._waiting.pop(next(iter(self._waiting)))
            try:
                await self._attempt(job)
            except Refusal as refusal:
                job.refusal = refusal
            except tables.Dropped:
                job.refusal = Refusal("cancelled", "The index was dropped meanwhile.", "Ask again.")
            except Exception as error:
                # A cache must not take the daemon down. The error's text might quote a file.
                cause = type(error).__name__
                logger.warning("code was not indexed", error=cause)
                job.refusal = Refusal("storage", f"Indexing failed ({cause}).", "Check the disk.")
            job.finished_at, self.last[job.root], self._running = datetime.now(UTC), job, None
            job.done.set()

    async def _attempt(self, job: Refresh) -> None:
        try:
            await self._refresh(job)
        except tables.UNUSABLE:
            self.drop(lambda index: index.root == job.root)
            await self._refresh(job)

    async def _refresh(self, job: Refresh) -> None:
        await trio.to_thread.run_sync(self.drop_outdated)
        self.drop(lambda index: index.root == job.root and index.project != job.project)
        # It is listed before trust is checked, so that a later loss of trust finds it.
        name = hashlib.sha256(os.fsencode(job.root)).hexdigest()[:16]
        fresh = Index(self._folder / f"{name}.db", job.project, job.root, self._recipe())
        with self._listing:
            index = self.indexes.setdefault(job.root, fresh)
        try:
            settings = await self._store.read(partial(self._settings, job), background=True)
        except Refusal:
            self.drop(lambda each: each is index)
            raise
        survey = partial(Update, index, settings, self._privacy.redactor(), self._data)
        update = await trio.to_thread.run_sync(survey, abandon_on_cancel=True)
        if not update.done:
            async with self._leased(LEASE_PREFIX + name):
                try:
                    while not update.done:
                        await self._store.foreground.stand_back()
                        await trio.to_thread.run_sync(update.advance)
                finally:
                    with trio.CancelScope(shield=True):
                        await trio.to_thread.run_sync(index.rest)
        job.skipped = update.skipped

    def _settings(self, job: Refresh, db: apsw.Connection) -> CodeSettings:
        folder = folders.probe(job.root)
        place, _ = projects.identify(db, folder)
        if not folder.exists or (place.project, place.root) != (job.project, job.root):
            message = f"{job.root} is no worktree of the project {job.project}."
            raise Refusal("not_found", message, "Check the path.")
        return self.permitted(db, place)

    def _recipe(self) -> str:
        return tables.recipe(self._config[PrivacySettings].redact_patterns)

    @asynccontextmanager
    async def _leased(self, name: str) -> AsyncIterator[None]:
        """A lease that a full disk kept from being released is used again."""

        def take(tx: Transaction) -> None:
            if not self._keeper.live(tx.db, name):
                self._keeper.grant(tx, name, "exclusive", "code index", None, None)

        def release(tx: Transaction) -> None:
            for lease in self._keeper.live(tx.db, name):
                self._keeper.release(tx, lease)

        await self._store.maintain(take, background=True)
        try:
            yield
        finally:
            with trio.CancelScope(shield=True), suppress(Refusal):
                await self._store.maintain(release)
