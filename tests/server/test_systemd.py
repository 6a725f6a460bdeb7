import shutil
import socket
from pathlib import Path

import pytest

from tests.support.daemon import eventually

pytestmark = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd's tools")

# No user manager runs under test. This one does for a start what the real one would.
SYSTEMCTL = """#!/bin/sh
echo "$*" >> "$HOME/systemctl.calls"
case "$2" in
  start) setsid systemd-socket-activate -l "$RECALLD_HOME/recalld.sock" \\
           -E RECALLD_HOME -E RECALLD_EMBEDDING "$(command -v recalld)" serve >/dev/null 2>&1 &
         until [ -S "$RECALLD_HOME/recalld.sock" ]; do sleep 0.01; done ;;
  is-active) echo active ;;
esac
"""


@pytest.fixture
def managed(stopped):
    stand_in = stopped.root / "bin/systemctl"
    stand_in.parent.mkdir()
    stand_in.write_text(SYSTEMCTL)
    stand_in.chmod(0o755)
    stopped.environment["PATH"] = f"{stand_in.parent}:{stopped.environment['PATH']}"
    return stopped


def verify(daemon, folder):
    units = sorted(folder.glob("recalld.*"))
    done = daemon.run(
        "systemd-analyze",
        "--user",
        "verify",
        *units,
        environment={"XDG_RUNTIME_DIR": str(daemon.root)},
    )
    assert len(units) == 2
    assert "recalld." not in done.stdout + done.stderr


def test_the_shipped_units_verify(stopped):
    verify(stopped, Path(__file__).parents[2] / "systemd")


def test_installed_units_verify_and_start_the_daemon(managed):
    managed.home = managed.root / "100% my store"
    managed.environment["RECALLD_HOME"] = str(managed.home)
    folder = managed.user_home / ".config/systemd/user"
    assert managed.recall("service", "status", check=False).returncode == 1
    managed.recall("service", "install")
    verify(managed, folder)
    assert managed.json("service", "status")["installed"]

    managed.recall("memory", "add", "through systemd")
    calls = (managed.user_home / "systemctl.calls").read_text()
    assert "--user enable recalld.socket" in calls
    assert "--user start recalld.socket" in calls
    assert not (managed.home / "daemon.log").exists()

    managed.recall("service", "uninstall")
    assert not list(folder.iterdir())


def test_units_for_another_store_are_not_used(managed):
    managed.recall("service", "install", environment={"RECALLD_HOME": str(managed.root / "other")})
    managed.recall("start")
    assert "--user start" not in (managed.user_home / "systemctl.calls").read_text()


def test_socket_activation_readiness_and_watchdog(stopped):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(stopped.root / "notify"))
        manager.settimeout(60)
        stopped.environment |= {
            "NOTIFY_SOCKET": str(stopped.root / "notify"),
            "WATCHDOG_USEC": "200000",
        }
        passed = [f"--setenv={name}={value}" for name, value in stopped.environment.items()]
        recalld = shutil.which("recalld", path=stopped.environment["PATH"])
        stopped.start(["systemd-socket-activate", "-l", stopped.socket, *passed, recalld, "serve"])
        inode = stopped.socket.stat().st_ino
        eventually(lambda: manager.recv(100) == b"READY=1")
        assert [manager.recv(100) for _ in range(2)] == [b"WATCHDOG=1"] * 2
        assert stopped("status")["pid"] == stopped.process.pid
        stopped.process.terminate()
        eventually(lambda: manager.recv(100) == b"STOPPING=1")
        assert stopped.stop() == 0
    assert stopped.socket.stat().st_ino == inode
