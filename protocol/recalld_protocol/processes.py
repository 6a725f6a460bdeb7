"""Other processes. Without /proc, as on macOS, none is ever found."""

import os

# A process id, and its start time: ids alone are used again.
Process = tuple[int, int]

_GENERATIONS_MAX = 8


def ancestors(pid: int) -> list[Process]:
    """The process, its parent, and so on."""
    found: list[Process] = []
    while pid > 1 and len(found) < _GENERATIONS_MAX and (status := _status(pid)):
        found.append((pid, status[1]))
        pid = status[0]
    return found


def nearest(pid: int, program: str) -> "Process | None":
    """The nearest ancestor that runs this program."""
    return next((each for each in ancestors(pid)[1:] if program in _names(each)), None)


def named(program: str) -> list[Process]:
    pids = (int(name) for name in os.listdir("/proc") if name.isdecimal())
    matching = (pid for pid in pids if _read(pid, "comm") == f"{program}\n")
    return [process for pid in matching for process in ancestors(pid)[:1]]


def variables(process: Process, prefixes: tuple[str, ...]) -> dict[str, str]:
    pairs = (each.partition("=") for each in _read(process[0], "environ").split("\0"))
    return {name: value for name, _, value in pairs if name.startswith(prefixes)}


def arguments(process: Process) -> list[str]:
    return _read(process[0], "cmdline").split("\0")


def is_running(process: Process) -> bool:
    status = _status(process[0])
    return bool(status and status[1] == process[1])


def is_in(process: Process, folder: str) -> bool:
    try:
        return os.path.samefile(f"/proc/{process[0]}/cwd", folder)
    except OSError:
        return False


# Release 1 published these four. What they know is in the harnesses' folders.


def harness_process(pid: int, harness: str, cwd: "str | None" = None) -> "Process | None":
    import recalld_harnesses

    return recalld_harnesses.process_of(harness, pid, cwd)


def serves_many(process: Process) -> bool:
    import recalld_harnesses

    return recalld_harnesses.serves_many(process)


def shared_server(pid: int) -> "Process | None":
    from recalld_harnesses import codex

    return codex.HARNESS.shared_server(pid)


def terminals(server: Process, cwd: "str | None" = None) -> list[Process]:
    from recalld_harnesses import codex

    return codex.HARNESS.terminals(server, cwd)


def _status(pid: int) -> "tuple[int, int] | None":
    """Its parent and its start time. A zombie counts as gone."""
    fields = _read(pid, "stat").rpartition(")")[2].split()
    return (int(fields[1]), int(fields[19])) if len(fields) > 19 and fields[0] != "Z" else None


def _names(process: Process) -> list[str]:
    """An interpreter's first argument is the program."""
    words = (_read(process[0], "comm").strip(), *arguments(process)[:2])
    return [os.path.splitext(os.path.basename(word))[0] for word in words]


def _read(pid: int, name: str) -> str:
    try:
        with open(f"/proc/{pid}/{name}", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
