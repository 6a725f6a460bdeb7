"""The passages that wait for a vector, and how long they will. Pure."""

import math
from dataclasses import dataclass, field

import numpy as np

from recalld.features.corpus.columns import Ids
from recalld.features.embedding.retries import Rejection

# How much of the pace so far still counts after another slice.
_REMEMBERED = 0.98


def _none() -> Ids:
    return np.empty(0, np.int64)


@dataclass
class Queue:
    """Those of one source, by the time when they were said, oldest first."""

    scanned: int = 0
    ids: Ids = field(default_factory=_none)
    rejected: dict[int, Rejection] = field(default_factory=dict)
    _times: Ids = field(default_factory=_none)

    def add(self, ids: Ids, times: Ids) -> None:
        ids, times = np.concatenate([self.ids, ids]), np.concatenate([self._times, times])
        order = np.argsort(times, kind="stable")
        self.ids, self._times = ids[order], times[order]

    def remove_newest(self, count: int) -> None:
        self.ids, self._times = self.ids[:-count], self._times[:-count]

    def retry_at(self) -> float:
        return min((each.retry_at for each in self.rejected.values()), default=math.inf)

    def take_back(self, now: float) -> None:
        due = np.array([id for id, each in self.rejected.items() if each.retry_at <= now], np.int64)
        self.add(due, np.zeros_like(due))


@dataclass
class Pace:
    _passages: float = 0
    _seconds: float = 0

    def note(self, passages: int, seconds: float) -> None:
        self._passages = self._passages * _REMEMBERED + passages
        self._seconds = self._seconds * _REMEMBERED + seconds

    def seconds_for(self, passages: int) -> int | None:
        known = passages and self._passages
        return math.ceil(passages * self._seconds / self._passages) if known else None
