"""Running the daemon as a systemd user service."""

import os
import re
from importlib import resources
from pathlib import Path
from typing import Literal

from cyclopts import App

from recalld_cli import groups, output
from recalld_cli.commands.daemon import stop_daemon
from recalld_cli.options import Json
from recalld_client import units
from recalld_protocol.errors import RecallError
from recalld_protocol.paths import Paths

commands = App(
    name="service", help="Run the daemon as a systemd user service.", group=groups.DAEMON
)

Standing = Literal["no_manager", "absent", "other_store", "outdated", "inactive", "active"]

# A user manager has its own environment, which may lack what this shell has.
_CARRIED = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE")


@commands.command
def install(*, json: Json = False) -> None:
    """Install and enable the units. The daemon then starts on the first connection."""
    written = install_units(Paths())
    if json:
        output.print_json({"units": written})
    else:
        output.say(f"Installed {' and '.join(written)}.")
        output.say("To keep it running after you log out: loginctl enable-linger")


@commands.command
def uninstall(*, json: Json = False) -> None:
    """Stop the service and remove the units. The store stays."""
    removed = remove_units()
    if json:
        output.print_json({"removed": removed})
    else:
        output.say(
            f"Removed {' and '.join(removed)}." if removed else "The units were not installed."
        )


@commands.command
def status(*, json: Json = False) -> int:
    """Show whether the units are installed and active."""
    installed = units.installed_for(Paths())
    states = {unit: state_of(unit) for unit in (units.SOCKET, units.SERVICE)}
    if json:
        output.print_json({"installed": installed, **states})
    elif installed:
        output.table(states.items())
    else:
        output.say(
            "The units are not installed for this store. `recall service install` does that."
        )
    return 0 if installed and states[units.SOCKET] == "active" else 1


def register(app: App) -> None:
    app.command(commands)


def state_of(unit: str) -> str:
    return units.systemctl("is-active", unit).stdout.strip() or "unknown"


def standing(paths: Paths) -> Standing:
    if units.systemctl("show-environment").returncode:
        return "no_manager"
    if not units.installed_for(paths):
        return "other_store" if Path(units.folder(), units.SOCKET).exists() else "absent"
    service = Path(units.folder(), units.SERVICE)
    if not service.exists() or _start_line() not in service.read_text(errors="replace"):
        return "outdated"
    return "active" if state_of(units.SOCKET) == "active" else "inactive"


def install_units(paths: Paths) -> list[str]:
    if problem := paths.socket_problem():
        raise RecallError("invalid_params", problem, "Set RECALLD_HOME to a shorter path.")
    folder = Path(units.folder())
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in _rendered(paths).items():
        (folder / name).write_text(text)
    _systemctl("daemon-reload")
    # A daemon that made its own socket would remove systemd's when it stops.
    stop_daemon(paths)
    _systemctl("enable", units.SOCKET)
    _systemctl("restart", units.SOCKET)
    return [str(folder / name) for name in (units.SOCKET, units.SERVICE)]


def remove_units() -> list[str]:
    present = [
        path
        for name in (units.SOCKET, units.SERVICE)
        if (path := Path(units.folder(), name)).exists()
    ]
    if present:
        units.systemctl("disable", "--now", units.SOCKET, units.SERVICE)
        for path in present:
            path.unlink()
        units.systemctl("daemon-reload")
    return list(map(str, present))


def _rendered(paths: Paths) -> dict[str, str]:
    variables = {"RECALLD_HOME": paths.home, **{name: os.environ.get(name) for name in _CARRIED}}
    start = [
        f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items() if value
    ]
    start.append(_start_line())
    return {
        units.SOCKET: _with(units.SOCKET, "ListenStream", units.listen_line(paths)),
        units.SERVICE: _with(units.SERVICE, "ExecStart", "\n".join(start)),
    }


def _start_line() -> str:
    return f"ExecStart={' '.join(map(_quoted, units.SERVE))}"


def _with(unit: str, setting: str, replacement: str) -> str:
    template = resources.files("recalld_units").joinpath(unit).read_text()
    return re.sub(rf"^#.*\n{setting}=.*$", lambda _: replacement, template, flags=re.MULTILINE)


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%")
    return f'"{escaped}"'


def _systemctl(*arguments: str) -> None:
    if (done := units.systemctl(*arguments)).returncode:
        raise RecallError(
            "unavailable",
            f"The units are in {units.folder()}, but `systemctl --user {arguments[0]}` "
            f"failed: {done.stderr.strip()}",
            "Try again in a systemd login session. Until then `recall` starts the daemon itself.",
        )
