"""Small ways for trio tasks to tell each other something."""

from collections.abc import Iterator
from contextlib import contextmanager

import trio

YIELD_SECONDS_MAX = 0.1


class Bell:
    """Wakes every task that is waiting now. A waiter checks its own condition first."""

    def __init__(self) -> None:
        self._waiting = trio.lowlevel.ParkingLot()

    def ring(self) -> None:
        if self._waiting:
            self._waiting.unpark_all()

    async def wait(self) -> None:
        await self._waiting.park()


class Activity:
    """Counts work in progress, so that other work can stand back or report it."""

    def __init__(self) -> None:
        self.count = 0
        self._idle = Bell()

    @contextmanager
    def running(self) -> Iterator[None]:
        self.count += 1
        try:
            yield
        finally:
            self.count -= 1
            if not self.count:
                self._idle.ring()

    async def finished(self) -> None:
        while self.count:
            await self._idle.wait()

    async def stand_back(self) -> None:
        """Wait for a pause, though not for so long that the caller starves."""
        with trio.move_on_after(YIELD_SECONDS_MAX):
            if self.count:
                await self._idle.wait()
