"""The port for a source of hits outside the store, which is asked while the local search runs."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Protocol

import apsw
import trio

from recalld.features.projects.folders import Folder
from recalld.features.recall.hit_order import Ranked
from recalld.features.recall.requests import Resolved
from recalld_protocol.bank import Reply
from recalld_protocol.errors import Refusal

LABEL = "remote"


class RemoteQuery(Protocol):
    reply: Reply | None

    async def send(self, began: float) -> None:
        """Returns by the source's deadline, counted from `began`, and never fails."""

    def merged(self, local: list[Ranked]) -> list[Ranked]:
        """The local hits, and among them those that came in time."""


class RemoteSource(Protocol):
    def query(
        self, db: apsw.Connection, resolved: Resolved, folder: Folder | None
    ) -> RemoteQuery | None:
        """None if the source is not to be asked."""


Send = Callable[[RemoteQuery], None]


@asynccontextmanager
async def sending() -> AsyncIterator[Send]:
    """Lets a reader's thread send queries. The block ends when they are answered or late."""
    began = trio.current_time()
    try:
        async with trio.open_nursery() as nursery:
            yield lambda query: trio.from_thread.run_sync(nursery.start_soon, query.send, began)
    except* Refusal as refused:
        raise refused.exceptions[0] from None
