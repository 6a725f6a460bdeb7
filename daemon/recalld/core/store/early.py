"""The early model, which stands in for the read model while a start rebuilds that.

It is in memory and has every table, but only the rows of the projections' `early` events: enough to
tell which rules and settings hold in a folder. It comes from the whole log, so it knows of every
deletion, classification and purge.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TypeVar

import apsw
import trio

from recalld.core.log.appender import Log
from recalld.core.store import replay
from recalld.core.store.events import Catalog, Stamp
from recalld.core.store.writer import Transaction

T = TypeVar("T")


class EarlyModel:
    def __init__(self, catalog: Catalog, log: Log) -> None:
        self._catalog = catalog
        self._seq = log.seq
        self._turn = trio.CapacityLimiter(1)
        self._db = apsw.Connection(":memory:")
        self._db.pragma("temp_store", "memory")
        with self._db:
            self._db.execute(catalog.schema)
            self._fill(log)

    async def query(self, query: Callable[[apsw.Connection], T]) -> T:
        return await self.suppose(lambda transaction: query(transaction.db))

    async def suppose(self, decide: Callable[[Transaction], T]) -> T:
        """Run a command whose events nobody else sees, and that are not logged."""

        def run() -> T:
            stamp = Stamp(self._seq + 1, datetime.now(UTC))
            self._db.execute("BEGIN")
            try:
                return decide(Transaction(self._db, self._catalog, stamp))
            finally:
                self._db.execute("ROLLBACK")

        return await trio.to_thread.run_sync(run, limiter=self._turn)

    def _fill(self, log: Log) -> None:
        early = [pair for each in self._catalog.projections for pair in each.early.items()]
        # An event of an unknown type is not passed over: decoding it refuses the store.
        others = set(self._catalog.kinds).difference(kind for kind, _ in early)
        passed_over = {kind.__struct_config__.tag for kind in others}
        for line in replay.commits(log, 0):
            for stored in line.events:
                if log.blobs.type_of(stored) in passed_over:
                    continue
                event = self._catalog.decode_stored(log.blobs.fetch(stored))
                for kind, apply in early:
                    if kind is type(event):
                        apply(self._db, event, Stamp(line.seq, line.at))
