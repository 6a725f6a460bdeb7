import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from recalld.core.store import lock
from recalld_protocol.paths import Paths
from tests.support import hooks
from tests.support.daemon import eventually
from tests.support.rebuilds import HeldRebuild
from tests.support.transcripts import ClaudeCode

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


def activation(daemon):
    passed = [f"--setenv={name}={value}" for name, value in daemon.environment.items()]
    recalld = shutil.which("recalld", path=daemon.environment["PATH"])
    return ["systemd-socket-activate", "-l", daemon.socket, *passed, recalld, "serve"]


@contextmanager
def failing_start(daemon, code):
    """The first connection starts a daemon, which must exit with `code`."""
    with subprocess.Popen(activation(daemon), stderr=subprocess.PIPE) as manager:
        try:
            assert b"Listening" in manager.stderr.readline()
            yield
            assert manager.wait(60) == code
        finally:
            manager.kill()


def test_the_shipped_units_verify(stopped):
    verify(stopped, Path(__file__).parents[3] / "systemd")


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
    assert "--user reset-failed recalld.service\n--user start recalld.socket" in calls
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
        stopped.start(activation(stopped))
        inode = stopped.socket.stat().st_ino
        eventually(lambda: manager.recv(100) == b"READY=1")
        assert [manager.recv(100) for _ in range(2)] == [b"WATCHDOG=1"] * 2
        assert stopped("status")["pid"] == stopped.process.pid
        stopped.process.terminate()
        eventually(lambda: manager.recv(100) == b"STOPPING=1")
        assert stopped.stop() == 0
    assert stopped.socket.stat().st_ino == inode


def test_an_activated_daemon_is_ready_while_it_rebuilds(daemon):
    held = HeldRebuild(daemon).stop()
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(daemon.root / "notify"))
        manager.settimeout(60)
        daemon.environment["NOTIFY_SOCKET"] = str(daemon.root / "notify")
        daemon.start(activation(daemon), rebuilt=False)
        assert manager.recv(100) == b"READY=1"
    assert daemon("status")["rebuild"]
    held.release()
    assert daemon("session.search", query="heron")["hits"]


def test_an_activated_daemon_whose_socket_is_removed_makes_its_own(stopped):
    stopped.start(activation(stopped))("status")
    stopped.socket.unlink()
    assert stopped.json("status")["pid"] == stopped.process.pid
    assert (stopped.stop(), stopped.socket.exists()) == (0, False)


def test_whoever_activates_a_damaged_store_is_told_the_cause(daemon):
    for content in ("one", "two", "three"):
        daemon("memory.add", content=content)
    daemon.stop()
    (segment,) = daemon.segments
    segment.write_bytes(segment.read_bytes().replace(b"two", b"tw0"))
    cause = f"The daemon did not start. {segment} is damaged at byte"

    with failing_start(daemon, 65):
        asked = daemon.recall("search", "one", check=False)
    assert (asked.returncode, cause in asked.stderr) == (5, True)
    with failing_start(daemon, 65):
        assert cause in hooks.start(daemon, ClaudeCode(daemon.user_home)).warning


def test_whoever_activates_a_store_in_use_is_told_the_cause(stopped):
    with lock.exclusive(Paths(stopped.home)), failing_start(stopped, 3):
        asked = stopped.recall("search", "one", check=False)
    assert (asked.returncode, "is already running" in asked.stderr) == (5, True)
