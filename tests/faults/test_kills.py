import sys
from pathlib import Path

import pytest

from recalld.app import CATALOG
from recalld.core.log.verify import verify
from recalld_protocol.paths import Paths
from tests.support.scale import scaled

STORES, KILLS_PER_STORE = scaled((1, 6), (50, 10))


@pytest.mark.parametrize("seed", range(STORES))
def test_kills_under_load_lose_and_double_nothing(stopped, seed):
    command = (sys.executable, "-m", "tests.faults.killing", seed, KILLS_PER_STORE)
    done = stopped.run(*command, cwd=Path(__file__).parents[2], timeout=None)
    acknowledged, kills_amid_writes = map(int, done.stdout.split())
    assert acknowledged == 32 * KILLS_PER_STORE
    assert kills_amid_writes
    assert "failed" not in done.stderr
    assert verify(Paths(stopped.home), CATALOG.decode_stored, live=False).faults == []
