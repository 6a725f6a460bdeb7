"""A systemd user socket, and the service that its first connection starts."""

import re
from importlib import resources
from pathlib import Path

from recalld_cli.commands.daemon import stop_daemon
from recalld_cli.managers.manager import Standing, environment
from recalld_client import units
from recalld_protocol.errors import RecallError
from recalld_protocol.paths import Paths

_UNITS = (units.SOCKET, units.SERVICE)


class Systemd:
    trigger, service = _UNITS
    advice = "To keep it running after you log out: loginctl enable-linger"

    def installed_for(self, paths: Paths) -> bool:
        return units.installed_for(paths)

    def standing(self, paths: Paths) -> Standing:
        if units.systemctl("show-environment").returncode:
            return "no_manager"
        if not units.installed_for(paths):
            return "other_store" if Path(units.folder(), units.SOCKET).exists() else "absent"
        service = Path(units.folder(), units.SERVICE)
        if not service.exists() or _start_line() not in service.read_text(errors="replace"):
            return "outdated"
        return "active" if _state_of(units.SOCKET) == "active" else "inactive"

    def states(self) -> dict[str, str]:
        return {unit: _state_of(unit) for unit in _UNITS}

    def install(self, paths: Paths) -> list[str]:
        folder, rendered = Path(units.folder()), _rendered(paths)
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in rendered.items():
            (folder / name).write_text(text)
        _systemctl("daemon-reload")
        # A daemon that made its own socket would remove systemd's when it stops.
        stop_daemon(paths)
        _systemctl("enable", units.SOCKET)
        _systemctl("restart", units.SOCKET)
        return [str(folder / name) for name in _UNITS]

    def remove(self) -> list[str]:
        present = [path for name in _UNITS if (path := Path(units.folder(), name)).exists()]
        if present:
            units.systemctl("disable", "--now", *_UNITS)
            for path in present:
                path.unlink()
            units.systemctl("daemon-reload")
        return list(map(str, present))


def _state_of(unit: str) -> str:
    return units.systemctl("is-active", unit).stdout.strip() or "unknown"


def _rendered(paths: Paths) -> dict[str, str]:
    variables = environment(paths).items()
    start = [f"Environment={_quoted(f'{name}={value}')}" for name, value in variables]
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
