"""One run of the system's `ssh`, as a stream of bytes to the host's SFTP server.

No shell sees the address, on either side. The path travels inside SFTP, and a user or host may
hold nothing that `ssh` could take for an option or paste into a `ProxyCommand`.
"""

import os
import re
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from recalld.core.host.causes import cause_of
from recalld.core.places.errors import PlaceError, slow

_ADDRESS = re.compile(
    r"ssh://(?:(?P<user>\w[\w.@-]*)@)?(?:(?P<host>\w[\w.-]*)|\[(?P<ip>[0-9a-fA-F:.]+)\])"
    r"(?::(?P<port>\d{1,5}))?(?P<path>/.*)",
    re.ASCII,
)
# The user's configuration applies, except for what is meant for a session at a terminal.
_OPTIONS = (
    "BatchMode=yes",
    "ClearAllForwardings=yes",
    "ControlMaster=no",
    "ForwardAgent=no",
    "ForwardX11=no",
    "LogLevel=ERROR",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "RequestTTY=no",
)
_EXIT_SECONDS = 2
_COMPLAINT_BYTES_MAX = 65_536
_QUOTED_CHARS_MAX = 200


@dataclass(frozen=True)
class Target:
    """A relative `path` starts in the user's home on the host."""

    address: str
    host: str
    user: str | None
    port: str | None
    path: PurePosixPath

    @property
    def options(self) -> list[str]:
        return [
            *(["-l", self.user] if self.user else []),
            *(["-p", self.port] if self.port else []),
        ]


def target_of(address: str) -> Target:
    found = _ADDRESS.fullmatch(address)
    if not found or not 0 < int(found["port"] or 22) < 2**16:
        # The address is not quoted, since it may hold a password.
        raise PlaceError(
            "invalid",
            "That is not the address of a folder over SSH.",
            "Write ssh://[user@]host[:port]/path, or ssh://host/~/path for one in your home. "
            "It cannot hold a password.",
        )
    path = PurePosixPath(re.sub(r"^/~(/+|$)", "", found["path"]))
    return Target(address, found["host"] or found["ip"], found["user"], found["port"], path)


class Connection:
    """Any failure ends it."""

    def __init__(self, target: Target, environment: Mapping[str, str], seconds: float) -> None:
        self._target = target
        self._seconds = seconds
        self._ending = threading.Lock()
        options = [word for option in _OPTIONS for word in ("-o", option)]
        # Unlike a pipe, a socket has a timeout, and another thread can end a wait on it.
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(seconds)
        with theirs:
            try:
                self._process = subprocess.Popen(
                    ["ssh", *options, *target.options, "-s", "--", target.host, "sftp"],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.PIPE,
                    env=environment,
                    start_new_session=True,
                )
            except OSError as error:
                self._socket.close()
                message = f"ssh cannot be run: {cause_of(error)}."
                remedy = "Install OpenSSH's client on the daemon's PATH."
                raise PlaceError("down", message, remedy) from error

    @property
    def is_open(self) -> bool:
        with self._ending:
            return self._process.poll() is None

    def send(self, data: bytes) -> None:
        with self._watched():
            self._socket.sendall(data)

    def receive(self, size: int) -> bytes:
        data = bytearray()
        with self._watched():
            while len(data) < size:
                if not (part := self._socket.recv(size - len(data))):
                    raise ConnectionResetError
                data += part
        return bytes(data)

    def close(self) -> str:
        """Returns what `ssh` complained of."""
        with self._ending:
            if self._process.poll() is None:
                # The group includes a `ProxyCommand`.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._socket.close()
            if (stderr := self._process.stderr) and not stderr.closed:
                with stderr, suppress(BlockingIOError):
                    os.set_blocking(stderr.fileno(), False)
                    return os.read(stderr.fileno(), _COMPLAINT_BYTES_MAX).decode(errors="replace")
            return ""

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            self.close()
            raise slow(self._target.address, self._seconds) from None
        except OSError:
            with self._ending, suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_SECONDS)
            raise _explained(self._target, self.close()) from None


def _explained(target: Target, complaint: str) -> PlaceError:
    login = " ".join(["ssh", *target.options, target.host])
    if "HOST IDENTIFICATION HAS CHANGED" in complaint:
        return PlaceError(
            "denied",
            f"The host key of {target.host} has changed, so it may be another machine.",
            f"Ask whoever runs it. `{login}` shows both keys, and how to drop the old one.",
        )
    if "Host key verification failed" in complaint:
        return PlaceError(
            "denied",
            f"ssh does not know the host key of {target.host}.",
            f"Run `{login}` once, and accept the key if it is the right one.",
        )
    if "Permission denied (" in complaint or "Too many authentication failures" in complaint:
        return PlaceError(
            "denied",
            f"{target.host} accepted none of your SSH keys.",
            f"Make `{login}` work without a prompt. A key with a passphrase needs an agent, "
            "named by IdentityAgent in your SSH configuration or by the daemon's SSH_AUTH_SOCK.",
        )
    if "subsystem request failed" in complaint:
        remedy = "Add `Subsystem sftp internal-sftp` to its sshd_config."
        return PlaceError("denied", f"{target.host} does not offer SFTP.", remedy)
    said = "".join(filter(str.isprintable, " ".join(complaint.split())))[-_QUOTED_CHARS_MAX:]
    return PlaceError(
        "down",
        f"{target.address} cannot be reached: {said.rstrip('.') or 'the connection ended'}.",
        f"Check the network, and that `{login}` works.",
    )
