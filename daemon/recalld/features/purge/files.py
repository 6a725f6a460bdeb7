"""The store's files that no service owns, and searching all of them for a text."""

import codecs
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import apsw

from recalld.core.log import disk
from recalld.core.store.erasure import Needle
from recalld_protocol import limits
from recalld_protocol.compression import zstd
from recalld_protocol.paths import Paths

_CHUNK_BYTES = 2**20
# A character takes at most twelve as JSON.
_OVERLAP_CHARS = 12 * limits.QUERY_CHARS_MAX


def set_aside(paths: Paths) -> list[Path]:
    """Torn writes and copies of old files. Nothing can tell whose bytes they hold, so all go."""
    return sorted(Path(paths.set_aside).glob("*"))


def scrub_diagnostics(paths: Paths, needle: Needle) -> None:
    """They hold no message, but may name a path. In place, since the daemon appends to one."""
    for path in Path(paths.data).glob(f"{Path(paths.diagnostics).name}*"):
        text = path.read_bytes().decode(errors="replace")
        if needle.within(text):
            disk.overwrite(path, needle.scrub(text).encode())


def holding(paths: Paths, needle: Needle) -> list[Path]:
    candidates = {*Path(paths.data).rglob("*"), *map(Path, (paths.rules, paths.synonyms))}
    return sorted(path for path in candidates if path.is_file() and _holds(path, needle))


def _holds(path: Path, needle: Needle) -> bool:
    window = ""
    # A draft may be gone by now, or not be whole yet.
    with suppress(FileNotFoundError, EOFError, apsw.CantOpenError, zstd.ZstdError):
        for text in codecs.iterdecode(_chunks(path), "utf-8", "replace"):
            window = window[-_OVERLAP_CHARS:] + text
            if needle.within(window):
                return True
    return False


def _chunks(path: Path) -> Iterator[bytes]:
    # Closing a file drops all of the process's locks on it, which SQLite's own opening allows for.
    if path.suffix == ".db":
        flags = apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_READONLY
        database = apsw.VFSFile("", str(path), [flags, 0])
        try:
            for offset in range(0, database.xFileSize(), _CHUNK_BYTES):
                yield database.xRead(_CHUNK_BYTES, offset)
        finally:
            database.xClose()
    elif path.suffix != ".db-shm":
        with zstd.open(path, "rb") if path.suffix == ".zst" else path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
