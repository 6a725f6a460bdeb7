"""An export in JSON Lines: an opening, the events that can join another store, and an ending.

{"type":"recalld.export","format":1,"at":"…"}
{"type":"memory.added","memory":{…}}
{"type":"recalld.end","events":1}
"""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from recalld.core.log import lines, unknown
from recalld.core.log.appender import Log
from recalld.core.log.segments import Cursor
from recalld.core.store.events import Catalog, Dated, Event
from recalld_harnesses.shared.transcript import NotATranscript
from recalld_protocol import limits

_OPENING = re.compile(rb'"type"\s*:\s*"recalld\.export"')
_PADDING = b"\xef\xbb\xbf \t\r\n"


# A line's number with its event, or with why it has none. Without a number, a remark on the file.
Row = tuple[int | None, bytes | str]


class CutShort(Exception):
    """Raised after the last event of an export that has lost its end."""


class Opening(msgspec.Struct, tag="recalld.export", kw_only=True):
    format: int
    at: datetime


class Ending(msgspec.Struct, tag="recalld.end"):
    events: int


_frames = msgspec.json.Decoder(Opening | Ending)


def written(events: Iterable[Event]) -> Iterator[bytes]:
    yield msgspec.json.encode(Opening(format=lines.FORMAT, at=datetime.now(UTC))) + b"\n"
    count = 0
    for event in events:
        count += 1
        yield msgspec.json.encode(event) + b"\n"
    yield msgspec.json.encode(Ending(count)) + b"\n"


def events_of(
    log: Log, catalog: Catalog, through: int, standing: Iterable[Event]
) -> Iterator[Event]:
    """The `standing` events, which were made from the tables, follow the log's.

    Each has the unknown fields of the last logged one that says the same.
    """
    logged: dict[bytes, Event] = {}
    for line in Cursor(log.folder, 0).read(through):
        events = map(catalog.decode_whole, map(log.blobs.fetch, line.events))
        for event in filter(catalog.travels, events):
            if catalog.travels_as_logged(event):
                yield replace(event, at=event.at or line.at) if isinstance(event, Dated) else event
            else:
                logged[msgspec.json.encode(unknown.changed(event, lambda _: {}))] = event
    for event in standing:
        yield logged.get(msgspec.json.encode(event), event)


def is_export(start: bytes) -> bool:
    """Even with a damaged opening, so that the import can say what is wrong with which line."""
    return bool(_OPENING.search(start))


def read(path: str) -> Iterator[Row]:
    """The events, as they are written there."""
    count, ending = 0, None
    with open(path, "rb") as file:
        for number, row in _rows(file):
            frame = _frame(row) if row else None
            if isinstance(frame, Opening):
                check_format(frame.format)
                ending = None
            elif isinstance(frame, Ending):
                if count != frame.events:
                    yield None, f"it has {count} events where {frame.events} were exported"
                count, ending = 0, frame
            else:
                count += 1
                yield number, row or f"it is over the limit of {limits.EXPORT_LINE_BYTES_MAX} bytes"
    if not ending:
        raise CutShort


def check_format(format: int) -> None:
    if format > lines.FORMAT:
        raise NotATranscript("a newer recalld exported it; upgrade to import it")


def _frame(row: bytes) -> Opening | Ending | None:
    try:
        found: Opening | Ending = _frames.decode(row)
    except (ValueError, RecursionError):
        return None
    return found


def _rows(file: BinaryIO) -> Iterator[tuple[int, bytes | None]]:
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
