"""Sessions that are rewritten, patched or kept in a database. A harness loads one as it is now.

Each message's id gets a tag, made of its content and the tag before it. So a revised or deleted
message changes the ids from there on, and the session rewinds to the last one that is unchanged.
"""

import codecs
import os
import zlib
from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

import msgspec
from msgspec.structs import replace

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
from recalld_protocol.sessions import Problem

T = TypeVar("T")

_DOCUMENT_BYTES_MAX = 256 * 2**20
_TAG_MASK = 0xFFFF
# Ids outlive a purge, so a tag knows a text only by its length and by too little to confirm a PIN.
_CONTENT_MASK = 0xFF


class UnknownKind(Exception):
    """A well-formed record that this version does not know."""


@dataclass
class Document:
    """A session as it is now, without what was rewound. With no `header.session` it is gone.

    It is `unfinished` if it stops before a message that is still being written. Leave such a one
    out, or each of its states is stored.
    """

    path: str
    header: Header = field(default_factory=Header)
    records: list[Record] = field(default_factory=list)
    unknown: list[Problem] = field(default_factory=list)
    broken: list[Problem] = field(default_factory=list)
    unfinished: bool = False

    @contextmanager
    def record(self, line: int) -> Iterator[list[Message | Link]]:
        """Collects the messages of one line or row. A fault in it costs only that one.

        A message whose time can change needs an `identity`, unique among all sessions.
        """
        items: list[Message | Link] = []
        try:
            yield items
        except UnknownKind:
            self.unknown.append(Problem(self.path, line, "it is of an unknown kind"))
        except msgspec.ValidationError as error:
            place = str(error).partition(" - ")[2]
            self.unknown.append(
                Problem(self.path, line, f"it has an unknown shape {place}".strip())
            )
        except (ValueError, OverflowError, RecursionError) as error:
            self.broken.append(Problem(self.path, line, why_broken(error)))
        else:
            self.records += [Record(items, line)] if items else []


class Rewritten(Transcripts):
    @abstractmethod
    def load(self, path: str) -> Document:
        """Raises OSError or NotATranscript."""

    def stamp(self, path: str) -> int | None:
        """A number that changes with the session, if that costs much less than loading it."""
        return None

    def continues(self, path: str, cursor: Cursor) -> bool:
        return _is_current(cursor, self.stamp(path)) or _fits(cursor, _steps(self.load(path)))

    def read(
        self, path: str, cursor: Cursor | None, budget: Callable[[], int]
    ) -> Generator[Batch, None, None]:
        stamp = self.stamp(path)
        if cursor and _is_current(cursor, stamp):
            yield Batch(Header(cursor.session), cursor=cursor)
            return
        size, document = os.path.getsize(stores.split(path)[0]), self.load(path)
        if not (session := document.header.session):
            yield Batch()
            return
        steps = _steps(document)
        # It may have changed again since `continues` was asked.
        earlier = cursor if cursor and _fits(cursor, steps) else None
        start = earlier.state["records"] if earlier else 0
        batch = Batch(document.header)
        for count, step in enumerate(steps[start:], start + 1):
            batch.records.append(step.record)
            batch.size += step.size
            if batch.size >= budget() and count < len(steps):
                offset, state = size * count // len(steps), {"records": count}
                batch.cursor = Cursor(session, offset, 0, step.check, state)
                batch.last = False
                yield batch
                batch = Batch(document.header)
        yield _last_batch(batch, document, steps, earlier, Cursor(session, size), stamp)


def whole_json(path: str, decoder: "msgspec.json.Decoder[T]") -> T:
    """A session that is one document. Raises OSError or NotATranscript."""
    if os.path.getsize(path) > _DOCUMENT_BYTES_MAX:
        raise NotATranscript(f"it is over the limit of {_DOCUMENT_BYTES_MAX:,} bytes")
    with open(path, "rb") as file:
        data = file.read().removeprefix(codecs.BOM_UTF8)
    try:
        return lines.decode(decoder, data)
    except msgspec.ValidationError as error:
        raise NotATranscript("it has an unknown shape") from error
    except (ValueError, RecursionError) as error:
        raise NotATranscript(why_broken(error)) from error


@dataclass(frozen=True)
class _Step:
    """`check` covers the ids up to its end."""

    record: Record
    size: int
    check: int


def _steps(document: Document) -> list[_Step]:
    steps: list[_Step] = []
    parent, tag, check = None, 0, 0
    for record in document.records:
        items: list[Message | Link] = []
        size = 0
        for message in (each for each in record.items if isinstance(each, Message)):
            entry = message.entry
            content = msgspec.json.encode((entry.id, entry.role, entry.blocks))
            known = (entry.id, len(content), zlib.crc32(content) & _CONTENT_MASK)
            tag = zlib.crc32(msgspec.json.encode(known), tag) & _TAG_MASK
            tagged = replace(entry, id=f"{entry.id}~{tag:04x}", parent=parent)
            identity = message.identity or f"{entry.id}\0{entry.at.isoformat()}"
            items.append(Message(tagged, identity, revisable=True))
            parent, size = tagged.id, size + len(content)
            check = zlib.crc32(parent.encode(), check)
        if parent and record is document.records[-1]:
            # Later messages may have been deleted.
            items.append(Link(parent, parent))
        steps.append(_Step(replace(record, items=items), size, check))
    return steps


def _last_batch(
    batch: Batch,
    document: Document,
    steps: list[_Step],
    earlier: Cursor | None,
    end: Cursor,
    stamp: int | None,
) -> Batch:
    """It has the problems that the `earlier` reading did not report."""
    reported = earlier.lines if earlier else 0
    batch.unknown = [each for each in document.unknown if (each.line or 0) > reported]
    batch.broken = [each for each in document.broken if (each.line or 0) > reported]
    batch.unfinished = document.unfinished
    lines = max((each.line or 0 for each in chain(batch.unknown, batch.broken)), default=reported)
    state = {"records": len(steps)}
    if stamp is not None and not document.unfinished:
        state["stamp"] = stamp
    # The cursor of a batch without a size is not kept.
    if not batch.size and ("stamp" in state or lines > reported):
        batch.size = 1
    batch.cursor = Cursor(end.session, end.offset, lines, steps[-1].check if steps else 0, state)
    return batch


def _is_current(cursor: Cursor, stamp: int | None) -> bool:
    return stamp is not None and cursor.state.get("stamp") == stamp


def _fits(cursor: Cursor, steps: list[_Step]) -> bool:
    count: int = cursor.state["records"]
    return not count or (count <= len(steps) and steps[count - 1].check == cursor.check)
