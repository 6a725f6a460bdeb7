"""Looking at a user's folder from the writer or a reader, which a hung mount must not stall."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from trio.lowlevel import start_thread_soon

T = TypeVar("T")

ANSWER_SECONDS = 1.0

# The looks that missed their deadline, by folder.
_overdue: dict[str, Future[object]] = {}


def look(folder: str, read: Callable[[], T]) -> T:
    """Run `read` on another thread. Raises TimeoutError if it takes over `ANSWER_SECONDS`.

    Until that call returns, further ones for the same folder raise at once.
    """
    if (earlier := _overdue.get(folder)) and not earlier.done():
        raise TimeoutError
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(read())
        except Exception as error:
            future.set_exception(error)

    start_thread_soon(run, lambda _: None)
    try:
        return future.result(ANSWER_SECONDS)
    except TimeoutError:
        _overdue[folder] = future  # type: ignore[assignment]
        raise
