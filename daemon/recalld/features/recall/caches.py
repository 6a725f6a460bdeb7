"""What searches keep in memory: dropped when passages get new numbers, and filled ahead of need."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import apsw
import trio

from recalld.core.host import platform
from recalld.core.store.store import Store
from recalld.features.corpus import corpus
from recalld.features.corpus.sources import ENTRIES
from recalld.features.recall import common_terms, outlines
from recalld.features.recall.scopes import Scopes
from recalld_protocol.errors import Refusal

Step = Callable[[apsw.Connection], object]

# In a smaller store, the first searches are quick enough.
_WARMED_FROM_PASSAGES = 200_000
_SESSIONS_PER_STEP = 20


class Caches:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._scopes, self._rebuilds = Scopes(), store.writer.rebuilds
        self._cleared = trio.Event()
        self._warm = False

    def current(self) -> Scopes:
        """From any thread."""
        if self._rebuilds != (rebuilds := self._store.writer.rebuilds):
            self._scopes, self._rebuilds = Scopes(), rebuilds
        return self._scopes

    def clear(self) -> None:
        self._scopes, self._warm = Scopes(), False
        self._cleared.set()

    def backlog(self) -> int:
        return int(not self._warm)

    async def keep_warm(self) -> None:
        while True:
            self._cleared = trio.Event()
            # What is not read now is read by the first search that needs it.
            with suppress(Refusal, apsw.Error):
                for step in await self._store.read(self._steps, background=True):
                    if not self._cleared.is_set():
                        await self._store.read(step, background=True)
            self._warm = not self._cleared.is_set()
            await self._cleared.wait()

    def _steps(self, db: apsw.Connection) -> list[Step]:
        large = corpus.last_passage(db, ENTRIES) >= _WARMED_FROM_PASSAGES
        return list(_filling(db, self.current())) if large else []


def _filling(db: apsw.Connection, scopes: Scopes) -> Iterator[Step]:
    yield partial(scopes.outlines.sizes, passages=corpus.last_passage(db, ENTRIES))
    for term in common_terms.foreseen(db):
        yield partial(scopes.common_terms.holding, term=term)
    nums, sizes = outlines.foreseen(db)
    for start in range(0, nums.size, _SESSIONS_PER_STEP):
        part = slice(start, start + _SESSIONS_PER_STEP)
        yield partial(scopes.outlines.of, sessions=nums[part], sizes=sizes[part])
    yield lambda _: platform.release_memory()
