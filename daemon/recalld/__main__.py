"""The `recalld` command. It uses argparse because start-up time counts."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from recalld_protocol import __version__
from recalld_protocol.paths import Paths

T = TypeVar("T")

EXIT_DAMAGE_FOUND = 1
EXIT_IN_USE = 3
# EX_DATAERR and EX_CONFIG: starting again cannot help, and the systemd unit knows that.
EXIT_UNUSABLE = 65
EXIT_MISCONFIGURED = 78
EXIT_IO = 74


class _Failure(Exception):
    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


def _serve(paths: Paths, _: argparse.Namespace) -> int:
    if problem := paths.socket_problem():
        raise _Failure(f"{problem} Set RECALLD_HOME to a shorter path.", EXIT_MISCONFIGURED)
    # Until the daemon is up there is nothing to flush, and nothing to reload.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # The matrices here are small. A pool of spinning threads would only cost memory and time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing makes no garbage. The daemon switches collection on again.
    gc.disable()
    from recalld.core.store import lock

    with lock.exclusive(paths) as held:
        from recalld import app
        from recalld.core import runtime

        runtime.serve(app.FEATURES, paths, held)
    return 0


def _verify(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld import app
    from recalld.core.log.verify import verify
    from recalld.features.archive import reports
    from recalld_protocol.paths import daemon_pid

    report = verify(paths, app.CATALOG.decode_stored, live=daemon_pid(paths) is not None)
    _show(arguments, report, reports.verified)
    return EXIT_DAMAGE_FOUND if report.faults else 0


def _rebuild(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld.features.archive import offline, reports

    _offline(paths, arguments, offline.rebuild, reports.rebuilt)
    return 0


def _inspect(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld.features.archive import offline, reports

    found = _offline(paths, arguments, offline.inspect, reports.inspected)
    return EXIT_DAMAGE_FOUND if found.faults else 0


def _compact(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld.features.archive import offline, reports

    _offline(paths, arguments, offline.compact, reports.compacted)
    return 0


def _recover(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld.features.archive import reports, salvage

    _offline(paths, arguments, salvage.recover, reports.recovered)
    return 0


def _restore(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld.features.archive import offline, reports

    restore = partial(offline.restore, backup=Paths(arguments.backup or "."))
    _offline(paths, arguments, restore, reports.restored)
    return 0


def _offline(
    paths: Paths,
    arguments: argparse.Namespace,
    work: Callable[..., T],
    describe: Callable[[T], Iterable[str]],
) -> T:
    from recalld import app
    from recalld.core.store import lock

    with lock.exclusive(paths):
        result = work(paths, app.CATALOG)
    _show(arguments, result, describe)
    return result


def _show(arguments: argparse.Namespace, result: T, describe: Callable[[T], Iterable[str]]) -> None:
    import msgspec

    print(msgspec.json.encode(result).decode() if arguments.json else "\n".join(describe(result)))


def _explain(error: BaseException, paths: Paths) -> tuple[str, int]:
    """What to tell the user, and the exit code."""
    import apsw

    from recalld.core.log.errors import LogUnusable, StoreLost, SyncFailed
    from recalld.core.server.diagnostics import locate
    from recalld.core.store.lock import InUse
    from recalld.core.store.model import is_disk_full

    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if is_disk_full(error):
        return f"The disk is full. Free space on that of {paths.data}.", EXIT_IO
    match error:
        case _Failure():
            return str(error), error.code
        case InUse():
            return str(error), EXIT_IN_USE
        case LogUnusable():
            return str(error), EXIT_UNUSABLE
        case SyncFailed() | StoreLost() | OSError() | apsw.Error():
            return str(error), EXIT_IO
    return f"an internal fault: {type(error).__name__} at {locate(error)}", os.EX_SOFTWARE


def _report(message: str, failure_fd: int | None) -> None:
    """Stderr may be a file on the very disk that is full, so a launcher is told apart from it."""
    from recalld.core.server.listener import turn_away

    for descriptor in filter(None, (sys.stderr.fileno(), failure_fd)):
        with suppress(OSError):
            os.write(descriptor, os.fsencode(f"recalld: {message}\n"))
    turn_away(message)


def _run(command: Callable[[Paths, argparse.Namespace], int], arguments: argparse.Namespace) -> int:
    paths = Paths()
    try:
        if command not in (_serve, _restore) and not os.path.isdir(paths.log):
            message = f"There is no store in {paths.data}. Check RECALLD_HOME."
            raise _Failure(message, EXIT_DAMAGE_FOUND)
        return command(paths, arguments)
    except Exception as error:
        message, code = _explain(error, paths)
        _report(message, arguments.failure_fd)
        return code


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="recalld", description="The recalld daemon. People and agents use `recall`."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command, summary in (
        ("serve", _serve, "run in the foreground until SIGTERM"),
        ("verify", _verify, "check every line and blob of the log"),
        ("rebuild", _rebuild, "make the read model anew from the log, with the daemon stopped"),
        ("inspect", _inspect, "show what the log holds, with the daemon stopped"),
        ("compact", _compact, "join segments and drop unused blobs, with the daemon stopped"),
        ("recover", _recover, "salvage a damaged log, with the daemon stopped"),
        ("restore", _restore, "check a backup and put it in place, with the daemon stopped"),
    ):
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(command=command, failure_fd=None)
        if command is _restore:
            subparser.add_argument("backup", help="a folder that `recall backup` made")
        if command is _serve:
            subparser.add_argument("--failure-fd", type=int, help=argparse.SUPPRESS)
        else:
            subparser.add_argument("--json", action="store_true", help="print the result as JSON")
    arguments = parser.parse_args()
    os.umask(0o077)
    sys.exit(_run(arguments.command, arguments))


if __name__ == "__main__":
    main()
