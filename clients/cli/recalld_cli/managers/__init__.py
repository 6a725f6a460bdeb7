"""The system's manager of user services: launchd on macOS, else systemd."""

import shutil

from recalld_cli.managers.launchd import Launchd
from recalld_cli.managers.manager import Manager
from recalld_cli.managers.systemd import Systemd


def current() -> Manager:
    return Launchd() if shutil.which("launchctl") else Systemd()
