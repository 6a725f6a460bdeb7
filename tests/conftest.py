import fcntl
import gc
import os
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import settings

from tests.support import nursery, samples
from tests.support.daemon import Daemon
from tests.support.places import place_address, seaweed, sshd  # noqa: F401
from tests.support.project import Project

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=100
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--real-starts", action="store_true", help="fork only daemons, and no commands"
    )
    parser.addoption("--jitter", action="store_true", help="delay daemons' work at random")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """As the daemon does: importing makes no garbage, and what it loads is not walked again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Workers take turns at a file, so that one compiles it and the others find its bytecode."""
    if not isinstance(collector, pytest.Module):
        return (yield)
    with open(collector.path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def quick_starts(request):
    options = map(request.config.getoption, ("--real-starts", "--jitter"))
    with nursery.Nurseries(*options) as Daemon.nurseries:
        yield


@pytest.fixture
def stopped():
    """A scratch home in which no daemon runs yet."""
    with Daemon() as daemon:
        yield daemon


@pytest.fixture
def daemon(stopped):
    stopped.start()
    yield stopped
    assert "a request failed" not in stopped.stderr


@pytest.fixture
def semantic(stopped):
    """A daemon with the default embedding model."""
    return _with_model(stopped)


@pytest.fixture(params=["daemon", "semantic"], ids=["keywords", "embeddings"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def shared():
    """One daemon for a module. Its tests keep apart by each having a `project`."""
    with Daemon() as daemon:
        yield daemon.start()
        assert "a request failed" not in daemon.stderr


@pytest.fixture
def project(shared, tmp_path):
    return Project(shared, tmp_path)


@pytest.fixture(scope="module")
def shared_semantic():
    with Daemon() as daemon:
        yield _with_model(daemon)
        assert "a request failed" not in daemon.stderr


@pytest.fixture(params=["shared", "shared_semantic"], ids=["keywords", "embeddings"])
def either_project(request, tmp_path):
    return Project(request.getfixturevalue(request.param), tmp_path)


@pytest.fixture
def today(monkeypatch):
    """Transcripts are dated a moment ago. Without this they are far too old for a hand-off."""
    behind = datetime.now(UTC) - datetime.fromisoformat(samples.tick()) - timedelta(hours=1)
    monkeypatch.setattr(samples, "_START", samples._START + behind)


def _with_model(stopped):
    del stopped.environment["RECALLD_EMBEDDING"]
    status = stopped.start().settle()
    if status["semantic"] != "ready":
        assert "CI" not in os.environ, status["warnings"]
        pytest.skip("the embedding model could not be downloaded")
    return stopped
