import random

import pytest

from recalld.core.log import disk
from recalld.core.log.appender import Log
from recalld.core.log.open_segment import OpenSegment
from recalld.core.store import store
from recalld.features.leases import grants
from recalld.features.leases.keeper import Keeper
from tests.faults.disk import remains
from tests.faults.simulation import simulate
from tests.support.scale import scaled

SEEDS, SEEDS_PER_TEST = scaled((40, 40), (10_000, 250))


@pytest.mark.parametrize("first", range(0, SEEDS, SEEDS_PER_TEST))
def test_agents_lose_nothing_whatever_goes_wrong(first):
    seeds = range(first, first + SEEDS_PER_TEST)
    endings = {ending for seed in seeds for ending in simulate(seed)[0]}
    assert endings == {"stop", "kill", "power", "error"}


@pytest.mark.parametrize("first", range(0, SEEDS, SEEDS_PER_TEST))
def test_agents_lose_nothing_while_other_programs_change_the_stores_files(first):
    seeds = range(first, first + SEEDS_PER_TEST)
    endings = {ending for seed in seeds for ending in simulate(seed, meddle=True)[0]}
    assert endings == {"stop", "power", "lost"}


def test_a_seed_always_goes_the_same_way():
    def course(seed):
        history, model = simulate(seed)
        events = [event["type"] for commit in model.commits for event in commit["events"]]
        return history, model.tally, events

    assert course(17) == course(17) != course(18)


@pytest.mark.parametrize(
    ("owner", "name", "sabotage", "complaint"),
    [
        (disk, "sync", lambda _: None, "lost|damaged"),
        (disk, "sync_folder", lambda _: None, "lost|missing"),
        (
            store.Store,
            "fenced",
            lambda _self, _request, decide: decide,
            "stale holder|update was lost",
        ),
        (Keeper, "live", lambda *_: [], "lease ended early"),
        (grants, "compatible", lambda *_: True, "overlap|update was lost"),
        (store, "repeatable", lambda *_: None, "first outcome|doubled|ended early"),
    ],
    ids=["fsync", "folder-fsync", "fencing", "tenure", "exclusion", "receipts"],
)
def test_the_rig_catches_a_removed_safeguard(monkeypatch, owner, name, sabotage, complaint):
    monkeypatch.setattr(owner, name, sabotage)
    with pytest.raises(ExceptionGroup) as caught:
        for seed in range(200):
            simulate(seed)
    assert caught.group_contains(Exception, match=complaint)


@pytest.mark.parametrize(
    ("owner", "name", "sabotage"),
    [(OpenSegment, "is_untouched", lambda _: True), (Log, "_confirm", lambda _: None)],
    ids=["segment", "after-sync"],
)
def test_the_rig_catches_a_removed_check_of_the_files(monkeypatch, owner, name, sabotage):
    monkeypatch.setattr(owner, name, sabotage)
    with pytest.raises(ExceptionGroup) as caught:
        for seed in range(200):
            simulate(seed, meddle=True)
    assert caught.group_contains(Exception, match="lost|missing|damaged")


@pytest.mark.parametrize(("synced", "cached"), [(b"kept", b"kept more"), (b"kept more", b"kept")])
def test_the_simulated_disk_keeps_what_was_synced_and_not_changed(synced, cached):
    outcomes = {remains(synced, cached, random.Random(seed)) for seed in range(50)}
    assert outcomes >= {synced, cached}
    assert all(each.startswith(b"kept") for each in outcomes)
