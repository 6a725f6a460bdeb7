import pytest

from recalld.features.memory import constraints
from recalld.features.teams import incoming, repairing
from recalld.features.teams.keyring import Keyring
from recalld.features.teams.receiving import Receiver
from tests.faults import convergence, teamwork
from tests.support.scale import scaled

SEEDS, SEEDS_PER_TEST = scaled((4, 4), (1000, 100))
_seal = Keyring.seal


@pytest.mark.parametrize("first", range(0, SEEDS, SEEDS_PER_TEST))
def test_a_team_has_what_its_members_share_and_nothing_else(first):
    for seed in range(first, first + SEEDS_PER_TEST):
        convergence.run(seed, teamwork.Story)


async def _nothing(*_):
    pass


def _first_key(own, key=None):
    return _seal(own, key or (*own.former, own.key)[0])


# Each has a seed that shows it, so that the quick run need not search.
SAFEGUARDS = {
    "purge": (Receiver, "erase", _nothing, "erased text is on a store", 0),
    "deletion": (repairing, "delete_spent", _nothing, "erased text is in the place", 0),
    "repair": (repairing, "_miss", _nothing, "differ|silent", 3),
    "acceptance": (incoming, "_gives_orders", lambda _: False, "in force unasked", 0),
    "stricter-level": (constraints, "never_lower", lambda _, new: new, "level was lowered", 0),
    "new-key": (Keyring, "seal", _first_key, "leaver reads on", 2),
}


@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_the_rig_catches_a_removed_safeguard(monkeypatch, safeguard):
    owner, name, sabotage, complaint, first = SAFEGUARDS[safeguard]
    monkeypatch.setattr(owner, name, sabotage)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(first, first + 200):
            convergence.run(seed, teamwork.Story)
