"""Deciding what the end of the log is worth after a crash.

A batch is acknowledged only once it is synced, and the next one is written only after that.
So damage that a later batch, segment or seal follows has hit acknowledged commits, and stops the
start. Other damage is a torn tail: it is moved to a file of its own.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from recalld.core.log import disk, lines, segments
from recalld.core.log.errors import Damaged
from recalld.core.log.lines import Line


@dataclass(frozen=True)
class Tail:
    """The last good commit, and the bytes of the last segment that follow it."""

    last: Line | None
    segment: Path | None = None
    good_bytes: int = 0
    torn: bytes = b""


def inspect(folder: Path) -> Tail:
    """Check the last segment, changing nothing."""
    found = segments.listed(folder)
    if not found:
        return Tail(None)
    if segments.first_seq(found[0]) != 1:
        raise Damaged(segments.path_of(folder, 1), 0, "the segment is missing")
    tail = scan(found[-1], closed=False)
    if tail.last or len(found) == 1:
        return tail
    previous = scan(found[-2], closed=True)
    if not previous.last or previous.last.seq + 1 != segments.first_seq(found[-1]):
        raise Damaged(found[-2], previous.good_bytes, "commits are missing at its end")
    return Tail(previous.last, tail.segment, 0, tail.torn)


def scan(segment: Path, *, closed: bool) -> Tail:
    """Check one segment. It is `closed` if another follows it."""
    last, offset, expected = None, 0, segments.first_seq(segment)
    with segment.open("rb") as file:
        for data in file:
            line = lines.decode(data)
            if line is None or line.first != expected:
                rest = data + file.read()
                if closed or any(later.batch > expected for later in lines.survivors(rest)):
                    raise Damaged(segment, offset, segments.fault(line, expected))
                return Tail(last, segment, offset, rest)
            last, offset, expected = line, offset + len(data), line.seq + 1
    return Tail(last, segment, offset)


def set_aside(tail: Tail, folder: Path) -> Path | None:
    """Move a torn tail out of the log, and return where it went."""
    if not tail.segment or not tail.torn:
        return None
    disk.make_folder(folder)
    kept = folder / f"torn-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{tail.segment.name}"
    disk.write_file(kept, tail.torn)
    disk.truncate(tail.segment, tail.good_bytes)
    return kept
