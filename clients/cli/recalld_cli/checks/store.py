"""The store's files. These checks need no daemon."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator

import msgspec

from recalld_cli import output
from recalld_cli.checks.findings import Finding
from recalld_client import rebuilding, units
from recalld_protocol import admin
from recalld_protocol.paths import Paths

FREE_BYTES_MIN = 100 * 10**6


class _Fault(msgspec.Struct):
    path: str
    offset: int
    cause: str


class _Verified(msgspec.Struct):
    commits: int
    faults: list[_Fault]


def files(paths: Paths) -> Iterator[Finding]:
    if not os.path.exists(paths.data):
        yield Finding("store", "warn", f"There is none in {paths.data} yet.", "Run `recall start`.")
        return
    yield _permissions(paths)
    yield _space(paths)
    # A rebuild is checking every line and blob itself.
    if os.path.isdir(paths.log) and not rebuilding.progress(paths):
        yield _log()


def writes(health: admin.Health) -> Finding:
    if health.write_failure:
        return Finding(
            "writes",
            "fail",
            f"The last write was refused: {health.write_failure}.",
            f"Free some space, and check that {health.store} can be written.",
        )
    if health.paused:
        return Finding("writes", "warn", "Recording is paused.", "`recall resume` ends that.")
    return Finding("writes", "ok", f"The store is at commit {health.seq:,}.")


def _permissions(paths: Paths) -> Finding:
    """The store's own folder may be the user's, and open: what is in it must not be."""
    folders = [each for each in (paths.log, paths.blobs, paths.derived) if os.path.exists(each)]
    for folder in (paths.data, *folders):
        if os.stat(folder).st_uid != os.getuid() or not os.access(folder, os.R_OK | os.W_OK):
            message = f"{folder} is not yours to write."
            return Finding("permissions", "fail", message, "Check its owner and mode.")
    if exposed := [folder for folder in folders if os.stat(folder).st_mode & 0o077]:
        message = f"Other users may open {' and '.join(exposed)}."
        return Finding("permissions", "fail", message, f"Run `chmod 700 {shlex.join(exposed)}`.")
    return Finding("permissions", "ok", "Only you can read the store.")


def _space(paths: Paths) -> Finding:
    free = shutil.disk_usage(paths.data).free
    message = f"{free // 10**6:,} MB are free for {paths.data}."
    if free < FREE_BYTES_MIN:
        return Finding("disk", "fail", message, "Free some space, or writes will be refused.")
    return Finding("disk", "ok", message)


def _log() -> Finding:
    done = subprocess.run([*units.PROGRAM, "verify", "--json"], capture_output=True, text=True)
    if not done.stdout:
        message = f"The log cannot be checked. {done.stderr.strip().removeprefix('recalld: ')}"
        return Finding("log", "fail", message, "Put that right, then run `recalld verify`.")
    report = msgspec.json.decode(done.stdout, type=_Verified)
    if not report.faults:
        return Finding("log", "ok", f"No damage in {output.counted(report.commits, 'commit')}.")
    first = report.faults[0]
    return Finding(
        "log",
        "fail",
        f"{first.path} is damaged at byte {first.offset}: {first.cause}.",
        "`recalld verify` lists all damage. Run `recalld recover`, or restore a backup.",
    )
