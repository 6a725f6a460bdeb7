"""Reading the commits that a read model lacks, and how much work they are."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate

from recalld.core.log.appender import Log
from recalld.core.log.lines import Line
from recalld.core.log.segments import Cursor

# A replay of this much takes about as long as the rest of a start.
SHORT_BYTES_MAX = 2 * 2**20
_COMPRESSION = 4

# Gives the commits that follow a position.
Source = Callable[[Log, int], Iterator[Line]]


class TooLong(Exception):
    """The start must not wait for this replay."""


def commits(log: Log, after: int) -> Iterator[Line]:
    return Cursor(log.folder, after).read(log.seq)


def commits_if_few(log: Log, after: int) -> Iterator[Line]:
    sums = accumulate(weight(log, line) for line in commits(log, after))
    if any(total > SHORT_BYTES_MAX for total in sums):
        raise TooLong
    return commits(log, after)


def weight(log: Log, line: Line) -> int:
    """About the bytes of its events, without reading a blob."""
    size = sum(map(len, line.events))
    for blob in log.blobs.named_by(line):
        # The replay reports it.
        with suppress(FileNotFoundError):
            size += _COMPRESSION * blob.stat().st_size
    return size
