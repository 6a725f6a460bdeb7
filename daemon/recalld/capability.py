"""What the daemon asks of each capability, and the paging that they all share."""

from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from itertools import islice
from typing import Any, TypeVar

import apsw

from recalld.store.doom import Doom
from recalld_protocol import limits

T = TypeVar("T")


class Capability:
    """Its handlers are marked with `serves`. Each hook below is optional."""

    async def start(self) -> None:
        """Runs before the first request."""

    async def run(self) -> None:
        """Background work. It is cancelled once the connections have closed."""

    async def stop(self) -> None:
        """Runs last, while the store can still be written."""

    def reconfigure(self) -> None:
        """The settings were reloaded."""

    async def reconfigured(self) -> None:
        """Follows `reconfigure`, for what must be in the log before the reload is answered."""

    def erasing(self, doom: Doom) -> AbstractAsyncContextManager[None]:
        """Encloses a purge's commit. Entering it is the last sure chance to use the doomed text."""
        return nullcontext()

    async def erase(self, doom: Doom) -> None:
        """Forget what it holds outside the log: in files, caches and memory.

        The log and the read model have just lost it. After a crash this runs at the next start,
        when `doom` has only the identities: nothing stores the text.
        """

    def backlog(self) -> int:
        return 0

    def warnings(self) -> list[str]:
        return []

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        """Its fields of `status`."""
        return {}


def page(
    items: Iterable[T], offset: int, limit: int, size: Callable[[T], int] = lambda _: 0
) -> tuple[list[T], int | None]:
    """One page and the offset of the next. A page ends early once it holds much text."""
    taken: list[T] = []
    chars = 0
    for item in islice(items, offset, None):
        if len(taken) >= min(limit, limits.PAGE_ITEMS_MAX) or chars > limits.PAGE_CHARS_MAX:
            return taken, offset + len(taken)
        taken.append(item)
        chars += size(item)
    return taken, None
