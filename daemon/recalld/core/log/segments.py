"""The log's files, each named by the first number that it accounts for; reading them in order."""

from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from recalld.core.log import lines
from recalld.core.log.errors import Damaged
from recalld.core.log.lines import Line

_DIGITS = 16


def path_of(folder: Path, first_seq: int) -> Path:
    return folder / f"{first_seq:0{_DIGITS}}.jsonl"


def first_seq(segment: Path) -> int:
    return int(segment.stem)


def listed(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]" * _DIGITS + ".jsonl"))


class Cursor:
    """Reads the commits that follow `after`, and remembers its place between reads."""

    def __init__(self, folder: Path, after: int) -> None:
        self.after = after
        self._folder = folder
        self._segment: Path | None = None
        self._offset = 0

    def read(self, through: int) -> Iterator[Line]:
        """Yield commits up to `through`, which must be durable."""
        while self.after < through:
            segment = self._locate()
            before = self.after
            with segment.open("rb") as file:
                self._resume(file)
                # Lines before the first one that is wanted need not be decoded.
                seeking = not self._offset and first_seq(segment) <= self.after
                for data in file:
                    seeking = seeking and lines.seq_of(data) <= self.after
                    line = None if seeking else self._checked(segment, data)
                    self._offset += len(data)
                    if line:
                        self.after = line.seq
                        yield line
                    if self.after >= through:
                        return
            if self.after == before:
                raise Damaged(segment, self._offset, f"commit {self.after + 1} is missing")

    def _resume(self, file: BinaryIO) -> None:
        """A purge may have replaced the file, which moves its lines and keeps their numbers."""
        if self._offset:
            file.seek(self._offset)
            line = lines.decode(file.readline())
            if line is None or line.first != self.after + 1:
                self._offset = 0
        file.seek(self._offset)

    def _locate(self) -> Path:
        segments = listed(self._folder)
        index = bisect_right(segments, self.after + 1, key=first_seq) - 1
        if index < 0:
            raise Damaged(path_of(self._folder, 1), 0, "the segment is missing")
        if segments[index] != self._segment:
            self._segment, self._offset = segments[index], 0
        return segments[index]

    def _checked(self, segment: Path, data: bytes) -> Line:
        line = lines.decode(data)
        if line is None or not line.first <= self.after + 1 <= line.seq:
            raise Damaged(segment, self._offset, fault(line, self.after + 1))
        return line


def each_with_commits(folder: Path, after: int, through: int) -> Iterator[tuple[Path, list[Line]]]:
    cursor, found = Cursor(folder, after), listed(folder)
    ends = [first_seq(following) - 1 for following in found[1:]]
    for segment, end in zip(found, [*ends, through], strict=True):
        if commits := list(cursor.read(min(end, through))):
            yield segment, commits


def fault(line: Line | None, expected: int) -> str:
    if line is None:
        return f"commit {expected} fails its checksum"
    return f"commit {line.seq} stands where {expected} should"
