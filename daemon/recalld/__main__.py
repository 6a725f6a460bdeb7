"""The `recalld` command. It uses argparse because start-up time counts."""

import argparse
import errno
import gc
import os
import signal
import sys
from collections.abc import Callable, Iterable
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


def _serve(paths: Paths, _: argparse.Namespace) -> int:
    if problem := paths.socket_problem():
        return _fail(f"{problem} Set RECALLD_HOME to a shorter path.", EXIT_MISCONFIGURED)
    # Until the daemon is up there is nothing to flush, and nothing to reload.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # The matrices here are small. A pool of spinning threads would only cost memory and time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing makes no garbage. The daemon switches collection on again.
    gc.disable()
    from recalld.store import lock

    with lock.exclusive(paths):
        from recalld import app

        app.serve(paths, app.load_config(paths))
    return 0


def _verify(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld import app
    from recalld.archive import reports
    from recalld.log.verify import verify
    from recalld_protocol.paths import daemon_pid

    report = verify(paths, app.CATALOG.decode_stored, live=daemon_pid(paths) is not None)
    _show(arguments, report, reports.verified)
    return EXIT_DAMAGE_FOUND if report.faults else 0


def _rebuild(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld.archive import offline, reports

    _offline(paths, arguments, offline.rebuild, reports.rebuilt)
    return 0


def _inspect(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld.archive import offline, reports

    found = _offline(paths, arguments, offline.inspect, reports.inspected)
    return EXIT_DAMAGE_FOUND if found.faults else 0


def _compact(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld.archive import offline, reports

    _offline(paths, arguments, offline.compact, reports.compacted)
    return 0


def _recover(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld.archive import recovering, reports

    _offline(paths, arguments, recovering.recover, reports.recovered)
    return 0


def _restore(paths: Paths, arguments: argparse.Namespace) -> int:
    from recalld.archive import offline, reports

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
    from recalld.store import lock

    with lock.exclusive(paths):
        result = work(paths, app.CATALOG)
    _show(arguments, result, describe)
    return result


def _show(arguments: argparse.Namespace, result: T, describe: Callable[[T], Iterable[str]]) -> None:
    import msgspec

    print(msgspec.json.encode(result).decode() if arguments.json else "\n".join(describe(result)))


def _fail(message: str, code: int) -> int:
    print(f"recalld: {message}", file=sys.stderr)
    from recalld.server.listener import turn_away

    turn_away(message)
    return code


def _run(command: Callable[[Paths, argparse.Namespace], int], arguments: argparse.Namespace) -> int:
    import apsw

    from recalld.log.errors import LogUnusable, SyncFailed
    from recalld.store.lock import InUse

    paths = Paths()
    if command not in (_serve, _restore) and not os.path.isdir(paths.log):
        return _fail(f"There is no store in {paths.data}. Check RECALLD_HOME.", EXIT_DAMAGE_FOUND)
    try:
        return command(paths, arguments)
    except Exception as raised:
        error: BaseException = raised
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, apsw.FullError) or getattr(error, "errno", None) == errno.ENOSPC:
            return _fail(f"The disk is full. Free space on that of {paths.data}.", EXIT_IO)
        codes = {
            InUse: EXIT_IN_USE,
            LogUnusable: EXIT_UNUSABLE,
            SyncFailed: EXIT_IO,
            OSError: EXIT_IO,
            apsw.Error: EXIT_IO,
        }
        for kind, code in codes.items():
            if isinstance(error, kind):
                return _fail(str(error), code)
        from recalld.server.diagnostics import locate

        return _fail(
            f"an internal fault: {type(error).__name__} at {locate(error)}", os.EX_SOFTWARE
        )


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
        subparser.set_defaults(command=command)
        if command is _restore:
            subparser.add_argument("backup", help="a folder that `recall backup` made")
        if command is not _serve:
            subparser.add_argument("--json", action="store_true", help="print the result as JSON")
    arguments = parser.parse_args()
    os.umask(0o077)
    sys.exit(_run(arguments.command, arguments))


if __name__ == "__main__":
    main()
