import os
import pty
import signal
import socket
import subprocess

import pytest

from tests.support.daemon import eventually
from tests.support.samples import entry


def test_a_second_daemon_on_the_store_leaves_the_first_alone(daemon):
    second = daemon.run("recalld", "serve", check=False)
    assert (second.returncode, f"pid {daemon.process.pid}" in second.stderr) == (3, True)
    assert daemon.connect()("status")["pid"] == daemon.process.pid


def test_sigterm_answers_what_was_read_flushes_and_exits_zero(daemon):
    daemon.configure('[flush]\nsession_on = []\npending_on = ["stop"]')
    daemon("session.open", session="s")
    daemon("session.append", session="s", entries=[entry("last words")])
    daemon("lease.acquire", name="held", ttl_ms=600_000, bound=False)
    waiter = daemon.connect()
    waiter.send("lease.acquire", name="held", ttl_ms=1000, wait_ms=600_000)
    eventually(lambda: daemon("lease.list", prefix="held")["leases"][0]["waiting"])

    daemon.process.send_signal(signal.SIGTERM)
    assert waiter.receive()["error"]["data"]["kind"] == "stopping"
    assert daemon.stop() == 0
    assert not daemon.socket.exists()
    assert daemon.start()("status")["pending_entries"] == 0


def test_a_socket_path_that_is_too_long_is_explained(stopped):
    environment = {"RECALLD_HOME": str(stopped.root / ("deep" * 30))}
    for command in (("recalld", "serve"), ("recall", "search", "x")):
        assert "shorter path" in stopped.run(*command, environment=environment, check=False).stderr


@pytest.mark.parametrize(
    ("crash", "cause"),
    [
        ("raise ImportError('no wheel')", "ImportError: no wheel"),
        ("os.kill(os.getpid(), 9)", "signal 9"),
    ],
)
def test_a_start_that_crashes_is_not_explained_by_an_old_line(stopped, crash, cause):
    (stopped.home / "daemon.log").write_text("an old line\n")
    (stopped.root / "recalld").mkdir()
    (stopped.root / "recalld/__init__.py").write_text(f"import os\n{crash}")
    broken = {"PYTHONPATH": str(stopped.root)}
    said = stopped.recall("start", environment=broken, check=False).stderr
    assert (cause in said, "old line" in said) == (True, False)


def test_without_recalld_home_the_xdg_folders_are_used(stopped):
    del stopped.environment["RECALLD_HOME"]
    stopped.home = stopped.user_home / ".local/share/recalld"
    stopped.recall("memory", "add", "be brief", "--kind", "rule")
    assert (stopped.home / "log").is_dir()
    assert "be brief" in (stopped.user_home / ".config/recalld/MEMORY.md").read_text()


def test_the_daemons_log_holds_no_users_text(stopped):
    stopped.environment["RECALLD_LOG_LEVEL"] = "debug"
    daemon = stopped.start()
    daemon("memory.add", content="marmalade")
    daemon.refusal("memory.add", content="marmalade", kind="marmalade")
    daemon.refusal("marmalade")
    daemon("recall", query="marmalade")
    daemon.stop()
    assert "event=ready" in daemon.stderr
    assert "marmalade" not in daemon.stderr


def test_a_fault_is_logged_by_place_and_not_by_message(stopped):
    script = """
import structlog
from recalld.core.server import diagnostics
diagnostics.configure(diagnostics.LogSettings())
try:
    int("marma" + "lade")
except ValueError:
    structlog.get_logger().exception("failed")
"""
    logged = stopped.run("python", "-c", script).stderr
    assert "error=ValueError where=<string>:6" in logged
    assert "marmalade" not in logged


@pytest.mark.parametrize("sink", ["journal", "terminal"])
def test_the_log_suits_where_it_goes(stopped, sink):
    ours, theirs = (
        pty.openpty() if sink == "terminal" else (end.detach() for end in socket.socketpair())
    )
    status = os.fstat(theirs)
    journal = {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"} if sink == "journal" else {}
    stopped.process = subprocess.Popen(
        ["recalld", "serve"], env=stopped.environment | journal, stderr=theirs
    )
    with open(ours, "rb") as output:
        line = output.readline()
    os.close(theirs)
    assert line.startswith(b"<6>event=ready ") if sink == "journal" else b"\x1b[" in line
