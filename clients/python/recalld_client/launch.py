"""Reaching the daemon, and starting it when none runs."""

import errno
import fcntl
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress

from recalld_client import launchd, units
from recalld_protocol import overrides
from recalld_protocol.errors import RecallError
from recalld_protocol.paths import Paths, daemon_pid

# A start may have to rebuild the read model of a large store.
START_SECONDS = 900
# A running daemon makes its socket again well within this time.
_NEW_SOCKET_SECONDS = 3
# A daemon that launchd starts has taken the store's lock well within this time.
_LAUNCHD_SECONDS = 3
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


def await_socket(paths: Paths) -> None:
    """If the socket's file is gone under a running daemon, give it a moment to make another."""
    if os.path.exists(paths.socket):
        return
    deadline = time.monotonic() + _NEW_SOCKET_SECONDS
    while daemon_pid(paths) and time.monotonic() < deadline:
        # The new file is there a moment before the daemon listens on it.
        if peer := try_connect(paths):
            peer.close()
            return
        time.sleep(_POLL_SECONDS)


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
        with open(paths.start_lock, "a", opener=_private) as turn, ExitStack() as cleanup:
            fcntl.flock(turn, fcntl.LOCK_EX)
            return _await_daemon(paths, cleanup)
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


class _Child:
    """A daemon that this client starts. It says why it fails on a pipe, which needs no disk."""

    def __init__(self, paths: Paths, cleanup: ExitStack) -> None:
        _rotate_log(paths)
        reading, writing = os.pipe()
        self._failure = cleanup.enter_context(os.fdopen(reading, errors="replace"))
        with open(writing, "wb"), open(paths.diagnostics, "ab", opener=_private) as output:
            self._diagnostics, self._offset = paths.diagnostics, output.tell()
            command = (*units.SERVE, f"--failure-fd={writing}")
            self.process = _detached(command, paths, output.fileno(), kept=(writing,))

    def cause(self) -> str:
        """Why it ended. One that crashed has at best left a whole line in its log."""
        if said := self._failure.read():
            return said.strip().removeprefix("recalld: ")
        code = self.process.returncode
        if code < 0:
            return f"It was ended by signal {-code}."
        with open(self._diagnostics, errors="replace") as output:
            output.seek(self._offset)
            written = output.read()
        last = written.splitlines()[-1] if written.endswith("\n") else ""
        return f"It exited with status {code}. {last}".rstrip()


def _await_daemon(paths: Paths, cleanup: ExitStack) -> socket.socket:
    child: _Child | None = None
    deadline = time.monotonic() + START_SECONDS
    asked_launchd = False
    while not (peer := try_connect(paths)):
        # The lock's holder is starting, stopping, rebuilding or about to make its socket again.
        if daemon_pid(paths) is None:
            # Only once: launchd does not tell why a start fails, and a child of ours does.
            if not asked_launchd:
                asked_launchd = True
                if _through_launchd(paths):
                    continue
            if child and child.process.poll() not in (None, _EXIT_IN_USE):
                raise Unavailable(
                    f"The daemon did not start. {child.cause()}",
                    f"Its log is {paths.diagnostics}.",
                )
            if (not child or child.process.returncode is not None) and not _through_systemd(paths):
                child = _Child(paths, cleanup)
        if time.monotonic() > deadline:
            raise Unavailable(
                "The daemon is taking too long to start.", f"Its log is {paths.diagnostics}."
            )
        time.sleep(_POLL_SECONDS)
    if child:
        # A client that lives on would otherwise keep a stopped daemon as a zombie.
        threading.Thread(target=child.process.wait, daemon=True).start()
    return peer


def _rotate_log(paths: Paths) -> None:
    with suppress(FileNotFoundError):
        if os.path.getsize(paths.diagnostics) > _DIAGNOSTICS_BYTES_MAX:
            os.replace(paths.diagnostics, f"{paths.diagnostics}.1")


def _through_launchd(paths: Paths) -> bool:
    """False if the agent is not this store's, is not loaded, or starts nothing."""
    if not launchd.installed_for(paths):
        return False
    _rotate_log(paths)
    if launchd.launchctl("kickstart", launchd.target()).returncode:
        return False
    deadline = time.monotonic() + _LAUNCHD_SECONDS
    while daemon_pid(paths) is None and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return daemon_pid(paths) is not None


def _through_systemd(paths: Paths) -> bool:
    """False if the units are not this store's, or no user manager answers."""
    if not units.installed_for(paths):
        return False
    # After five starts in ten seconds systemd closes the socket, and refuses further starts.
    units.systemctl("reset-failed", units.SERVICE)
    if units.systemctl("start", units.SOCKET).returncode:
        return False
    if not os.path.exists(paths.socket):
        # The unit stays active when its file is removed, and only a restart makes another.
        units.systemctl("restart", units.SOCKET)
    return (
        os.path.exists(paths.socket) and units.systemctl("is-active", units.SOCKET).returncode == 0
    )


def _detached(
    command: tuple[str, ...],
    paths: Paths,
    output: int,
    unwanted: tuple[str, ...] = (),
    kept: tuple[int, ...] = (),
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
        pass_fds=kept,
        cwd="/",
        env=environment,
        start_new_session=True,
    )


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
