"""A disk that fails, laid over real files.

The files stand for the page cache. Beside them this keeps what a sync has promised, which is all
that POSIX promises: a file's bytes once it is synced, a name once its folder is. It stands in for
the functions of `os`, so it does not matter which code calls them.
"""

import errno
import os
import shutil
import stat
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

from recalld.core.host import platform

# What the store does not promise to keep, or is not its own.
_UNWATCHED = ("derived", "cache", "MEMORY", ".MEMORY", "config", "recalld.")
# Smaller than any real one, so that even a single commit is torn in many ways.
_SECTOR_BYTES = 64
_CALLS = "open write fsync fdatasync rename replace link truncate ftruncate mkdir unlink rmdir"
_real = {name: getattr(os, name) for name in _CALLS.split()}
_MOVES = ("rename", "replace", "swap_files")


class Halted(BaseException):
    """The process is dead. Nothing that it still tries reaches the disk."""


class Disk:
    """`faults` maps the number of an operation to "error", "kill" or "power"."""

    def __init__(self, root, chooser, on_halt=lambda: None):
        self.root = str(root)
        self.operations = []
        self.faults = {}
        self.halted = None
        self._chooser = chooser
        self._on_halt = on_halt
        self._held = {}
        self._last_error = self._last_meddling = -1
        # Called once, while the next batch is being synced.
        self.amid_sync = None
        self._trust_everything()

    @contextmanager
    def mounted(self):
        with ExitStack() as stack:
            for module, name in (*((os, name) for name in _real), (platform, "swap_files")):
                stand_in = partial(self._call, name, getattr(module, name))
                stack.enter_context(patch.object(module, name, stand_in))
            stack.callback(self._let_go)
            yield self

    def arm(self, fault, after=0):
        self.faults[len(self.operations) + after] = fault

    def failed_since(self, operation):
        return self._last_error >= operation

    def meddled_since(self, operation):
        return self._last_meddling >= operation

    def meddle(self, change):
        """Another program's doing. No fault hits it, and the disk is synced after it."""
        with patch.multiple(os, **_real):
            change()
        self._last_meddling = len(self.operations)
        self._trust_everything()

    def halt(self, how):
        if not self.halted:
            self.halted = how
            self._on_halt()

    def resume(self):
        """After a kill the page cache is still there, unsynced as it was."""
        if self.halted == "power":
            self._lose_power()
        self.halted = None

    def _call(self, name, function, target, *rest, **options):
        real = partial(function, target, *rest, **options)
        reads = name == "open" and not rest[0] & os.O_CREAT
        if reads or not (path := self._watched(target, options.get("dir_fd"))):
            return real()
        if self.halted:
            raise Halted
        fault = self.faults.pop(len(self.operations), None)
        self.operations.append((name, path))
        if fault:
            self._fail(fault, name, target, rest)
        if name in ("fsync", "fdatasync"):
            self._sync(target)
            if self.amid_sync and path.endswith(".jsonl") and self.operations[-2][0] == "write":
                change, self.amid_sync = self.amid_sync, None
                self.meddle(change)
            return None
        if name in (*_MOVES, "unlink", "rmdir"):
            self._notice()
        result = real()
        if name in _MOVES:
            self._notice(atomic=True)
        if name in ("truncate", "ftruncate"):
            inode = os.stat(target).st_ino
            self._dropped[inode] = [n for n in self._dropped.get(inode, ()) if n < rest[0]]
        return result

    def _watched(self, target, folder):
        path = _path_of(target) if isinstance(target, int) else os.fspath(target)
        path = path if folder is None else os.path.join(_path_of(folder), path)
        inside = path[len(self.root) + 1 :]
        if f"{path}/".startswith(f"{self.root}/") and not inside.startswith(_UNWATCHED):
            return inside or "."
        return None

    def _fail(self, fault, name, target, rest):
        if name == "write":
            _real["write"](target, rest[0][: self._chooser.randrange(len(rest[0]))])
        if fault != "error":
            self.halt(fault)
            raise Halted
        if name == "fdatasync":
            # Linux marks the pages clean: they can still be read, and no later sync writes them.
            status = os.fstat(target)
            kept = len(self._synced.get(status.st_ino, b""))
            self._dropped[status.st_ino] = range(kept, status.st_size)
        self._last_error = len(self.operations)
        code = self._chooser.choice((errno.EIO, errno.ENOSPC))
        raise OSError(code, os.strerror(code))

    def _sync(self, descriptor):
        status = os.fstat(descriptor)
        if not stat.S_ISDIR(status.st_mode):
            data = bytearray(Path(f"/proc/self/fd/{descriptor}").read_bytes())
            for offset in self._dropped.get(status.st_ino, ()):
                data[offset] = 0
            self._hold(status.st_ino, f"/proc/self/fd/{descriptor}")
            self._synced[status.st_ino] = bytes(data)
            return
        self._notice()
        changes, self._unsynced = self._unsynced, []
        for change in changes:
            if any(folder == status.st_ino for folder, _ in change):
                self._lasting |= change
            else:
                self._unsynced.append(change)

    def _notice(self, atomic=False):
        """Record how names have changed. Only a rename changes two at once."""
        old, new = self._names, dict(self._walk(self.root, self._root_inode))
        changed = {key: new.get(key) for key in old | new if old.get(key) != new.get(key)}
        self._unsynced += [changed] if atomic else [{key: changed[key]} for key in changed]
        self._names = new

    def _walk(self, folder, inode):
        for entry in sorted(os.scandir(folder), key=os.DirEntry.inode):
            if folder != self.root or not entry.name.startswith(_UNWATCHED):
                self._hold(entry.inode(), entry.path)
                yield (inode, entry.name), entry.inode()
                if entry.is_dir():
                    yield from self._walk(entry.path, entry.inode())

    def _hold(self, inode, path):
        """Keeps a removed file readable, and its number from being used again."""
        if inode not in self._held:
            self._held[inode] = _real["open"](path, os.O_RDONLY)

    def _content(self, inode):
        """None for a folder."""
        status = os.fstat(self._held[inode])
        if stat.S_ISDIR(status.st_mode):
            return None
        return os.pread(self._held[inode], status.st_size, 0)

    def _lose_power(self):
        self._notice()
        names = dict(self._lasting)
        for change in self._unsynced:
            if self._chooser.random() < 0.5:
                names |= change
        survivors = list(self._survivors(names, Path(self.root), self._root_inode))
        with patch.multiple(os, **_real):
            for folder, name in self._names:
                if folder == self._root_inode:
                    path = Path(self.root, name)
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            for path, content in survivors:
                path.mkdir() if content is None else path.write_bytes(content)
        self._trust_everything()

    def _survivors(self, names, path, inode):
        for (folder, name), child in names.items():
            if folder == inode and child:
                if (cached := self._content(child)) is None:
                    yield path / name, None
                    yield from self._survivors(names, path / name, child)
                else:
                    yield path / name, remains(self._synced.get(child, b""), cached, self._chooser)

    def _trust_everything(self):
        self._let_go()
        self._root_inode = os.stat(self.root).st_ino
        self._names = dict(self._walk(self.root, self._root_inode))
        self._lasting, self._unsynced, self._dropped = dict(self._names), [], {}
        self._synced = {inode: self._content(inode) for inode in self._held}

    def _let_go(self):
        while self._held:
            os.close(self._held.popitem()[1])


def remains(synced, cached, chooser):
    """What a file holds after a power cut: its unsynced bytes dropped, kept, torn or reordered."""
    if synced == cached:
        return synced
    shorter, longer = sorted((synced, cached), key=len)
    same = len(shorter) if longer.startswith(shorter) else 0
    sectors = [
        chooser.choice((cached, synced.ljust(len(cached), b"\0")))[start : start + _SECTOR_BYTES]
        for start in range(0, len(cached), _SECTOR_BYTES)
    ]
    torn = cached[: chooser.randint(same, len(cached))]
    return chooser.choice((synced, cached, torn, b"".join(sectors)))


def _path_of(descriptor):
    return os.readlink(f"/proc/self/fd/{descriptor}")
