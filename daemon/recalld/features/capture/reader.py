"""Reading what is new in one transcript, a redacted slice at a time. The file is only read."""

import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

import recalld_harnesses as harnesses
from recalld.core.privacy.redaction import redacted
from recalld.core.privacy.secrets import Redactor
from recalld.features.capture.events import SourceRead
from recalld.features.sessions import content, placement
from recalld.features.sessions.events import Described
from recalld.features.sessions.placement import Arrival
from recalld_harnesses.shared import stores
from recalld_harnesses.shared.harness import Harness
from recalld_harnesses.shared.transcript import (
    Batch,
    Cursor,
    Header,
    Link,
    Message,
    NotATranscript,
    why_broken,
)
from recalld_protocol.entries import Block, Text, ToolResult
from recalld_protocol.errors import Refusal
from recalld_protocol.sessions import Problem

# What another tool has noted in a harness's file, from an offset on, as fields of `Described`.
Notes = Callable[[Harness, str, int], dict[str, Any]]


_TERMINAL_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()]\w|[=>78M])"
)


def no_notes(harness: Harness, path: str, offset: int) -> dict[str, Any]:
    return {}


@dataclass
class Slice:
    """`progress` is None while nothing has named the session.

    `moves` has the folders that the session worked in, by the index of their first arrival.
    """

    header: Header = field(default_factory=Header)
    unknown: list[Problem] = field(default_factory=list)
    broken: list[Problem] = field(default_factory=list)
    size: int = 0
    unfinished: bool = False
    last: bool = True
    arrivals: list[Arrival] = field(default_factory=list)
    moves: dict[int, str] = field(default_factory=dict)
    progress: SourceRead | None = None

    @property
    def last_folder(self) -> str | None:
        return next(reversed(self.moves.values()), None)


class Reader:
    def __init__(
        self, path: str, earlier: SourceRead | None, redactor: Redactor, notes: Notes = no_notes
    ) -> None:
        """Raises OSError or NotATranscript."""
        if not stat.S_ISREG(os.stat(stores.split(path)[0]).st_mode):
            raise NotATranscript("it is not a regular file")
        self._path = path
        self._redactor = redactor
        self._harness, cursor = resumed(path, earlier) or (_recognised(path), None)
        self.offset = cursor.offset if cursor else 0
        self._missed = earlier.missed if earlier and cursor else 0
        self._noted = notes(self._harness, path, self.offset)
        self._budget = 0
        self._batches = self._harness.transcripts.read(path, cursor, lambda: self._budget)

    def close(self) -> None:
        self._batches.close()

    def next_slice(self, size: int) -> Slice:
        self._budget = size
        batch = next(self._batches)
        self.offset = batch.cursor.offset if batch.cursor else self.offset + batch.size
        header = self._redacted_header(batch.header)
        part = Slice(header, batch.unknown, batch.broken, batch.size, batch.unfinished, batch.last)
        self._add_arrivals(batch, part)
        if cursor := batch.cursor:
            part.progress = SourceRead(
                path=self._path,
                session=cursor.session,
                format=self._harness.name,
                offset=cursor.offset,
                lines=cursor.lines,
                check=cursor.check,
                missed=self._count_missed(part),
                state=cursor.state,
                edition=self._harness.transcripts.edition,
            )
        elif any(each.content for each in part.arrivals):
            raise NotATranscript("the line that names its session is missing or damaged")
        return part

    def _redacted_header(self, header: Header) -> Header:
        about = header.about | self._noted
        clean = redacted(Described(session="", **about), self._redactor)
        return replace(header, about={name: getattr(clean, name) for name in about})

    def _add_arrivals(self, batch: Batch, part: Slice) -> None:
        for record in batch.records:
            if record.cwd and record.cwd != part.last_folder:
                part.moves[len(part.arrivals)] = record.cwd
            try:
                part.arrivals += [self._arrival(each, record.line) for each in record.items]
            except (ValueError, OverflowError, RecursionError, Refusal) as error:
                part.broken.append(Problem(self._path, record.line, why_broken(error)))

    def _count_missed(self, part: Slice) -> int:
        last_entry = max((each.line or 0 for each in part.arrivals), default=0)
        later = sum((each.line or 0) > last_entry for each in (*part.unknown, *part.broken))
        self._missed = later + (0 if last_entry else self._missed)
        return self._missed

    def _arrival(self, parsed: Message | Link, line: int | None) -> Arrival:
        if isinstance(parsed, Link):
            return Arrival(parsed.id, parsed.parent)
        entry = parsed.entry
        # Colours would hide a secret from the redactor, and a word from a search.
        plain = [_without_escapes(block) for block in entry.blocks]
        clean = msgspec.structs.replace(entry, blocks=redacted(plain, self._redactor))
        recorded = content.recorded(entry, clean)
        follows = placement.identity_of(*parsed.follows) if parsed.follows else None
        identities = (parsed.identity, parsed.formerly, follows)
        return Arrival(entry.id, entry.parent, recorded, line, *identities, parsed.revisable)


def _without_escapes(block: Block) -> Block:
    if isinstance(block, Text | ToolResult) and "\x1b" in block.text:
        return msgspec.structs.replace(block, text=_TERMINAL_ESCAPE.sub("", block.text))
    return block


def resumed(path: str, earlier: SourceRead | None) -> tuple[Harness, Cursor] | None:
    if not earlier:
        return None
    harness = harnesses.named(earlier.format)
    cursor = Cursor(earlier.session, earlier.offset, earlier.lines, earlier.check, earlier.state)
    return (harness, cursor) if harness.transcripts.continues(path, cursor) else None


def _recognised(path: str) -> Harness:
    file, key = stores.split(path)
    for harness in harnesses.every():
        if key is None and harness.transcripts.recognises(path):
            return harness
        if key is not None and path in harness.transcripts.subagents(file):
            return harness
        if harness.transcripts.is_store(file):
            if key is not None:
                return harness
            # An import names the store itself only if it cannot be listed. This says why.
            harness.transcripts.sessions(file)
    raise NotATranscript(
        f"it does not start as a UTF-8 transcript of {', '.join(harnesses.NAMES)} does,"
        " nor as recalld's export"
    )
