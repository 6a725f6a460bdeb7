import pytest

from tests.support.places import kinds, new_address
from tests.support.spaces import new_space


@pytest.fixture(scope="module", params=kinds("folder", "ssh", "s3"))
def place_kind(request):
    return request.param


@pytest.fixture
def space(request, place_kind, tmp_path):
    with new_space(new_address(request, place_kind, tmp_path / "place")) as space:
        yield space


@pytest.fixture(scope="module")
def lasting_space(request, place_kind, tmp_path_factory):
    folder = tmp_path_factory.mktemp("space") / "place"
    with new_space(new_address(request, place_kind, folder)) as space:
        yield space


@pytest.fixture(scope="module")
def pair(lasting_space):
    machines = lasting_space.join("laptop"), lasting_space.join("server")
    yield machines
    assert not any("failed" in machine.stderr for machine in machines)


@pytest.fixture(scope="module")
def team(lasting_space):
    members = lasting_space.member("first"), lasting_space.member("second")
    yield members
    assert not any("failed" in member.stderr for member in members)
