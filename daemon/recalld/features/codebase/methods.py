from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import apsw
import trio
from msgspec.structs import replace

from recalld.core.config import Config
from recalld.core.privacy import audience
from recalld.core.privacy.gate import Privacy
from recalld.core.server.calls import Call, serves
from recalld.core.service import Service
from recalld.core.store.erasure import Erasure
from recalld.core.store.store import Store
from recalld.features.codebase import queries, snippets
from recalld.features.codebase.indexer import Indexer
from recalld.features.codebase.tables import Index
from recalld.features.leases.keeper import Keeper
from recalld.features.projects import folders
from recalld.features.projects import queries as projects
from recalld.features.projects.events import Seen, TrustChanged
from recalld.features.tombstones.targets import target_of
from recalld_protocol import code
from recalld_protocol.errors import Refusal


class Codebase(Service):
    """`snippets`, `refresh_soon` and `forget_all` may be called from any thread."""

    def __init__(
        self, store: Store, config: Config, privacy: Privacy, keeper: Keeper, derived: Path
    ) -> None:
        self._store = store
        self._config = config
        self._privacy = privacy
        self._indexer = Indexer(store, config, privacy, keeper, derived)
        self._trio = trio.lowlevel.current_trio_token()
        store.listen(TrustChanged, self._trust_changed)

    def snippets(self, root: str, query: str, limit: int) -> list[code.Snippet]:
        """What a raw prompt names in the worktree, best first, from the index as it is.

        It indexes nothing, and gives nothing where it cannot answer.
        """
        with suppress(Refusal):
            return self._found(root, query, limit, auto=True)
        return []

    def refresh_soon(self, project: str, root: str) -> None:
        """`project` is the id that its folder has, as trust has it, and not a local name."""
        self._trio.run_sync_soon(self._indexer.ask, project, root)

    def forget_all(self) -> None:
        """Returns when every index is deleted. A refresh that is under way ends."""
        self._indexer.drop(lambda _: True)

    @serves(code.Search)
    async def search(self, call: Call, params: code.Search) -> code.Snippets:
        root, complete = await self._refreshed(params.cwd, params.wait_ms)
        reader = audience.of_listing(self._config.settings, call.provider)

        def find() -> list[code.Snippet]:
            return [
                replace(each, text=text)
                for each in self._found(root, params.query, params.limit, auto=params.auto)
                if (text := snippets.cleared_text(each, root, reader))
            ]

        found = await trio.to_thread.run_sync(find, abandon_on_cancel=True)
        return code.Snippets(root=root, snippets=found, complete=complete)

    @serves(code.Refresh)
    async def refresh(self, call: Call, params: code.Refresh) -> code.CodeIndex:
        await self._refreshed(params.cwd, params.wait_ms)
        return await self.status(call, code.Status(cwd=params.cwd))

    @serves(code.Status)
    async def status(self, _: Call, params: code.Status) -> code.CodeIndex:
        busy = {job.root for job in self._indexer.jobs}

        def describe(db: apsw.Connection) -> code.CodeIndex:
            place = _place(params.cwd, db)
            last = self._indexer.last.get(place.root)
            # Whether it is forbidden is asked anew.
            refusal = (
                last.refusal if last and last.refusal and last.refusal.kind != "forbidden" else None
            )
            counts = {}
            try:
                self._indexer.permitted(db, place)
                if index := self._indexer.indexes.get(place.root):
                    with self._mending(index), index.reading() as own:
                        counts = queries.counts(own) if own else {}
            except Refusal as objection:
                refusal = objection
            return code.CodeIndex(
                root=place.root,
                skipped=last.skipped if last else {},
                refreshed_at=last.finished_at if last and not last.refusal else None,
                refreshing=place.root in busy,
                problem=f"{refusal.message} {refusal.hint}" if refusal else None,
                **counts,
            )

        return await self._store.read(describe)

    async def start(self) -> None:
        await self._store.read(self._indexer.adopt)

    async def run(self) -> None:
        await self._indexer.run()

    async def erase(self, erasure: Erasure) -> None:
        """An index holds only the worktree's files, and is made again when it is asked for."""
        target = target_of(erasure)
        if not (target.memory or target.session or target.before):
            await trio.to_thread.run_sync(self.forget_all)

    def reconfigure(self) -> None:
        """What the new settings keep out must go."""
        self._indexer.drop_outdated()
        for index in list(self._indexer.indexes.values()):
            self._indexer.ask(index.project, index.root)

    def backlog(self) -> int:
        return len(self._indexer.jobs)

    def _trust_changed(self, event: TrustChanged) -> None:
        if not event.trusted:
            self._indexer.drop(lambda index: index.project == event.project)

    def _found(self, root: str, query: str, limit: int, *, auto: bool) -> list[code.Snippet]:
        if not (index := self._indexer.indexes.get(root)):
            return []
        with self._mending(index):
            return snippets.find(index, query, limit, self._privacy.redactor(), auto=auto)

    @contextmanager
    def _mending(self, index: Index) -> Iterator[None]:
        try:
            yield
        except apsw.Error as error:
            self._indexer.drop(lambda each: each is index)
            self.refresh_soon(index.project, index.root)
            message = "The index could not be read, and is being made again."
            raise Refusal("storage", message, "Ask again.") from error

    async def _refreshed(self, cwd: str, wait_ms: int) -> tuple[str, bool]:
        """The worktree's root, and whether its refresh has ended."""
        place = await self._store.read(partial(_place, cwd))
        job = self._indexer.ask(place.project, place.root)
        await self._store.read(lambda db: self._indexer.permitted(db, place))
        with trio.move_on_after(wait_ms / 1000):
            await job.done.wait()
        if job.refusal:
            raise job.refusal
        return place.root, job.done.is_set()


def _place(cwd: str, db: apsw.Connection) -> Seen:
    return projects.identify(db, folders.probe(cwd))[0]
