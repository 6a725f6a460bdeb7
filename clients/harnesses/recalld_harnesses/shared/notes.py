"""The Markdown that a harness keeps as its own memory, and the files that it loads by itself."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from recalld_harnesses.shared.harness import Harness

FILE_BYTES_MAX = 2**20


class Block(NamedTuple):
    """One statement of a file, under its `headings`. `opening` is the top heading's first text."""

    headings: tuple[str, ...]
    opening: str
    text: str


class Note(NamedTuple):
    """It holds in the project of its `folder`, or without one in all."""

    headings: tuple[str, ...]
    text: str
    folder: str | None


class Notes:
    # Its own notes, from its home on.
    patterns: tuple[str, ...] = ()
    # Of these it loads the first that a folder has.
    instruction_names: tuple[str, ...] = ("AGENTS.override.md", "AGENTS.md")

    def __init__(self, harness: Harness) -> None:
        self.harness = harness

    def folders(self) -> list[str]:
        tops = dict.fromkeys(pattern.partition("/")[0] for pattern in self.patterns)
        return [os.path.join(self.harness.home(), top) for top in tops]

    def owns(self, path: str) -> bool:
        return any(map(PurePath(path).match, self.patterns))

    def files_in(self, folder: str) -> list[str]:
        """Its notes under its home, or under any folder between that and them."""
        parts = [pattern.split("/") for pattern in self.patterns]
        ends = {"/".join(each[start:]) for each in parts for start in range(len(each))}
        found = (path for end in ends for path in glob.glob(f"{glob.escape(folder)}/{end}"))
        return sorted(set(filter(self.owns, found)))

    def notes(self, path: str, blocks: Iterable[Block], known: Iterable[str]) -> Iterator[Note]:
        """Those worth keeping of one of its own files. Raises LookupError for an unknown project.

        `known` are the folders that agents have worked in.
        """
        return (Note(each.headings, each.text, None) for each in blocks)

    def loaded(self, cwd: str, root: str) -> list[Path]:
        """The instructions that it reads when it starts in `cwd`, in the worktree at `root`."""
        own = Path(self.harness.settings_folder())
        return self._first_in([own, *self._searched(Path(cwd), Path(root))])

    def loads_later(self, path: Path) -> bool:
        """Whether it loads this file of a project once it works in that file's folder."""
        return False

    def _searched(self, cwd: Path, root: Path) -> list[Path]:
        return [cwd, *cwd.parents]

    def _first_in(self, folders: Iterable[Path]) -> list[Path]:
        candidates = ((each / name for name in self.instruction_names) for each in folders)
        return [path for own in candidates if (path := next(filter(os.path.isfile, own), None))]


def text_of(path: str | Path) -> str:
    if not os.path.isfile(path) and os.path.exists(path):
        raise ValueError("it is not a regular file")
    if os.path.getsize(path) > FILE_BYTES_MAX:
        raise ValueError(f"it is over the limit of {FILE_BYTES_MAX:,} bytes")
    if "\0" in (text := Path(path).read_text(encoding="utf-8-sig")):
        raise ValueError("it is not UTF-8 text")
    return text
