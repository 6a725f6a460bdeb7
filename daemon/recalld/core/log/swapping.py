"""Replacing closed segments, so that after a crash either all are replaced or none.

The replacements wait in `log/swap-NAME/`. The commit that carries NAME puts them in force, and
nothing is appended after it until they are in place. So a start completes the swap that the last
commit names, and discards any other.
"""

import secrets
from collections.abc import Iterable
from pathlib import Path

from recalld.core.log import disk, lines, segments
from recalld.core.log.blobs import Blobs
from recalld.core.log.lines import Line

_PREFIX = "swap-"
_UNUSED = "unused-blobs"


class Swap:
    def __init__(self, log: Path, blobs: Blobs, name: str | None = None) -> None:
        self.name = name or secrets.token_hex(8)
        self._log = log
        self._blobs = blobs
        self._folder = log / f"{_PREFIX}{self.name}"

    def stage(self, segment: Path, replacement: Iterable[Line]) -> None:
        disk.make_folder(self._folder)
        disk.write_file(self._folder / segment.name, b"".join(map(lines.encode, replacement)))

    def condemn(self, blobs: Iterable[Path]) -> None:
        disk.make_folder(self._folder)
        disk.write_file(self._folder / _UNUSED, "\n".join(blob.name for blob in blobs).encode())

    def complete(self) -> None:
        for staged in segments.listed(self._folder):
            disk.rename(staged, self._log / staged.name)
        disk.sync_folder(self._log)
        if (unused := self._folder / _UNUSED).exists():
            disk.remove(*(self._blobs.folder / name for name in unused.read_text().splitlines()))
        self.discard()

    def discard(self) -> None:
        disk.remove(self._folder)


def pending(log: Path, blobs: Blobs) -> list[Swap]:
    return [Swap(log, blobs, each.name.removeprefix(_PREFIX)) for each in log.glob(f"{_PREFIX}*")]


def settle(log: Path, blobs: Blobs, last: Line | None) -> None:
    for swap in pending(log, blobs):
        if last and last.swap == swap.name:
            swap.complete()
        else:
            swap.discard()
