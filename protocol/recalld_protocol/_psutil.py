"""The process table of any system, through psutil."""

from collections.abc import Callable
from typing import TypeVar

import psutil

T = TypeVar("T")

# Any JSON reader can hold a number up to this.
_STAMP_MAX = 2**53


def pids() -> list[int]:
    found: list[int] = psutil.pids()
    return found


def status(pid: int) -> tuple[int, int] | None:
    def read(process: psutil.Process) -> tuple[int, int] | None:
        # `create_time` moves when the clock is set. The hash is of the kernel's own start time.
        stamp = hash(process) % _STAMP_MAX
        return None if process.status() == psutil.STATUS_ZOMBIE else (process.ppid(), stamp)

    return _ask(pid, read, None)


def user(pid: int) -> int | None:
    return _ask(pid, lambda process: int(process.uids().real), None)


def name(pid: int) -> str:
    return _ask(pid, psutil.Process.name, "")


def arguments(pid: int) -> list[str]:
    return _ask(pid, psutil.Process.cmdline, [])


def environment(pid: int) -> dict[str, str]:
    return _ask(pid, psutil.Process.environ, {})


def cwd(pid: int) -> str:
    return _ask(pid, psutil.Process.cwd, "")


def _ask(pid: int, read: Callable[[psutil.Process], T], unknown: T) -> T:
    try:
        return read(psutil.Process(pid))
    except (psutil.Error, OSError):
        return unknown
