"""One commit as one line of JSON.

    {"v":1,"seq":7,"batch":5,"epoch":"…","at":"…","actor":"…","events":[…],"crc":"1c291ca3"}

`crc` is the CRC-32 of every byte before `,"crc"`. Every format version keeps `v` first and
that checksum last, which is how a newer line is told from a damaged one.
"""

import re
import zlib
from collections.abc import Iterator
from datetime import datetime
from itertools import islice

import msgspec

from recalld.core.log import unknown
from recalld.core.log.errors import NewerFormat

FORMAT = 1
# What a purge leaves of a fingerprint. Any request with that id is then a repeat.
ANY_FINGERPRINT = ""

_START = re.compile(rb'\{"v":(\d{1,9}),')
_NUMBER = re.compile(rb'\{"v":\d+,"seq":(\d{1,18}),')
_END = re.compile(rb',"crc":"[0-9a-f]{8}"\}')
_ENDINGS_TRIED = 8
_ENDING_BYTES = len(b',"crc":"00000000"}\n')


class Receipt(msgspec.Struct):
    """What a repeat of a request is answered from. The id is hashed; the outcome has no text."""

    id: str
    fingerprint: str
    outcome: msgspec.Raw


class Line(msgspec.Struct, kw_only=True, omit_defaults=True):
    v: int
    seq: int
    batch: int
    epoch: str
    at: datetime
    actor: str
    request: Receipt | None = None
    events: list[msgspec.Raw]
    seal: bool = False
    # A purge's commit names the rewritten segments that it puts in force.
    swap: str | None = None
    # How many numbers before this one belong to no commit, after a restore or a recovery.
    skipped: int = 0

    @property
    def first(self) -> int:
        """The first number that this line accounts for."""
        return self.seq - self.skipped


_decoder = msgspec.json.Decoder(Line)


def encode(line: Line) -> bytes:
    body = msgspec.json.encode(line)[:-1]
    return body + _ending(body)


def decode(data: bytes) -> Line | None:
    """The commit in `data`, which ends with its newline; None if it is damaged."""
    start = _START.match(data)
    if not start or data[-_ENDING_BYTES:] != _ending(data[:-_ENDING_BYTES]):
        return None
    if int(start[1]) > FORMAT:
        raise NewerFormat(f"log format {int(start[1])}; this version reads up to {FORMAT}")
    try:
        return unknown.attached(_decoder.decode(data), data[:-_ENDING_BYTES] + b"}")
    except msgspec.DecodeError:
        return None


def survivors(data: bytes) -> Iterator[Line]:
    """The intact commits in damaged bytes, even where the newlines around one were lost."""
    for start in _START.finditer(data):
        # A tool's arguments may hold what looks like an ending.
        for end in islice(_END.finditer(data, start.start()), _ENDINGS_TRIED):
            if line := decode(data[start.start() : end.end()] + b"\n"):
                yield line
                break


def seq_of(data: bytes) -> int:
    """A line's number, unchecked, or 0 if it shows none."""
    found = _NUMBER.match(data)
    return int(found[1]) if found else 0


def mark(line: Line) -> str:
    """Tells this commit from one with the same number in another history."""
    return f"{line.epoch}/{line.at.isoformat()}"


def _ending(body: bytes) -> bytes:
    return b',"crc":"%08x"}\n' % zlib.crc32(body)
