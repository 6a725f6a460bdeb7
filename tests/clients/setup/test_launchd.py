"""The launchd agent, with a stand-in for `launchctl` that runs what the property list says."""

import os
import plistlib
import sys

import pytest

from recalld_protocol.paths import Paths, daemon_pid

LAUNCHCTL = """
import os, pathlib, plistlib, subprocess, sys

home, (verb, *rest) = pathlib.Path.home(), sys.argv[1:]
loaded, domain = home / "loaded", f"gui/{os.getuid()}"
print(verb, *rest, file=open(home / "calls", "a"))
if "OVER_SSH" in os.environ or (verb == "bootstrap" and loaded.exists()):
    sys.exit("Bootstrap failed: 5: Input/output error")
if verb == "bootstrap":
    loaded.write_bytes(pathlib.Path(rest[1]).read_bytes())
elif verb != "enable" and rest != [domain]:
    agent = plistlib.loads(loaded.read_bytes()) if loaded.exists() else {"Label": None}
    if rest != [f"{domain}/{agent['Label']}"]:
        sys.exit(113)
    if verb == "bootout":
        loaded.unlink()
    if verb == "kickstart":
        log = open(agent["StandardErrorPath"], "a")
        own = {"HOME": str(home), "RECALLD_EMBEDDING": "off", **agent["EnvironmentVariables"]}
        job = subprocess.Popen(agent["ProgramArguments"], env=own, cwd="/", stdout=log, stderr=log)
        (home / "job").write_text(str(job.pid))
"""


@pytest.fixture
def mac(user):
    (program := user.root / "bin/launchctl").parent.mkdir()
    program.write_text(f"#!{sys.executable} -IS{LAUNCHCTL}")
    program.chmod(0o755)
    user.home = user.root / "R&D <störe>"
    user.environment |= {
        "PATH": f"{program.parent}:{user.environment['PATH']}",
        "RECALLD_HOME": str(user.home),
    }
    return user


def agent_file(user):
    return user.user_home / "Library/LaunchAgents/local.recalld.plist"


def test_setup_installs_the_agent_which_starts_the_daemon_and_removes_it(mac):
    assert mac.json("setup", "--yes", "--no-import")["service"] == "install"
    agent = plistlib.loads(agent_file(mac).read_bytes())
    assert agent["EnvironmentVariables"]["RECALLD_HOME"] == str(mac.home)
    assert (agent["RunAtLoad"], agent["KeepAlive"]) == (True, {"Crashed": True})
    assert mac.json("setup", "--dry-run")["service"] == "keep"

    mac.recall("start", environment={"RECALLD_AUTOSTART": "on"})
    assert daemon_pid(Paths(mac.home)) == int((mac.user_home / "job").read_text())
    assert "ready" in (mac.home / "daemon.log").read_text()

    assert mac.json("setup", "--remove", "--yes")["service"] == "remove"
    assert not agent_file(mac).exists() and not (mac.user_home / "loaded").exists()
    assert daemon_pid(Paths(mac.home)) is None


def test_an_agent_of_another_installation_is_replaced_and_a_failed_start_explained(mac):
    mac.recall("service", "install")
    agent = plistlib.loads(agent_file(mac).read_bytes()) | {"ProgramArguments": ["/gone"]}
    agent_file(mac).write_bytes(plistlib.dumps(agent, fmt=plistlib.FMT_BINARY))
    found = mac.recall("doctor", check=False).stdout
    assert "local.recalld does not start this installation" in " ".join(found.split())
    mac.recall("service", "install")
    assert mac.json("service", "status") == {"installed": True, "local.recalld": "active"}

    (mac.home / "log").write_text("not a folder")
    failed = mac.recall("start", check=False, environment={"RECALLD_AUTOSTART": "on"})
    assert "The daemon did not start" in failed.stderr
    calls = (mac.user_home / "calls").read_text()
    assert calls.count(f"kickstart gui/{os.getuid()}/local.recalld") == 1


def test_without_a_login_session_no_agent_is_planned_and_installing_says_why(mac):
    mac.environment["OVER_SSH"] = "1"
    agent_file(mac).parent.mkdir(parents=True)
    agent_file(mac).write_text("<plist><dict><key>")
    assert mac.json("setup", "--dry-run")["service"] == "none"
    assert "`launchctl enable` failed" in mac.recall("service", "install", check=False).stderr
