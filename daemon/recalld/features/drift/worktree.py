"""Reading what a worktree and its repository have of some files."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from functools import cache

from recalld.core.host import git
from recalld.features.drift.verdicts import Gone, Versions

_FILE_BYTES_MAX = 2**20

Asked = tuple[str, int]


def survey(root: str, asked: Collection[Asked], seconds: float) -> dict[Asked, Versions | Gone]:
    """For each path and time, unless the file has not been touched since."""
    if not os.path.isdir(root):
        return {}
    touched = [(path, at) for path, at in asked if _touched(f"{root}/{path}", at)]
    found: dict[Asked, Versions | Gone] = {
        each: Gone(knew=False) for each in touched if not os.path.lexists(f"{root}/{each[0]}")
    }
    with suppress(git.Failed, OSError):
        repository = _Repository(root, touched, seconds)
        for path, at in touched:
            found[path, at] = repository.since(path, at)
    return found


def _touched(path: str, since: int) -> bool:
    if not os.path.lexists(path):
        return True
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    about = os.stat(path)
    return about.st_mtime_ns // 1000 > since and about.st_size <= _FILE_BYTES_MAX


class _Repository:
    def __init__(self, root: str, asked: Collection[Asked], seconds: float) -> None:
        self._root = root
        self._deadline = time.monotonic() + seconds
        self._git = cache(self._run)
        self._changes: list[git.Change] = []
        self._committed: dict[str, str] = {}
        paths = sorted({path for path, _ in asked})
        if paths and os.path.exists(f"{root}/.git") and self._git("rev-list", "-n1", "--all"):
            start = max(0, min(at for _, at in asked) // 10**6)
            log = self._git(*git.LOG, "--no-renames", f"--max-age={start}", "--", *paths)
            self._changes = git.changes(log)[::-1]
            for row in os.fsdecode(self._git("ls-tree", "-z", "HEAD", "--", *paths)).split("\0"):
                about, _, path = row.partition("\t")
                self._committed[path] = about.rpartition(" ")[2]

    def since(self, path: str, at: int) -> Versions | Gone:
        # Git's times are whole seconds.
        later = [each for each in self._changes if each.path == path and each.at + 10**6 > at]
        if not os.path.lexists(file := f"{self._root}/{path}"):
            return Gone(bool(later) or path in self._committed, self._moved_to(later))
        with open(file, encoding="utf-8", errors="replace") as opened:
            now = opened.read(_FILE_BYTES_MAX)
        if not later:
            return Versions(now, self._text(self._committed.get(path)))
        return Versions(now, self._text(later[0].before), self._text(later[0].after))

    def _moved_to(self, later: list[git.Change]) -> str | None:
        if not later or later[-1].after:
            return None
        moves = git.changes(self._git(*git.LOG, "-M", "--no-walk", later[-1].hash))
        return next((each.path for each in moves if each.source == later[-1].path), None)

    def _text(self, blob: str | None) -> str | None:
        return self._git("cat-file", "blob", blob).decode(errors="replace") if blob else None

    def _run(self, *arguments: str) -> bytes:
        left = max(0.0, self._deadline - time.monotonic())
        return git.run(self._root, "--literal-pathspecs", *arguments, seconds=left)
