"""Transcripts that are JSON Lines and only grow. A harness provides the parser of one line."""

import copy
import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, BinaryIO, ClassVar

import msgspec

from recalld_harnesses.shared import lines, stores
from recalld_harnesses.shared.transcript import (
    Batch,
    Cursor,
    Header,
    Link,
    Message,
    NotATranscript,
    Record,
    Transcripts,
    why_broken,
)
from recalld_protocol import limits
from recalld_protocol.compression import zstd
from recalld_protocol.sessions import Problem

OPENING_LINES_MAX = 20
# Codex can compress the rollouts that it no longer writes. Offsets count uncompressed bytes.
_BUFFER_BYTES = 128 * 1024
_COMPRESSED = ".zst"
_CHECKED_BYTES = 4096
_objects = msgspec.json.Decoder(dict[str, Any])


class UnknownLine(Exception):
    """Valid JSON of a kind that this version does not know. `link` keeps its children attached."""

    def __init__(self, link: Link | None = None) -> None:
        self.link = link


class Parser(ABC):
    """`state` is all that a later reading needs to go on.

    `cwd` is where the session is at work, and `offset` where the line in hand begins.
    """

    # Only a line that contains one of these is put to `recognises`.
    markers: ClassVar[tuple[bytes, ...]]

    def __init__(self, path: str, state: dict[str, Any]) -> None:
        self.path = path
        self.state = state
        self.header = Header()
        self.cwd: str | None = None
        self.offset = 0

    @staticmethod
    @abstractmethod
    def recognises(record: dict[str, Any]) -> bool:
        """Whether a file that opens with this line is of this format."""

    @abstractmethod
    def parse(self, data: bytes) -> Sequence[Message | Link]:
        """Raises UnknownLine, or ValueError for a broken one."""


class AppendedJsonl(Transcripts):
    suffixes = (".jsonl", f".jsonl{_COMPRESSED}")

    def __init__(self, parser: type[Parser], edition: int = 0) -> None:
        self._parser = parser
        self.edition = edition

    def recognises(self, path: str) -> bool:
        with open(path, "rb") as file:
            for line in islice(lines_from(file, 0), OPENING_LINES_MAX):
                if not line.data or not any(each in line.data for each in self._parser.markers):
                    continue
                try:
                    if self._parser.recognises(lines.decode(_objects, line.data)):
                        return True
                except (ValueError, RecursionError):
                    continue
        return False

    def continues(self, path: str, cursor: Cursor) -> bool:
        with open(stores.split(path)[0], "rb") as file:
            return cursor.check == _check(file, cursor.offset)

    def read(
        self, path: str, cursor: Cursor | None, budget: Callable[[], int]
    ) -> Generator[Batch, None, None]:
        parser = self._parser(path, copy.deepcopy(cursor.state) if cursor else {})
        parser.header.session = cursor.session if cursor else None
        with open(stores.split(path)[0], "rb", _BUFFER_BYTES) as file:
            reading = _Reading(file, parser, cursor)
            while not (batch := reading.next_batch(budget())).last:
                yield batch
        yield batch


class _Reading:
    def __init__(self, file: BinaryIO, parser: Parser, cursor: Cursor | None) -> None:
        self._file = file
        self._parser = parser
        self._offset, self._newlines = (cursor.offset, cursor.lines) if cursor else (0, 0)
        self._lines = lines_from(file, self._offset)

    def next_batch(self, budget: int) -> Batch:
        batch, header = Batch(), self._parser.header
        for line in self._lines:
            if not self._take(line, batch):
                batch.unfinished = True
                break
            self._offset += line.size
            self._newlines += line.finished
            batch.size += line.size
            if not line.finished:
                break
            if batch.size >= budget and header.session:
                batch.last = False
                break
        batch.header = replace(header, about=dict(header.about))
        if header.session:
            check, state = _check(self._file, self._offset), copy.deepcopy(self._parser.state)
            batch.cursor = Cursor(header.session, self._offset, self._newlines, check, state)
        return batch

    def _take(self, line: lines.RawLine, batch: Batch) -> bool:
        """False for a last line that is still being written."""
        path, number = self._parser.path, self._newlines + 1
        self._parser.offset = self._offset
        try:
            if line.data is None:
                raise ValueError(
                    f"it is over the limit of {limits.TRANSCRIPT_LINE_BYTES_MAX} bytes"
                )
            items = list(self._parser.parse(line.data)) if line.data else []
            batch.records.append(Record(items, number, self._parser.cwd))
        except UnknownLine as unknown:
            batch.records += [Record([unknown.link], number)] if unknown.link else []
            batch.unknown.append(Problem(path, number, "it is of an unknown kind"))
        except msgspec.ValidationError as error:
            place = str(error).partition(" - ")[2]
            batch.unknown.append(Problem(path, number, f"it has an unknown shape {place}".strip()))
        except (ValueError, OverflowError, RecursionError) as error:
            if not line.finished:
                return False
            batch.broken.append(Problem(path, number, why_broken(error)))
        return True


def lines_from(file: BinaryIO, offset: int) -> Iterator[lines.RawLine]:
    if not file.name.endswith(_COMPRESSED):
        file.seek(offset)
        yield from lines.read(file)
        return
    file.seek(0)
    try:
        # A file that was cut off gives the lines that it has.
        with zstd.ZstdFile(file) as plain, suppress(EOFError):
            plain.seek(offset)
            yield from lines.read(plain)
    except zstd.ZstdError as error:
        raise NotATranscript("it does not decompress") from error


def _check(file: BinaryIO, offset: int) -> int:
    """A checksum of the file's start and of what precedes `offset`."""
    size = min(offset, _CHECKED_BYTES)
    start, end = (os.pread(file.fileno(), size, at) for at in (0, offset - size))
    return zlib.crc32(start + end)
