"""Other processes: their identity, ancestry and environment. Hooks import this: keep it bare.

Two tables answer alike: psutil, and /proc as a shortcut on Linux. What a table cannot read, it
gives as empty.
"""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class _Table(Protocol):
        def pids(self) -> list[int]: ...
        def status(self, pid: int) -> tuple[int, int] | None:
            """Its parent and its stamp. A zombie counts as gone."""

        def user(self, pid: int) -> int | None: ...
        def name(self, pid: int) -> str: ...
        def arguments(self, pid: int) -> list[str]: ...
        def environment(self, pid: int) -> dict[str, str]: ...
        def cwd(self, pid: int) -> str: ...


# A process id, and a stamp of its start time: ids alone are used again.
Process = tuple[int, int]

_GENERATIONS_MAX = 8


def are_hidden() -> bool:
    """Whether this process cannot even see its parent, as in some sandboxes."""
    return _table().status(os.getppid() or os.getpid()) is None


def ancestors(pid: int) -> list[Process]:
    """The process, its parent, and so on."""
    found: list[Process] = []
    while pid > 1 and len(found) < _GENERATIONS_MAX and (status := _table().status(pid)):
        found.append((pid, status[1]))
        pid = status[0]
    return found


def nearest(pid: int, program: str) -> "Process | None":
    """The nearest ancestor that runs this program."""
    return next((each for each in ancestors(pid)[1:] if program in _names(each)), None)


def named(program: str) -> list[Process]:
    """This user's processes of a native program."""
    table = _table()

    def matches(pid: int) -> bool:
        # macOS names a process after the target of a link, such as `codex-aarch64-apple-darwin`.
        name = table.name(pid)
        called = table.arguments(pid)[:1] if name.startswith(f"{program}-") else []
        return program in (name, *map(os.path.basename, called)) and table.user(pid) == os.getuid()

    return [process for pid in filter(matches, table.pids()) for process in ancestors(pid)[:1]]


def environment(process: Process) -> dict[str, str] | None:
    """None if it is hidden. For a restricted program, macOS gives an empty one and no error."""
    return _table().environment(process[0]) or None


def variables(process: Process, prefixes: tuple[str, ...]) -> dict[str, str]:
    found = environment(process) or {}
    return {name: value for name, value in found.items() if name.startswith(prefixes)}


def arguments(process: Process) -> list[str]:
    return _table().arguments(process[0])


def is_running(process: Process) -> bool:
    status = _table().status(process[0])
    return bool(status and status[1] == process[1])


def may_be_in(process: Process, folder: str) -> bool:
    """Whether it works in this folder, or its folder is hidden."""
    try:
        return not (cwd := _table().cwd(process[0])) or os.path.samefile(cwd, folder)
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


def _names(process: Process) -> list[str]:
    """An interpreter's first argument is the program."""
    words = (_table().name(process[0]), *arguments(process)[:2])
    return [os.path.splitext(os.path.basename(word))[0] for word in words]


def _table() -> "_Table":
    from recalld_protocol import system

    if system.has_shortcuts():
        from recalld_protocol import _procfs

        return _procfs
    from recalld_protocol import _psutil

    return _psutil
