"""Reading and replacing MEMORY.md, which an editor may be writing at the same time."""

import errno
import glob
import math
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from recalld.core.host import platform
from recalld.core.host.watch import Version, version_of
from recalld.core.log import disk

FILE_BYTES_MAX = 2**20
_DRAFT = ".recalld"
_CANNOT_SWAP = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP)


def swap_in(path: Path, text: bytes) -> tuple[Version | None, BinaryIO | None]:
    """Put `text` at `path`. Returns its version, and the file that stood there until then."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=_DRAFT)
    draft = Path(name)
    try:
        disk.write_all(descriptor, text)
        platform.sync_data(descriptor)
        version = version_of(draft)
        if not path.exists():
            os.link(draft, path)
            return version, None
        shutil.copymode(path, draft)
        return version, _exchange(draft, path)
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)


def _exchange(draft: Path, path: Path) -> BinaryIO:
    try:
        platform.swap_files(draft, path)
    except OSError as error:
        if error.errno not in _CANNOT_SWAP:
            raise
        # As on NFS. Only a save by renaming that falls between these two calls is lost.
        old = path.open("rb")
        draft.replace(path)
        return old
    return draft.open("rb")


def remove_drafts(link: Path) -> None:
    """A crash within `swap_in` leaves one, with the old text or the new."""
    path = link.resolve()
    disk.remove(*path.parent.glob(f".{glob.escape(path.name)}.*{_DRAFT}"))


def read(path: Path) -> bytes | None:
    if not path.exists():
        return None
    if not path.is_file() or path.stat().st_size > FILE_BYTES_MAX:
        raise ValueError(f"it must be a file of at most {FILE_BYTES_MAX} bytes")
    return path.read_bytes()


def decoded(content: bytes) -> str:
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := content.decode("utf-8-sig")):
            return text
    raise ValueError("it is not UTF-8 text, or has NUL bytes; save it as plain UTF-8")


def age(path: Path | int) -> float:
    try:
        return abs(time.time() - os.stat(path).st_mtime)
    except OSError:
        return math.inf
