import tempfile
from pathlib import Path

import pytest

from tests.harnesses.pi_user import PiUser, install
from tests.harnesses.rig import Rig
from tests.support.daemon import Daemon


@pytest.fixture
def rig(stopped):
    """Nothing is wired, and no daemon runs yet."""
    with Rig(stopped) as rig:
        yield rig


@pytest.fixture(scope="session")
def rig_with_pi():
    with Daemon() as daemon, Rig(daemon) as rig:
        install(rig)
        daemon.start()
        yield rig


@pytest.fixture
def pi_user(rig_with_pi):
    """The daemon is shared, but has the default settings, and the project is new."""
    rig = rig_with_pi
    rig.daemon.configure("")
    with PiUser(rig, Path(tempfile.mkdtemp(prefix="project-", dir=rig.daemon.root))) as user:
        yield user
    assert "a request failed" not in rig.daemon.stderr


@pytest.fixture(scope="session")
def rig_after_setup():
    with Daemon() as daemon, Rig(daemon) as rig:
        yield rig.set_up()


@pytest.fixture
def wired(rig_after_setup):
    """pi, Claude Code and Codex after `recall setup`. The daemon is shared, the project new."""
    rig = rig_after_setup
    rig.new_project()
    yield rig
    assert "a request failed" not in (rig.daemon.home / "daemon.log").read_text()


@pytest.fixture(params=["pi", "claude-code", "codex"])
def harness(request, wired):
    return wired.harnesses[request.param]
