"""Everything that differs between Linux and macOS."""

import ctypes
import errno
import fcntl
import os
import resource
import socket
import struct
import sys
import threading
from contextlib import suppress
from pathlib import Path

from recalld_protocol import system

_libc = ctypes.CDLL(None, use_errno=True)

_AT_FDCWD = -100
_SWAP = 2  # RENAME_EXCHANGE on Linux, RENAME_SWAP on macOS.
_STATX_BTIME = 0x800
_STATX_BYTES = 256
_STATX_BTIME_OFFSET = 80
_SYS_PIDFD_OPEN = 434
_F_FULLFSYNC = 51
_SOL_LOCAL, _LOCAL_PEERCRED, _LOCAL_PEERPID = 0, 1, 2
_XUCRED_BYTES = 76
_QOS_CLASS_UTILITY = 0x11
# macOS refuses more, even where the hard limit is infinite.
_OPEN_FILES = 10240


def sync_data(descriptor: int) -> None:
    if sys.platform == "darwin":
        _sync_fully(descriptor)
    else:
        os.fdatasync(descriptor)


def sync_folder(descriptor: int) -> None:
    if sys.platform == "darwin":
        _sync_fully(descriptor)
    else:
        os.fsync(descriptor)


def _sync_fully(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's cache. Network volumes offer no more."""
    try:
        fcntl.fcntl(descriptor, _F_FULLFSYNC)
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
            raise
        os.fsync(descriptor)


def peer_credentials(peer: socket.socket) -> tuple[int, int]:
    """The process id and user id at the other end of a Unix socket. The first may be 0."""
    if sys.platform == "darwin":
        credentials = peer.getsockopt(_SOL_LOCAL, _LOCAL_PEERCRED, _XUCRED_BYTES)
        pid, uid = 0, struct.unpack_from("II", credentials)[1]
        # Once the peer has closed, only its user is known. What it sent is still to be read.
        with suppress(OSError):
            pid = peer.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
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
    descriptor: int = _libc.syscall(_SYS_PIDFD_OPEN, pid, 0) if system.has_shortcuts() else -1
    return descriptor if descriptor >= 0 else None


def release_memory() -> None:
    """glibc keeps what loading a model has freed, unless it is asked."""
    if trim := getattr(_libc, "malloc_trim", None):
        trim(0)


def lower_thread_priority() -> None:
    """Only Linux gives each thread its own niceness.

    macOS's lowest class would also throttle a thread while it holds the GIL.
    """
    if sys.platform == "darwin":
        _libc.pthread_set_qos_class_self_np(_QOS_CLASS_UTILITY, 0)
    else:
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)


def allow_more_open_files() -> None:
    """macOS starts a process with 256, fewer than the connections that the daemon serves."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def ignores_case(folder: str) -> bool:
    """Whether the folder's volume does, as a Mac's usually does."""
    parent, name = os.path.split(folder)
    if name == name.swapcase():
        return parent != folder and ignores_case(parent)
    try:
        return os.path.samefile(folder, os.path.join(parent, name.swapcase()))
    except OSError:
        return False
