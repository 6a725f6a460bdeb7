"""What the daemon asks of the long-lived objects that features build."""

from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Any

import apsw

from recalld.core.store.erasure import Erasure


class Service:
    """Its handlers are marked with `serves`. Each hook below is optional."""

    async def start(self) -> None:
        """Runs before the first request."""

    async def after_start(self) -> None:
        """Follows the `start` of all services, still before the first request."""

    async def run(self) -> None:
        """Background work. It is cancelled once the connections have closed."""

    async def stop(self) -> None:
        """Runs last, while the store can still be written."""

    def reconfigure(self) -> None:
        """The settings were reloaded."""

    async def reconfigured(self) -> None:
        """Follows `reconfigure`, for what must be in the log before the reload is answered."""

    def erasing(self, erasure: Erasure) -> AbstractAsyncContextManager[None]:
        """Encloses a purge's commit. Entering it is the last sure chance to use the erased text."""
        return nullcontext()

    async def erase(self, erasure: Erasure) -> None:
        """Forget what it holds outside the log: in files, caches and memory.

        The log and the read model have just lost it. After a crash this runs at the next start,
        when `erasure` has only the identities: nothing stores the text.
        """

    def backlog(self) -> int:
        return 0

    def warnings(self) -> list[str]:
        return []

    def health(self, db: apsw.Connection) -> dict[str, Any]:
        """Its fields of `status`."""
        return {}
