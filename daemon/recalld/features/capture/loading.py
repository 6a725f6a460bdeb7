"""Reading transcripts one after another, in loads of a bounded size. It all blocks."""

import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from recalld.core.privacy.secrets import Redactor
from recalld.features.capture.events import SourceRead
from recalld.features.capture.reader import Notes, Reader, Slice
from recalld_harnesses.shared.transcript import NotATranscript
from recalld_protocol.errors import Refusal


@dataclass(frozen=True)
class Reading:
    """A `live` file is one that an agent is writing. Any other is flushed at its end.

    `session` is what the harness calls the session, whatever the file says. It is not recorded
    if one of the files that it `needs` could not be.
    """

    path: str
    live: bool = False
    session: str | None = None
    afresh: bool = False
    needs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Loaded:
    """A slice of a file, which ends at `offset`."""

    reading: Reading
    part: Slice
    offset: int
    first: bool


@dataclass(frozen=True)
class Unreadable:
    reading: Reading
    error: OSError | NotATranscript | Refusal


def usable_cwd(cwd: str | None) -> str | None:
    return cwd if cwd and cwd.startswith("/") and "\0" not in cwd else None


class Loader:
    """Small files share a load, and so a commit. A large one is spread over many."""

    def __init__(
        self,
        readings: Sequence[Reading],
        earlier: Mapping[str, SourceRead | None],
        redactor: Redactor,
        notes: Notes,
    ) -> None:
        self._notes = notes
        self._room = 0
        self._unfinished = len(readings)
        self._slices = self._read(readings, earlier, redactor)

    @property
    def done(self) -> bool:
        return not self._unfinished

    def next_load(self, size: int) -> list[Loaded | Unreadable]:
        load: list[Loaded | Unreadable] = []
        self._room = size
        while self._room > 0 and not self.done:
            load.append(each := next(self._slices))
            self._room -= each.part.size if isinstance(each, Loaded) else 0
            self._unfinished -= isinstance(each, Unreadable) or each.part.last
        return load

    def close(self) -> None:
        self._slices.close()

    def _read(
        self,
        readings: Sequence[Reading],
        earlier: Mapping[str, SourceRead | None],
        redactor: Redactor,
    ) -> Generator[Loaded | Unreadable, None, None]:
        for reading in readings:
            try:
                # A harness creates its file before it has anything to write.
                if os.path.isfile(reading.path) and not os.path.getsize(reading.path):
                    yield Loaded(reading, Slice(), 0, True)
                    continue
                progress = None if reading.afresh else earlier[reading.path]
                with closing(Reader(reading.path, progress, redactor, self._notes)) as reader:
                    yield from self._sliced(reading, reader)
            except (OSError, NotATranscript) as error:
                yield Unreadable(reading, error)

    def _sliced(self, reading: Reading, reader: Reader) -> Iterator[Loaded]:
        first = True
        while True:
            part = reader.next_slice(self._room)
            yield Loaded(reading, part, reader.offset, first)
            if part.last:
                return
            first = False
