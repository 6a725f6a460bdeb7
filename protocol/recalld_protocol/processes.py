"""Finding the harness that started a hook. Without /proc, as on macOS, none is ever found."""

import os

# A process id, and its start time: ids alone are used again.
Process = tuple[int, int]

_GENERATIONS_MAX = 8
_PROGRAMS = {"claude-code": "claude", "codex": "codex", "pi": "pi"}


def ancestors(pid: int) -> list[Process]:
    """The process, its parent, and so on."""
    found: list[Process] = []
    while pid > 1 and len(found) < _GENERATIONS_MAX and (status := _status(pid)):
        found.append((pid, status[1]))
        pid = status[0]
    return found


def harness_process(pid: int, harness: str) -> "Process | None":
    """The nearest ancestor that is this harness."""
    program = _PROGRAMS.get(harness, harness)
    return next((each for each in ancestors(pid)[1:] if program in _names(each[0])), None)


def serves_many(process: Process) -> bool:
    """Codex's background server outlives the sessions that it runs."""
    return "app-server" in _arguments(process[0])


def is_running(process: Process) -> bool:
    status = _status(process[0])
    return bool(status and status[1] == process[1])


def _status(pid: int) -> "tuple[int, int] | None":
    """Its parent and its start time. A zombie counts as gone."""
    fields = _read(pid, "stat").rpartition(")")[2].split()
    return (int(fields[1]), int(fields[19])) if len(fields) > 19 and fields[0] != "Z" else None


def _names(pid: int) -> list[str]:
    """An interpreter's first argument is the program."""
    words = (_read(pid, "comm").strip(), *_arguments(pid)[:2])
    return [os.path.splitext(os.path.basename(word))[0] for word in words]


def _arguments(pid: int) -> list[str]:
    return _read(pid, "cmdline").split("\0")


def _read(pid: int, name: str) -> str:
    try:
        with open(f"/proc/{pid}/{name}", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
