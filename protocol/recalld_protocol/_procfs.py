"""The process table from /proc, which spares Linux a dependency and a hook its import."""

import os


def pids() -> list[int]:
    try:
        return [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    except OSError:
        return []


def status(pid: int) -> tuple[int, int] | None:
    fields = _read(pid, "stat").rpartition(")")[2].split()
    return (int(fields[1]), int(fields[19])) if len(fields) > 19 and fields[0] != "Z" else None


def user(pid: int) -> int | None:
    ids = _read(pid, "status").partition("\nUid:")[2].split()
    return int(ids[0]) if ids else None


def name(pid: int) -> str:
    return _read(pid, "comm").removesuffix("\n")


def arguments(pid: int) -> list[str]:
    line = _read(pid, "cmdline")
    return line.removesuffix("\0").split("\0") if line else []


def environment(pid: int) -> dict[str, str]:
    pairs = (each.partition("=") for each in _read(pid, "environ").split("\0"))
    return {name: value for name, equals, value in pairs if equals}


def cwd(pid: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/cwd")
    except OSError:
        return ""


def _read(pid: int, name: str) -> str:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
