"""Writing a user's file without changing what else is true of it."""

import os
import stat
import tempfile
from pathlib import Path

_NEW_FILE_MODE = 0o600


def write_through(path: Path, content: bytes) -> None:
    """Write the file that `path` leads to, keeping all links to it, its mode and its owner."""
    target = path.resolve()
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    before = target.stat() if target.exists() else None
    if (before and before.st_nlink > 1) or not _replace(target, content, before):
        _overwrite(target, content)


def _replace(target: Path, content: bytes, before: os.stat_result | None) -> bool:
    """Atomically. False, with nothing changed, if a new file cannot have the old one's owner."""
    descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with open(descriptor, "wb") as file:
            try:
                if before:
                    os.fchown(descriptor, before.st_uid, before.st_gid)
            except PermissionError:
                return False
            file.write(content)
            file.flush()
            os.fchmod(descriptor, stat.S_IMODE(before.st_mode) if before else _NEW_FILE_MODE)
            os.fsync(descriptor)
        os.replace(temporary, target)
    finally:
        Path(temporary).unlink(missing_ok=True)
    return True


def _overwrite(target: Path, content: bytes) -> None:
    """If the disk is full, the old content is put back into the space that it had."""

    def put(data: bytes) -> None:
        with target.open("r+b") as file:
            file.write(data)
            file.truncate()
            os.fsync(file.fileno())

    old = target.read_bytes()
    try:
        put(content)
    except OSError:
        put(old)
        raise
