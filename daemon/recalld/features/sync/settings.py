import getpass
import os
from contextlib import suppress
from fnmatch import fnmatchcase

from recalld.core.config import Section
from recalld_protocol.common import Note


class SyncSettings(Section):
    table = "sync"
    # Falling back to a default could send a project that was meant to stay here.
    fails_closed = True

    leave_out: tuple[str, ...] = ()
    """Patterns for the names or folders of projects that are not sent to your own space."""
    machine: Note = ""
    """What the others call this machine. By default, its host name."""
    name: Note = ""
    """What a team calls you. By default, your login name."""
    endpoint: str = ""
    """The server of an `s3://` place, if it is not Amazon's."""

    @property
    def machine_name(self) -> str:
        return self.machine or os.uname().nodename

    @property
    def member_name(self) -> str:
        with suppress(KeyError, OSError):
            return self.name or getpass.getuser()
        return self.machine_name

    def leaves_out(self, *names: str) -> bool:
        """Given a project's names and folders."""
        patterns = [os.path.expanduser(each).rstrip("/") for each in self.leave_out]
        return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
