import pytest

from tests.harnesses.drivers import Rig


@pytest.fixture
def rig(stopped):
    """Nothing is wired, and no daemon runs yet."""
    with Rig(stopped) as rig:
        yield rig
