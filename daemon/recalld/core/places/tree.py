"""Objects as files in a tree of folders, on this machine or another.

An object is written as a draft and renamed. The draft of a writer that was killed may hold what
is later erased, so a folder's drafts are removed by the first write to it and by every delete.
A writer whose draft or folder was removed in this way begins again.
"""

import errno
import re
import secrets
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import PurePosixPath
from typing import Protocol

from recalld.core.host.causes import cause_of
from recalld.core.places.errors import PlaceError

# Keeps a place without objects from looking like the empty folder under a mount.
MARKER = ".recalld"
WRITE_ATTEMPTS_MAX = 5

_DRAFT = re.compile(r"\.~recalld-[0-9a-f]{16}\.tmp")


class Files(Protocol):
    """A file system. Failures of a file are `OSError`, and those of a connection `PlaceError`."""

    def entries(self, folder: PurePosixPath) -> Generator[str]:
        """Its plain files, and its folders with a final "/". Links are left out."""

    def read(self, path: PurePosixPath, admit: Callable[[int], None]) -> bytes | None:
        """None if it is not a plain file."""

    def write(self, path: PurePosixPath, data: bytes) -> None:
        """Make a new file and sync it."""

    def rename(self, source: PurePosixPath, target: PurePosixPath) -> None: ...

    def remove(self, paths: Sequence[PurePosixPath]) -> None:
        """A file that is absent is no error."""

    def make_folder(self, folder: PurePosixPath) -> None:
        """A folder that exists is no error."""

    def remove_folder(self, folder: PurePosixPath) -> None: ...

    def sync_folder(self, folder: PurePosixPath) -> None: ...

    def hang_up(self) -> None: ...


class Tree:
    def __init__(self, address: str, files: Files, root: PurePosixPath) -> None:
        self._address = address
        self._files = files
        self._root = root
        self._swept: set[PurePosixPath] = set()

    def create(self) -> None:
        with self._explained():
            self._make(self._root / MARKER, top=PurePosixPath(self._root.anchor))

    def list(self, prefix: str) -> Iterator[str]:
        with self._explained():
            empty = True
            with suppress(FileNotFoundError, NotADirectoryError):
                for name in self._files.entries(self._root / prefix):
                    empty = False
                    yield name
            if empty:
                self._require_root()

    def get(self, name: str, admit: Callable[[int], None]) -> bytes | None:
        with self._explained():
            with suppress(FileNotFoundError, NotADirectoryError):
                return self._files.read(self._root / name, admit)
            self._require_root()
            return None

    def put(self, name: str, data: bytes) -> None:
        path = self._root / name
        with self._explained():
            for attempt in range(1, WRITE_ATTEMPTS_MAX + 1):
                self._require_root()
                try:
                    if attempt > 1:
                        self._make(path.parent, top=self._root)
                    if path.parent not in self._swept:
                        self._sweep(path.parent)
                    self._write(path, data)
                    break
                except FileNotFoundError:
                    if attempt == WRITE_ATTEMPTS_MAX:
                        raise

    def delete(self, names: Sequence[str]) -> None:
        paths = [self._root / name for name in names]
        with self._explained():
            self._require_root()
            self._files.remove(paths)
            for folder in {path.parent for path in paths}:
                with suppress(FileNotFoundError):
                    self._sweep(folder)
                    self._files.sync_folder(folder)
                self._prune(folder)

    def hang_up(self) -> None:
        self._files.hang_up()

    def _write(self, path: PurePosixPath, data: bytes) -> None:
        # Dropbox does not carry a name that starts with ".~".
        draft = path.with_name(f".~recalld-{secrets.token_hex(8)}.tmp")
        self._swept.discard(path.parent)
        try:
            self._files.write(draft, data)
            self._files.rename(draft, path)
        except OSError:
            with suppress(OSError):
                self._files.remove([draft])
            raise
        self._swept.add(path.parent)
        self._files.sync_folder(path.parent)

    def _sweep(self, folder: PurePosixPath) -> None:
        drafts = [folder / name for name in self._files.entries(folder) if _DRAFT.fullmatch(name)]
        self._files.remove(drafts)

    def _make(self, folder: PurePosixPath, top: PurePosixPath) -> None:
        if folder == top:
            return
        try:
            self._files.make_folder(folder)
        except FileNotFoundError:
            self._make(folder.parent, top)
            self._files.make_folder(folder)
        self._files.sync_folder(folder.parent)

    def _prune(self, folder: PurePosixPath) -> None:
        with suppress(OSError):
            while folder != self._root:
                self._files.remove_folder(folder)
                folder = folder.parent

    def _require_root(self) -> None:
        try:
            with closing(self._files.entries(self._root)) as entries:
                if any(entries):
                    return
            message = f"{self._address} is empty, as a folder is when its disk is not mounted."
        except (FileNotFoundError, NotADirectoryError):
            message = f"There is no folder at {self._address}."
        raise PlaceError(
            "missing",
            message,
            "Check the path, and mount its disk or let the program that keeps it catch up.",
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"{self._address} cannot be used: {cause_of(error)}."
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise PlaceError("full", message, "Free some space there.") from error
            if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
                remedy = "Give your user the right to read and write all of that folder."
                raise PlaceError("denied", message, remedy) from error
            raise PlaceError("down", message, "Check the folder and its disk.") from error
