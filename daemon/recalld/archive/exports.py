"""An export in JSON Lines: an opening, the events that can join another store, and an ending.

{"type":"recalld.export","format":1,"at":"…"}
{"type":"memory.added","memory":{…}}
{"type":"recalld.end","events":1}
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import BinaryIO

import msgspec

from recalld.log import lines
from recalld.log.appender import Log
from recalld.log.segments import Cursor
from recalld.store.events import Catalog
from recalld_protocol import limits

_SNIFFED_BYTES = 200
_OPENING = re.compile(rb'"type"\s*:\s*"recalld\.export"')
_PADDING = b"\xef\xbb\xbf \t\r\n"


class Opening(msgspec.Struct, tag="recalld.export", kw_only=True):
    format: int
    at: datetime


class Ending(msgspec.Struct, tag="recalld.end"):
    events: int


_frames = msgspec.json.Decoder(Opening | Ending)


def written(log: Log, catalog: Catalog, through: int) -> Iterator[bytes]:
    yield msgspec.json.encode(Opening(format=lines.FORMAT, at=datetime.now(UTC))) + b"\n"
    count = 0
    for line in Cursor(log.folder, 0).read(through):
        for data in map(log.blobs.fetch, line.events):
            if catalog.travels(catalog.decode_stored(data)):
                count += 1
                yield bytes(data) + b"\n"
    yield msgspec.json.encode(Ending(count)) + b"\n"


def is_export(path: str) -> bool:
    """Even with a damaged opening, so that the import can say what is wrong with which line."""
    with open(path, "rb") as file:
        return bool(_OPENING.search(file.read(_SNIFFED_BYTES)))


def frame(row: bytes) -> Opening | Ending | None:
    try:
        found: Opening | Ending = _frames.decode(row)
    except (ValueError, RecursionError):
        return None
    return found


def rows(file: BinaryIO) -> Iterator[tuple[int, bytes | None]]:
    """Each line that is not blank, with its number. None stands for one that is too long."""
    number = 0
    while data := file.readline(limits.EXPORT_LINE_BYTES_MAX + 1):
        number += 1
        if len(data) > limits.EXPORT_LINE_BYTES_MAX:
            while data and not data.endswith(b"\n"):
                data = file.readline(limits.EXPORT_LINE_BYTES_MAX)
            yield number, None
        elif row := data.strip(_PADDING):
            yield number, row
