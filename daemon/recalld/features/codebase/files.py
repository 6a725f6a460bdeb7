"""Listing and reading a worktree's files."""

import hashlib
import os
import stat
import tempfile
import time
from collections import Counter
from dataclasses import dataclass

from recalld.core.host import git
from recalld.core.privacy.secrets import Redactor
from recalld.features.codebase import selection
from recalld.features.codebase.settings import CodeSettings
from recalld_protocol.errors import Refusal

GIT_SECONDS_MAX = 60
# A change within the same tick of a file system's clock leaves a file's times as they were.
_COARSEST_TICK_NS = 2 * 10**9


@dataclass(frozen=True)
class File:
    """The same `stamp` means the same content. A file that has only just changed has none."""

    path: str
    size: int
    stamp: str | None


@dataclass(frozen=True)
class FileText:
    """`text` is not redacted yet."""

    text: str
    content_hash: str


def survey(
    root: str, settings: CodeSettings, redactor: Redactor, store: str
) -> tuple[list[File], Counter[str]]:
    """The files to index, and counts of the rest. Under a limit, those nearest the root win."""
    files: list[File] = []
    skipped: Counter[str] = Counter()
    total_bytes = 0
    for path in sorted(_listed(root, settings), key=lambda path: (path.count("/"), path)):
        if cause := selection.unwanted(path):
            skipped[cause] += 1
        elif len(files) >= settings.max_files:
            skipped["over code.max_files"] += 1
        elif redactor.redact(path) != path or f"{root}/{path}".startswith(f"{store}/"):
            skipped["secret"] += 1
        elif not (file := _examined(root, path)):
            skipped["link or no file"] += 1
        elif file.size > settings.max_file_bytes:
            skipped["over code.max_file_bytes"] += 1
        elif total_bytes + file.size > settings.max_total_bytes:
            skipped["over code.max_total_bytes"] += 1
        else:
            files.append(file)
            total_bytes += file.size
    return files, skipped


def read(root: str, path: str, bytes_max: int) -> FileText | None:
    """None unless it is UTF-8 text in a regular file, reached through no link."""
    full = f"{root}/{path}"
    try:
        if os.path.realpath(full) != full or not os.path.isfile(full):
            return None
        with open(full, "rb") as file:
            data = file.read(bytes_max + 1)
        if len(data) > bytes_max or b"\0" in data:
            return None
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
    except (OSError, UnicodeDecodeError):
        return None
    return FileText(text, hashlib.sha256(data).hexdigest())


def _examined(root: str, path: str) -> File | None:
    try:
        about = os.lstat(f"{root}/{path}")
    except OSError:
        return None
    if not stat.S_ISREG(about.st_mode):
        return None
    settled = abs(time.time_ns() - about.st_ctime_ns) > _COARSEST_TICK_NS
    stamp = f"{about.st_ino} {about.st_size} {about.st_mtime_ns} {about.st_ctime_ns}"
    return File(path, about.st_size, stamp if settled else None)


def _listed(root: str, settings: CodeSettings) -> set[str]:
    """What git tracks or would add. A plain folder borrows an empty repository for this."""
    listing = (
        *(f"--work-tree={root}", "ls-files", "-z", "--cached", "--others", "--exclude-standard"),
        *(f"--exclude={folder}/" for folder in selection.DEPENDENCY_FOLDERS),
        *("--", ".", *(f":(exclude){pattern.lstrip('/')}" for pattern in settings.exclude)),
    )
    if os.path.exists(f"{root}/.git"):
        output = _git(root, *listing)
    else:
        with tempfile.TemporaryDirectory() as empty:
            _git(empty, "init", "--bare", "--template=")
            output = _git(root, f"--git-dir={empty}", *listing)
    return set(os.fsdecode(output).split("\0")[:-1])


def _git(folder: str, *arguments: str) -> bytes:
    try:
        return git.run(folder, *arguments, seconds=GIT_SECONDS_MAX)
    except git.Failed as error:
        hint = "Check that `git ls-files` works there, and code.exclude."
        raise Refusal("storage", f"git cannot list the files: {error}.", hint) from error
