"""Reading what is new in one transcript, a bounded slice at a time. The file is only read."""

import copy
import io
import os
import stat
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, BinaryIO

import msgspec
import zstandard

from recalld.core.privacy.redaction import redacted
from recalld.core.privacy.secrets import Redactor
from recalld.features.capture.events import SourceRead
from recalld.features.capture.transcripts import lines, traces
from recalld.features.capture.transcripts.claude_code import ClaudeCode
from recalld.features.capture.transcripts.codex import Codex
from recalld.features.capture.transcripts.parser import Header, Link, Message, Parser, UnknownLine
from recalld.features.capture.transcripts.pi import Pi
from recalld.features.sessions import content
from recalld.features.sessions.events import Described
from recalld.features.sessions.placement import Arrival
from recalld_protocol import limits
from recalld_protocol.errors import Refusal
from recalld_protocol.sessions import Problem

FORMATS: dict[str, type[Parser]] = {parser.harness: parser for parser in (Pi, ClaudeCode, Codex)}

# Codex can compress the rollouts that it no longer writes. Offsets count uncompressed bytes.
COMPRESSED = ".zst"
_CHECKED_BYTES = 4096
_OPENING_LINES_MAX = 20
_objects = msgspec.json.Decoder(dict[str, Any])


class NotATranscript(Exception):
    pass


@dataclass
class Slice:
    """`progress` is None while no line has named the session.

    `moves` has the folders that the session worked in, by the index of their first arrival.
    """

    header: Header = field(default_factory=Header)
    arrivals: list[Arrival] = field(default_factory=list)
    moves: dict[int, str] = field(default_factory=dict)
    unknown: list[Problem] = field(default_factory=list)
    broken: list[Problem] = field(default_factory=list)
    size: int = 0
    unfinished: bool = False
    last: bool = True
    progress: SourceRead | None = None

    @property
    def last_folder(self) -> str | None:
        return next(reversed(self.moves.values()), None)


class Reader:
    def __init__(self, path: str, earlier: SourceRead | None, redactor: Redactor) -> None:
        """Raises OSError or NotATranscript."""
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise NotATranscript("it is not a regular file")
        self._path = path
        self._redactor = redactor
        self._file: BinaryIO = open(path, "rb")  # noqa: SIM115
        try:
            if earlier and earlier.check == self._check(earlier.offset):
                self._parser = FORMATS[earlier.format](path, copy.deepcopy(earlier.state))
                self._parser.header.session = earlier.session
                self.offset, self._newlines = earlier.offset, earlier.lines
                self._missed = earlier.missed
            else:
                self._parser = self._recognise()(path, {})
                self.offset, self._newlines, self._missed = 0, 0, 0
            if isinstance(self._parser, Pi):
                self._parser.header.about |= traces.noted(self._lines_from(self.offset))
        except BaseException:
            self.close()
            raise
        self._lines = self._lines_from(self.offset)

    def close(self) -> None:
        self._file.close()

    def next_slice(self, size: int) -> Slice:
        part = Slice()
        for line in self._lines:
            if not self._take(line, part):
                part.unfinished = True
                break
            self.offset += line.size
            self._newlines += line.finished
            part.size += line.size
            if not line.finished:
                break
            if part.size >= size and self._parser.header.session:
                part.last = False
                break
        header = self._parser.header
        if not header.session and any(each.content for each in part.arrivals):
            raise NotATranscript("the line that names its session is missing or damaged")
        part.header = Header(header.session, header.cwd, self._redacted_about())
        if header.session:
            part.progress = SourceRead(
                path=self._path,
                session=header.session,
                format=self._parser.harness,
                offset=self.offset,
                lines=self._newlines,
                check=self._check(self.offset),
                missed=self._count_missed(part),
                state=copy.deepcopy(self._parser.state),
            )
        return part

    def _redacted_about(self) -> dict[str, Any]:
        about = self._parser.header.about
        clean = redacted(Described(session="", **about), self._redactor)
        return {name: getattr(clean, name) for name in about}

    def _lines_from(self, offset: int) -> Iterator[lines.RawLine]:
        if not self._path.endswith(COMPRESSED):
            self._file.seek(offset)
            yield from lines.read(self._file)
            return
        self._file.seek(0)
        codec = zstandard.ZstdDecompressor()
        try:
            with codec.stream_reader(self._file, read_across_frames=True, closefd=False) as plain:
                plain.seek(offset)
                yield from lines.read(io.BufferedReader(plain))
        except zstandard.ZstdError as error:
            raise NotATranscript("it does not decompress") from error

    def _take(self, line: lines.RawLine, part: Slice) -> bool:
        """False for a last line that is still being written."""
        number = self._newlines + 1
        try:
            if line.data is None:
                raise ValueError(
                    f"it is over the limit of {limits.TRANSCRIPT_LINE_BYTES_MAX} bytes"
                )
            parsed = self._parser.parse(line.data) if line.data else ()
            if (cwd := self._parser.header.moved_to) and cwd != part.last_folder:
                part.moves[len(part.arrivals)] = cwd
            part.arrivals += [self._arrival(each, number) for each in parsed]
        except UnknownLine as unknown:
            part.arrivals += [self._arrival(unknown.link, number)] if unknown.link else []
            part.unknown.append(Problem(self._path, number, "it is of an unknown kind"))
        except msgspec.ValidationError as error:
            place = str(error).partition(" - ")[2]
            part.unknown.append(
                Problem(self._path, number, f"it has an unknown shape {place}".strip())
            )
        except (ValueError, OverflowError, RecursionError, Refusal) as error:
            if not line.finished:
                return False
            part.broken.append(Problem(self._path, number, _cause(error)))
        return True

    def _count_missed(self, part: Slice) -> int:
        last_entry = max((each.line or 0 for each in part.arrivals), default=0)
        later = sum((each.line or 0) > last_entry for each in (*part.unknown, *part.broken))
        self._missed = later + (0 if last_entry else self._missed)
        return self._missed

    def _arrival(self, parsed: Message | Link, line: int) -> Arrival:
        if isinstance(parsed, Link):
            return Arrival(parsed.id, parsed.parent)
        entry = parsed.entry
        clean = msgspec.structs.replace(entry, blocks=redacted(entry.blocks, self._redactor))
        recorded = content.recorded(entry, clean)
        return Arrival(entry.id, entry.parent, recorded, line, parsed.identity, parsed.formerly)

    def _check(self, offset: int) -> int:
        """A checksum of the file's start and of what precedes `offset`."""
        size = min(offset, _CHECKED_BYTES)
        start, end = (os.pread(self._file.fileno(), size, at) for at in (0, offset - size))
        return zlib.crc32(start + end)

    def _recognise(self) -> type[Parser]:
        for line in islice(self._lines_from(0), _OPENING_LINES_MAX):
            try:
                record = lines.decode(_objects, line.data or b"")
            except (ValueError, RecursionError):
                continue
            for parser in FORMATS.values():
                if parser.recognises(record):
                    return parser
        raise NotATranscript(
            f"it does not start as a UTF-8 transcript of {', '.join(FORMATS)} does,"
            " nor as recalld's export"
        )


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError | Refusal):
        return f"it is nested more than {limits.NESTING_DEPTH_MAX} levels deep"
    return "it is not valid JSON" if isinstance(error, msgspec.DecodeError) else str(error)
