"""The connections on which queries run, each on another thread than the event loop's."""

from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import TypeVar

import apsw
import trio

from recalld.core.store import sql
from recalld.core.store.writer import Writer

T = TypeVar("T")

READERS_MAX = 4
_CACHE_KIB = 16 * 1024


class Readers:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._places = trio.CapacityLimiter(READERS_MAX)
        # Each with the number of rebuilds before it was opened, since a rebuild replaces the file.
        self._idle: list[tuple[int, apsw.Connection]] = []

    async def query(self, query: Callable[[apsw.Connection], T]) -> T:
        """Run `query` on one snapshot."""
        return await trio.to_thread.run_sync(self._snapshot, query, limiter=self._places)

    async def run(self, read: Callable[[], T]) -> T:
        return await trio.to_thread.run_sync(read, limiter=self._places)

    @asynccontextmanager
    async def kept_out(self) -> AsyncIterator[None]:
        with ExitStack() as taken:
            for place in range(READERS_MAX):
                await self._places.acquire_on_behalf_of(place)
                taken.callback(self._places.release_on_behalf_of, place)
            self.close()
            yield

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[1].close()

    def _snapshot(self, query: Callable[[apsw.Connection], T]) -> T:
        rebuilds, db = self._take()
        try:
            db.execute("BEGIN")
            return query(db)
        finally:
            if db.in_transaction:
                db.execute("ROLLBACK")
            self._idle.append((rebuilds, db))

    def _take(self) -> tuple[int, apsw.Connection]:
        while True:
            try:
                rebuilds, db = self._idle.pop()
            except IndexError:
                rebuilds = self._writer.rebuilds
                db = sql.connect(self._writer.model.path, create=False)
                db.pragma("query_only", True)
                db.pragma("cache_size", -_CACHE_KIB)
            if rebuilds == self._writer.rebuilds:
                return rebuilds, db
            db.close()
