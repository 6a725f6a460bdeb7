"""A launchd agent, which starts the daemon at login and after a crash."""

import os
from pathlib import Path

from recalld_cli.commands.daemon import stop_daemon
from recalld_cli.managers.manager import Standing, environment
from recalld_client import launchd, units
from recalld_protocol.errors import RecallError
from recalld_protocol.paths import Paths

_AGENT = {
    "Label": launchd.LABEL,
    "ProgramArguments": list(units.SERVE),
    "RunAtLoad": True,
    # Not after every failure: a damaged store or one in use would be started over and over.
    "KeepAlive": {"Crashed": True},
    # By default launchd delays a start until ten seconds after the last.
    "ThrottleInterval": 1,
    # Any other type is throttled, and a hook waits a third of a second.
    "ProcessType": "Interactive",
    # Time to flush before SIGKILL follows SIGTERM.
    "ExitTimeOut": 90,
    "Umask": 0o077,
    # A core dump would hold text that no purge reaches.
    "HardResourceLimits": {"Core": 0},
}


class Launchd:
    trigger = service = launchd.LABEL
    advice = "It starts whenever you log in."

    def installed_for(self, paths: Paths) -> bool:
        return launchd.installed_for(paths)

    def standing(self, paths: Paths) -> Standing:
        # The domain is missing for a user who is only logged in over SSH.
        if launchd.launchctl("print", launchd.domain()).returncode:
            return "no_manager"
        if not launchd.installed_for(paths):
            return "other_store" if launchd.installed() else "absent"
        if launchd.installed().get("ProgramArguments") != list(units.SERVE):
            return "outdated"
        return "active" if _is_loaded() else "inactive"

    def states(self) -> dict[str, str]:
        return {launchd.LABEL: "active" if _is_loaded() else "inactive"}

    def install(self, paths: Paths) -> list[str]:
        import plistlib

        own = {"EnvironmentVariables": environment(paths), "StandardErrorPath": paths.diagnostics}
        # launchd opens the log before the daemon could make its folder.
        os.makedirs(paths.data, mode=0o700, exist_ok=True)
        file = Path(launchd.file())
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(plistlib.dumps(_AGENT | own))
        # launchd refuses a file that others may write.
        file.chmod(0o644)
        stop_daemon(paths)
        # A loaded agent keeps its old definition. This fails if none is loaded.
        launchd.launchctl("bootout", launchd.target())
        _launchctl("enable", launchd.target())
        _launchctl("bootstrap", launchd.domain(), str(file))
        return [str(file)]

    def remove(self) -> list[str]:
        if not os.path.exists(launchd.file()):
            return []
        launchd.launchctl("bootout", launchd.target())
        os.unlink(launchd.file())
        return [launchd.file()]


def _is_loaded() -> bool:
    """By the exit status alone: Apple says that what `print` prints is no interface."""
    return launchd.launchctl("print", launchd.target()).returncode == 0


def _launchctl(*arguments: str) -> None:
    if (done := launchd.launchctl(*arguments)).returncode:
        raise RecallError(
            "unavailable",
            f"The agent is in {launchd.file()}, but `launchctl {arguments[0]}` "
            f"failed: {done.stderr.strip()}",
            "Try again when logged in at the Mac. Until then `recall` starts the daemon itself.",
        )
