"""Where a store keeps its files. The daemon and every client resolve them here."""

import fcntl
import os

# sun_path holds 108 bytes on Linux and 104 on macOS, terminator included.
SOCKET_PATH_BYTES_MAX = 107 if os.uname().sysname == "Linux" else 103


class Paths:
    """One store: `home` or RECALLD_HOME if given, else the XDG data and config folders.

    The socket lies beside the log, not in XDG_RUNTIME_DIR, because some harnesses start
    their children without that variable.
    """

    def __init__(self, home: "str | os.PathLike[str] | None" = None) -> None:
        chosen = home or os.environ.get("RECALLD_HOME")
        self.home = os.path.abspath(os.path.expanduser(chosen)) if chosen else None
        self.data = self.home or _xdg("XDG_DATA_HOME", "~/.local/share")
        self.config_folder = self.home or _xdg("XDG_CONFIG_HOME", "~/.config")
        self.cache = _xdg("XDG_CACHE_HOME", "~/.cache")

        self.log = os.path.join(self.data, "log")
        self.blobs = os.path.join(self.data, "blobs")
        self.derived = os.path.join(self.data, "derived")
        self.set_aside = os.path.join(self.data, "set-aside")
        self.spool = os.path.join(self.data, "spool")
        self.socket = os.path.join(self.data, "recalld.sock")
        self.lock = os.path.join(self.data, "recalld.lock")
        self.start_lock = os.path.join(self.data, "start.lock")
        self.rebuild = os.path.join(self.data, "rebuild.json")
        self.diagnostics = os.path.join(self.data, "daemon.log")

        self.config = os.path.join(self.config_folder, "config.toml")
        self.rules = os.path.join(self.config_folder, "MEMORY.md")
        self.synonyms = os.path.join(self.config_folder, "synonyms.json")

    def socket_problem(self) -> "str | None":
        """Say why the socket's path cannot work, if it cannot."""
        size = len(os.fsencode(self.socket))
        if size <= SOCKET_PATH_BYTES_MAX:
            return None
        return (
            f"The socket path {self.socket} is too long: {size} bytes, "
            f"and the system allows {SOCKET_PATH_BYTES_MAX}."
        )


def daemon_pid(paths: Paths) -> "int | None":
    """The process that holds the store's lock (0 if it has yet to say), or None."""
    try:
        with open(paths.lock) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read().strip() or 0)
    except FileNotFoundError:
        pass
    return None


def _xdg(variable: str, default: str) -> str:
    base = os.environ.get(variable, "")
    return os.path.join(base if os.path.isabs(base) else os.path.expanduser(default), "recalld")
