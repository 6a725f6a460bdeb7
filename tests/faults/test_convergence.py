import pytest
from msgspec.structs import replace

from recalld.features.sync import memory_items, repairing, stamps, tables
from recalld.features.sync.receiving import Receiver
from tests.faults import convergence
from tests.support.scale import scaled

SEEDS, SEEDS_PER_TEST = scaled((8, 8), (2000, 100))
_after_edit, _merged = stamps.after_edit, stamps.merged


@pytest.mark.parametrize("first", range(0, SEEDS, SEEDS_PER_TEST))
def test_three_stores_converge_and_lose_only_what_was_erased(first):
    for seed in range(first, first + SEEDS_PER_TEST):
        convergence.run(seed)


async def _nothing(*_):
    pass


def _wall_clock(found, *rest):
    return _after_edit(replace(found, clock=0), *rest)


def _latest_level(ours, theirs):
    both = _merged(ours, theirs)
    return replace(both, levels=both.levels[-1:])


# Each has a seed that shows it, so that the quick run need not search.
SAFEGUARDS = {
    "purge": (Receiver, "erase", _nothing, "erased text is on a store", 0),
    "deletion": (repairing, "delete_doomed", _nothing, "erased text is in the place", 1),
    "generations": (tables, "_DOOM", "SELECT ?, ?", "erased text", 1),
    "repair": (repairing, "_miss", _nothing, "differ|silent", 0),
    "hybrid-clock": (stamps, "after_edit", _wall_clock, "differ|overwritten|lowered", 24),
    "stricter-level": (stamps, "merged", _latest_level, "level was lowered", 16),
    "local-only": (memory_items, "_stays_here", lambda *_: False, "local-only text left", 12),
}


@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_the_rig_catches_a_removed_safeguard(monkeypatch, safeguard):
    owner, name, sabotage, complaint, first = SAFEGUARDS[safeguard]
    monkeypatch.setattr(owner, name, sabotage)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(first, first + 200):
            convergence.run(seed)
