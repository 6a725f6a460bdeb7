"""The systemd user units of this installation."""

import os
import subprocess
import sys

from recalld_protocol.paths import Paths

SERVICE = "recalld.service"
SOCKET = "recalld.socket"
# -P keeps a folder named recalld in the working directory from being taken for the package.
PROGRAM = (sys.executable, "-P", "-m", "recalld")
SERVE = (*PROGRAM, "serve")

_SYSTEMCTL_SECONDS = 120


def folder() -> str:
    base = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return os.path.join(base, "systemd", "user")


def listen_line(paths: Paths) -> str:
    return f"ListenStream={paths.socket.replace('%', '%%')}"


def installed_for(paths: Paths) -> bool:
    """Whether the installed units serve this store, and not another."""
    try:
        with open(os.path.join(folder(), SOCKET), errors="replace") as unit:
            home = os.path.expanduser("~").replace("%", "%%")
            return listen_line(paths) in unit.read().replace("=%h/", f"={home}/").splitlines()
    except OSError:
        return False


def systemctl(*arguments: str) -> "subprocess.CompletedProcess[str]":
    command = ["systemctl", "--user", *arguments]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=_SYSTEMCTL_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))
