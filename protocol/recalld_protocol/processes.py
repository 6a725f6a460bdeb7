"""Finding the harness that started a hook. Without /proc, as on macOS, none is ever found."""

import os

# A process id, and its start time: ids alone are used again.
Process = tuple[int, int]

_GENERATIONS_MAX = 8
_PROGRAMS = {"claude-code": "claude", "codex": "codex", "pi": "pi"}
_NOT_A_TERMINAL = frozenset({"app-server", "exec", "e", "review", "mcp-server", "--no-daemon"})


def ancestors(pid: int) -> list[Process]:
    """The process, its parent, and so on."""
    found: list[Process] = []
    while pid > 1 and len(found) < _GENERATIONS_MAX and (status := _status(pid)):
        found.append((pid, status[1]))
        pid = status[0]
    return found


def harness_process(pid: int, harness: str, cwd: "str | None" = None) -> "Process | None":
    """The nearest ancestor that is this harness, or the only terminal that it serves in `cwd`."""
    program = _PROGRAMS.get(harness, harness)
    found = next((each for each in ancestors(pid)[1:] if program in _names(each[0])), None)
    served = terminals(found, cwd) if found and cwd and _is_shared(found) else []
    return served[0] if len(served) == 1 else found


def shared_server(pid: int) -> "Process | None":
    """The server that runs the sessions of all Codex terminals, if it started this process.

    Its children have the environment of whichever terminal happened to start it.
    """
    found = harness_process(pid, "codex")
    return found if found and _is_shared(found) else None


def terminals(server: Process, cwd: "str | None" = None) -> list[Process]:
    """The interactive Codex programs that use this server; with `cwd`, those started there."""
    home = _codex_home(server)
    found = (
        process
        for name in os.listdir("/proc")
        if name.isdecimal()
        and _read(int(name), "comm") == "codex\n"
        and _NOT_A_TERMINAL.isdisjoint(_arguments(int(name)))
        for process in ancestors(int(name))[:1]
    )
    return [each for each in found if _codex_home(each) == home and (not cwd or _is_in(each, cwd))]


def variables(process: Process, prefixes: tuple[str, ...]) -> dict[str, str]:
    pairs = (each.partition("=") for each in _read(process[0], "environ").split("\0"))
    return {name: value for name, _, value in pairs if name.startswith(prefixes)}


def serves_many(process: Process) -> bool:
    """Codex's background server outlives the sessions that it runs."""
    return "app-server" in _arguments(process[0])


def is_running(process: Process) -> bool:
    status = _status(process[0])
    return bool(status and status[1] == process[1])


def _is_shared(process: Process) -> bool:
    return "--managed-daemon" in _arguments(process[0])


def _codex_home(process: Process) -> str:
    homes = variables(process, ("HOME", "CODEX_HOME"))
    return os.path.realpath(homes.get("CODEX_HOME") or f"{homes.get('HOME')}/.codex")


def _is_in(process: Process, folder: str) -> bool:
    try:
        return os.path.samefile(f"/proc/{process[0]}/cwd", folder)
    except OSError:
        return False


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
