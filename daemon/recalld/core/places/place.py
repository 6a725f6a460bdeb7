"""What holds for every kind of place: names, limits, deadlines and counts.

Calls run one at a time, each on a thread of its own, because a hung mount cannot be interrupted.
No call starts until an overdue one has returned, so a late write cannot undo a later delete.
"""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass
from itertools import islice
from typing import Protocol, TypeVar

from trio.lowlevel import start_thread_soon

from recalld.core.places.errors import PlaceError, slow

T = TypeVar("T")

OBJECT_BYTES_MAX = 64 * 2**20
LISTED_NAMES_MAX = 200_000
DELETED_NAMES_PER_REQUEST = 100
TIMEOUT_SECONDS = 30.0
# An object is given the timeout plus the time that it takes at this rate.
BYTES_PER_SECOND_MIN = 32 * 2**10

PART = re.compile(r"[a-z0-9]{1,200}")
_PREFIX = re.compile(rf"({PART.pattern}/)*")
_NAME = re.compile(_PREFIX.pattern + PART.pattern)


class Storage(Protocol):
    """One kind of place. Its methods block, and raise only `PlaceError`."""

    def create(self) -> None: ...

    def list(self, prefix: str) -> Iterator[str]:
        """What is directly under the prefix, without the prefix, foreign names included."""

    def get(self, name: str, admit: Callable[[int], None]) -> bytes | None:
        """Calls `admit` with the object's size before it reads the object."""

    def put(self, name: str, data: bytes) -> None: ...

    def delete(self, names: Sequence[str]) -> None: ...

    def hang_up(self) -> None:
        """Ends any connection, from any thread. The next call makes a new one."""


@dataclass
class Usage:
    """Requests count whether or not they succeed. Bytes are those of objects."""

    requests: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0


class Place:
    """Every method blocks, may be called from any thread, and fails with `PlaceError`.

    A name is lower-case letters and digits, in parts joined by "/". No name may also be the start
    of another, as "a" is of "a/b". A write or delete that failed may still have happened.
    """

    def __init__(self, address: str, storage: Storage, timeout_seconds: float) -> None:
        self.address = address
        self.usage = Usage()
        self._storage = storage
        self._timeout_seconds = timeout_seconds
        self._turn = threading.Lock()
        self._deadline = 0.0
        self._closed = False

    def create(self) -> None:
        """Prepare a new or emptied place. Repeating it is harmless.

        No other method does this: a folder that is absent or has nothing at all in it may be an
        unmounted one, and they report it as `missing`.
        """
        self._call(self._storage.create)

    def get(self, name: str) -> bytes | None:
        _check(_NAME, name)
        data = self._call(lambda: self._storage.get(name, lambda size: self._admit(name, size)))
        self.usage.bytes_received += len(data or b"")
        return data

    def put(self, name: str, data: bytes) -> None:
        """Create or replace an object. It appears whole, and is durable on return."""
        _check(_NAME, name)

        def put() -> None:
            self._admit(name, len(data))
            self._storage.put(name, data)

        self._call(put)
        self.usage.bytes_sent += len(data)

    def delete(self, names: Iterable[str]) -> None:
        """A name that is not there is no error."""
        remaining = iter([_check(_NAME, name) for name in names])
        while batch := tuple(islice(remaining, DELETED_NAMES_PER_REQUEST)):
            self._call(lambda: self._storage.delete(batch))

    def list(self, prefix: str = "") -> list[str]:
        """The whole names directly under a prefix, sorted: "a/" may give "a/1" and "a/b/".

        A prefix that is listed may turn out to hold nothing.
        """
        _check(_PREFIX, prefix)
        found = self._call(lambda: tuple(islice(self._storage.list(prefix), LISTED_NAMES_MAX + 1)))
        if len(found) > LISTED_NAMES_MAX:
            raise PlaceError(
                "large",
                f"{self.address} has over {LISTED_NAMES_MAX:,} names in one folder.",
                "Move out what recalld did not put there.",
            )
        return sorted({prefix + name for name in found if PART.fullmatch(name.removesuffix("/"))})

    def close(self) -> None:
        """Does not wait for a call that is under way."""
        self._closed = True
        self._storage.hang_up()

    def _admit(self, name: str, size: int) -> None:
        if size > OBJECT_BYTES_MAX:
            raise PlaceError(
                "large",
                f"{name} is too large for {self.address}: over {OBJECT_BYTES_MAX // 2**20} MiB.",
                "If a file of that name is there, recalld did not write it. Remove it.",
            )
        self._deadline += size / BYTES_PER_SECOND_MIN

    def _call(self, work: Callable[[], T]) -> T:
        if self._closed:
            raise PlaceError("down", f"{self.address} was closed.", "Try again.")
        if not self._turn.acquire(timeout=self._timeout_seconds):
            raise slow(self.address, self._timeout_seconds)
        self.usage.requests += 1
        self._deadline = time.monotonic() + self._timeout_seconds
        future: futures.Future[T] = futures.Future()

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)
            finally:
                if self._closed:
                    self._storage.hang_up()
                self._turn.release()

        start_thread_soon(run, lambda _: None)
        while not futures.wait([future], self._deadline - time.monotonic()).done:
            if time.monotonic() >= self._deadline:
                self._storage.hang_up()
                raise slow(self.address, self._timeout_seconds)
        return future.result()


def _check(pattern: re.Pattern[str], name: str) -> str:
    if not pattern.fullmatch(name):
        raise ValueError(f"{name!r} is not a name in a place")
    return name
