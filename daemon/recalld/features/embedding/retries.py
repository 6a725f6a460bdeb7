"""When to try again what could not be embedded. Pure."""

import math
from dataclasses import dataclass

_BACKOFF_SECONDS_MAX = 3600
_PASSAGE_RETRY_SECONDS = (5, 30, 120, 600, 3600)


def backoff(first_seconds: float, earlier_failures: int) -> float:
    return min(first_seconds * 2.0 ** min(earlier_failures, 20), _BACKOFF_SECONDS_MAX)


@dataclass(frozen=True)
class Rejection:
    """An endpoint refused one passage while it took other text."""

    cause: str
    times: int
    retry_at: float


def rejection(earlier: Rejection | None, cause: str, *, busy: bool, now: float) -> Rejection:
    """A passage is given up in the end, unless the endpoint only says that it is busy."""
    times = earlier.times if earlier else 0
    last = _PASSAGE_RETRY_SECONDS[-1] if busy else math.inf
    seconds = _PASSAGE_RETRY_SECONDS[times] if times < len(_PASSAGE_RETRY_SECONDS) else last
    return Rejection(cause, times + 1, now + seconds)
