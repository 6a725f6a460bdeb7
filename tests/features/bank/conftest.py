import pytest

from tests.support import banks, hindsight_stand_in
from tests.support.daemon import Daemon


@pytest.fixture(scope="module")
def other():
    """A second store, as on another machine."""
    with Daemon() as daemon:
        yield daemon.start()
        assert "a request failed" not in daemon.stderr


@pytest.fixture
def stand_in():
    with hindsight_stand_in.running() as server:
        yield server


@pytest.fixture
def bank(shared, stand_in):
    """The stand-in, with `shared` connected to its bank `team`."""
    banks.connect(shared, stand_in, "team")
    stand_in.documents = lambda: list(stand_in.banks.get("team", {}).values())
    stand_in.texts = lambda: sorted(each["content"] for each in stand_in.documents())
    yield stand_in
    # Its port may be another's next.
    shared.configure("")
