"""Checking every line and blob of a log. It changes nothing, so a daemon may be running."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from recalld.core.log import lines, recovery, segments
from recalld.core.log.blobs import Blobs
from recalld.core.log.errors import Damaged
from recalld_protocol.paths import Paths


class Fault(msgspec.Struct):
    path: str
    offset: int
    cause: str


class Verification(msgspec.Struct):
    segments: int = 0
    commits: int = 0
    events: int = 0
    faults: list[Fault] = []


def verify(
    paths: Paths, check_event: Callable[[msgspec.Raw], object], *, live: bool
) -> Verification:
    """With a `live` daemon, an unfinished last line is a write in progress and no fault."""
    report = Verification()
    blobs = Blobs(Path(paths.blobs))
    found = segments.listed(Path(paths.log))
    expected: int | None = 1

    def note(damage: Damaged) -> None:
        report.faults.append(Fault(str(damage.path), damage.offset, damage.cause))

    for segment in found:
        report.segments += 1
        if expected not in (None, first := segments.first_seq(segment)):
            note(Damaged(segment, 0, f"it starts at commit {first}, not {expected}"))
        expected, offset = first, 0
        with segment.open("rb") as file:
            for data in file:
                line = lines.decode(data)
                if live and segment == found[-1] and not data.endswith(b"\n"):
                    break
                if line is None:
                    note(Damaged(segment, offset, _cause(segment, offset, segment == found[-1])))
                elif expected is not None and line.first != expected:
                    note(Damaged(segment, offset, segments.fault(line, expected)))
                for event in line.events if line else ():
                    try:
                        check_event(blobs.fetch(event))
                    except Damaged as damage:
                        note(damage)
                    report.events += 1
                report.commits += line is not None
                # After a damaged line, the next good one says where the numbers stand.
                expected, offset = line.seq + 1 if line else None, offset + len(data)
    return report


def _cause(segment: Path, offset: int, last: bool) -> str:
    try:
        torn = last and recovery.scan(segment, closed=False).good_bytes <= offset
    except Damaged:
        torn = False
    return "a torn tail, which the next start sets aside" if torn else "the checksum fails"
