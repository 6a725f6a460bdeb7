"""Everything that differs between Linux and macOS."""

import ctypes
import fcntl
import os
import socket
import struct
import sys
import threading
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)

_AT_FDCWD = -100
_SWAP = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS.
_STATX_BTIME = 0x800
_STATX_BYTES = 256
_STATX_BTIME_OFFSET = 80
_SYS_PIDFD_OPEN = 434


def sync_data(descriptor: int) -> None:
    if sys.platform == "darwin":
        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    else:
        os.fdatasync(descriptor)


def peer_credentials(peer: socket.socket) -> tuple[int, int]:
    """The process id and user id at the other end of a Unix socket."""
    if sys.platform == "darwin":
        (pid,) = struct.unpack("i", peer.getsockopt(0, 2, 4))
        _, uid = struct.unpack_from("II", peer.getsockopt(0, 1, 76))
    else:
        pid, uid, _ = struct.unpack(
            "iII", peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        )
    return pid, uid


def swap_files(first: Path, second: Path) -> None:
    """Exchange two names atomically, so that what is replaced can still be read."""
    if sys.platform == "darwin":
        failed = _libc.renamex_np(bytes(first), bytes(second), _SWAP)
    else:
        failed = _libc.renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _SWAP)
    if failed:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code), str(second))


def birthmark(folder: Path) -> str | None:
    """What identifies a folder across renames. Inodes alone are reused too readily."""
    status = folder.stat()
    if sys.platform == "darwin":
        born = f"{status.st_birthtime:.9f}"
    else:
        result = ctypes.create_string_buffer(_STATX_BYTES)
        failed = _libc.statx(_AT_FDCWD, bytes(folder), 0, _STATX_BTIME, result)
        if failed or not struct.unpack_from("I", result)[0] & _STATX_BTIME:
            return None
        born = "{}.{:09}".format(*struct.unpack_from("qI", result, _STATX_BTIME_OFFSET))
    return f"{status.st_ino}@{born}"


def exit_descriptor(pid: int) -> int | None:
    """Becomes readable when the process ends. None if it is gone, or the system has no such thing.

    Some builds of Python, such as conda-forge's, lack `os.pidfd_open`.
    """
    descriptor: int = _libc.syscall(_SYS_PIDFD_OPEN, pid, 0) if sys.platform == "linux" else -1
    return descriptor if descriptor >= 0 else None


def release_memory() -> None:
    """glibc keeps what loading a model has freed, unless it is asked."""
    if trim := getattr(_libc, "malloc_trim", None):
        trim(0)


def lower_thread_priority() -> None:
    """Only Linux gives each thread its own niceness."""
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
