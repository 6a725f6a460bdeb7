import pytest

from tests.support.spaces import new_space


@pytest.fixture
def space(tmp_path):
    with new_space(tmp_path / "place") as space:
        yield space


@pytest.fixture(scope="module")
def lasting_space(tmp_path_factory):
    with new_space(tmp_path_factory.mktemp("space") / "place") as space:
        yield space


@pytest.fixture(scope="module")
def pair(lasting_space):
    machines = lasting_space.join("laptop"), lasting_space.join("server")
    yield machines
    assert not any("failed" in machine.stderr for machine in machines)
