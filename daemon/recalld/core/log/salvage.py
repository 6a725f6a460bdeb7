"""Reading every intact commit of a log, whatever lies between them. It changes nothing."""

import re
from collections.abc import Iterator
from pathlib import Path

from recalld.core.log import lines, segments
from recalld.core.log.lines import Line
from recalld.core.log.verify import Fault

_ROW = re.compile(rb"[^\n]*\n|[^\n]+")


def commits(folder: Path, faults: list[Fault]) -> Iterator[Line]:
    """In order, and each once. Adds the places that held anything else to `faults`."""
    last = 0
    for segment in segments.listed(folder):
        for line in _of_segment(segment, faults):
            if line.seq > last:
                last = line.seq
                yield line


def _of_segment(segment: Path, faults: list[Fault]) -> list[Line]:
    found: dict[int, Line] = {}
    embedded: list[Line] = []
    for row in _ROW.finditer(segment.read_bytes()):
        if line := lines.decode(row[0]):
            found.setdefault(line.seq, line)
        else:
            faults.append(Fault(str(segment), row.start(), f"{len(row[0])} bytes are damaged"))
            embedded += lines.survivors(row[0])
    # A tool's arguments may quote a line of another log.
    epochs = {line.epoch for line in found.values()}
    for line in embedded:
        if line.seq >= segments.first_seq(segment) and (line.epoch in epochs or not epochs):
            found.setdefault(line.seq, line)
    return [found[seq] for seq in sorted(found)]
