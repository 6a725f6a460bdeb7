"""Reaching the daemon, and starting it when none runs."""

import errno
import fcntl
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

from recalld_client import units
from recalld_protocol import overrides
from recalld_protocol.errors import RecallError
from recalld_protocol.paths import Paths, daemon_pid

# A start may have to rebuild the read model of a large store.
START_SECONDS = 900
_POLL_SECONDS = 0.02
_EXIT_IN_USE = 3
_DIAGNOSTICS_BYTES_MAX = 2**20
_NOBODY_LISTENS = (errno.ENOENT, errno.ECONNREFUSED, errno.EAGAIN)
# These describe one launch of one agent, and must not become the shared daemon's.
_NOT_INHERITED = (
    *overrides.PREFIXES,
    "RECALLD_SESSION",
    "RECALLD_LEASE_",
    "NOTIFY_SOCKET",
    "LISTEN_",
    "WATCHDOG_",
)


class Unavailable(RecallError):
    """The daemon could not be reached. If a write was sent, it may or may not have happened."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__("unavailable", message, hint)


def try_connect(paths: Paths) -> socket.socket | None:
    """None if nobody listens."""
    if problem := paths.socket_problem():
        raise Unavailable(problem, "Set RECALLD_HOME to a shorter path.")
    peer = None
    try:
        peer = socket.socket(socket.AF_UNIX)
        peer.settimeout(1)
        peer.connect(paths.socket)
    except OSError as error:
        if peer:
            peer.close()
        if error.errno in _NOBODY_LISTENS:
            return None
        if error.errno == errno.EPERM:
            raise Unavailable(
                f"A sandbox forbids connecting to {paths.socket}.",
                "Use recalld's MCP tools, or allow that socket in the harness's sandbox settings.",
            ) from error
        message = f"Cannot connect to {paths.socket}: {error.strerror}."
        raise Unavailable(message, "Check RECALLD_HOME and the folder's owner.") from error
    return peer


def connect(paths: Paths, *, autostart: bool, patience: float = 0) -> socket.socket:
    """Without `autostart`, wait `patience` seconds for a daemon that someone else starts."""
    deadline = time.monotonic() + patience
    while not (peer := try_connect(paths)):
        if autostart and may_start():
            return start(paths)
        if time.monotonic() >= deadline:
            raise Unavailable(
                f"No daemon is running on {paths.data}.", "Start it with `recall start`."
            )
        time.sleep(_POLL_SECONDS)
    return peer


def start(paths: Paths) -> socket.socket:
    """Clients that start at once take turns, so that only the first starts a daemon."""
    try:
        os.makedirs(paths.data, mode=0o700, exist_ok=True)
        with open(paths.start_lock, "a", opener=_private) as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            return _await_daemon(paths)
    except OSError as error:
        message = f"Cannot start a daemon on {paths.data}: {error.strerror}."
        raise Unavailable(message, "Check RECALLD_HOME and the folder's owner.") from error


def start_in_background(paths: Paths) -> bool:
    """For an agent's helpers, which cannot wait. False if no daemon is on its way."""
    if not may_start() or paths.socket_problem():
        return False
    if daemon_pid(paths) is not None:
        return True
    # That process takes its turn like any client, and goes once the daemon is up.
    script = "from recalld_client import launch; launch.start(launch.Paths())"
    try:
        _detached(
            (sys.executable, "-P", "-c", script), paths, subprocess.DEVNULL, overrides.PREFIXES
        )
    except OSError:
        return False
    return True


def may_start() -> bool:
    return os.environ.get("RECALLD_AUTOSTART", "").lower() not in ("0", "off", "false", "no")


def _await_daemon(paths: Paths) -> socket.socket:
    child: subprocess.Popen[bytes] | None = None
    deadline = time.monotonic() + START_SECONDS
    while not (peer := try_connect(paths)):
        # The lock's holder is starting, stopping or rebuilding, so wait for it.
        if daemon_pid(paths) is None:
            if child and child.poll() not in (None, _EXIT_IN_USE):
                raise Unavailable(
                    f"The daemon did not start. {_last_words(paths)}",
                    f"Its log is {paths.diagnostics}.",
                )
            if (not child or child.returncode is not None) and not _through_systemd(paths):
                child = _spawn(paths)
        if time.monotonic() > deadline:
            raise Unavailable(
                "The daemon is taking too long to start.", f"Its log is {paths.diagnostics}."
            )
        time.sleep(_POLL_SECONDS)
    if child:
        # A client that lives on would otherwise keep a stopped daemon as a zombie.
        threading.Thread(target=child.wait, daemon=True).start()
    return peer


def _through_systemd(paths: Paths) -> bool:
    """False if the units are not this store's, or no user manager answers."""
    if not units.installed_for(paths):
        return False
    # After five starts in ten seconds systemd closes the socket, and refuses further starts.
    units.systemctl("reset-failed", units.SERVICE)
    if units.systemctl("start", units.SOCKET).returncode:
        return False
    return (
        os.path.exists(paths.socket) and units.systemctl("is-active", units.SOCKET).returncode == 0
    )


def _spawn(paths: Paths) -> "subprocess.Popen[bytes]":
    with suppress(FileNotFoundError):
        if os.path.getsize(paths.diagnostics) > _DIAGNOSTICS_BYTES_MAX:
            os.replace(paths.diagnostics, f"{paths.diagnostics}.1")
    with open(paths.diagnostics, "ab", opener=_private) as output:
        return _detached(units.SERVE, paths, output.fileno())


def _detached(
    command: tuple[str, ...], paths: Paths, output: int, unwanted: tuple[str, ...] = ()
) -> "subprocess.Popen[bytes]":
    dropped = (*_NOT_INHERITED, *unwanted)
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(dropped)
    }
    if paths.home:
        environment["RECALLD_HOME"] = paths.home
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        cwd="/",
        env=environment,
        start_new_session=True,
    )


def _last_words(paths: Paths) -> str:
    with open(paths.diagnostics, errors="replace") as output:
        return output.read().rstrip().rpartition("\n")[2].removeprefix("recalld: ")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
