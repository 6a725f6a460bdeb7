"""A power cut, a kill and an I/O error at each operation on the disk, one run for each."""

import pytest

from tests.faults import world as worlds
from tests.faults.model import Model, check_files
from tests.faults.world import INLINE_BYTES, SEGMENT_BYTES, Caller
from tests.support.scale import faults_at

SECRET = "zanzibar"


async def add(call, model, content):
    added = await call("memory.add", content=content, request_id=content[:30])
    assert added["created"]
    model.facts[added["id"]] = content
    return added["id"]


async def first_start(world, call, model, begin):
    begin()
    await add(call, model, "first")


async def append_roll_and_seal(world, call, model, begin):
    while sum(path.stat().st_size for path in world.home.glob("log/*")) < SEGMENT_BYTES:
        await add(call, model, f"earlier {len(model.facts)}" + " word" * 60)
    begin()
    for number in range(2):
        await add(call, model, f"note {number}" + " word" * 60)
    await world.restart("stop")


async def blob(world, call, model, begin):
    await world.ready()
    begin()
    await add(call, model, "long" + " word" * INLINE_BYTES)


async def torn_tail(world, call, model, begin):
    await add(call, model, "earlier")
    world.disk.arm("kill")
    begin(after=1)
    await add(call, model, "torn")


async def purge(world, call, model, begin):
    """The secret is in two segments and a blob. It must go from all of them or from none."""
    doomed = await add(call, model, SECRET + " word" * INLINE_BYTES)
    for number in range(4):
        await add(call, model, f"kept {number}" + " word" * 60)
    await call("memory.edit", id=doomed, content=f"{SECRET} again")
    world.remember_model()
    begin()
    await call("purge", memory=doomed, request_id="purge")
    del model.facts[doomed]
    model.purged.append(SECRET)


def attempt(work, seed, fault=None, point=0):
    """Returns the operations of the part of `work` that follows `begin`."""

    async def story(world):
        model, call, first = Model(), Caller(world), []

        def begin(after=0):
            first.append(len(world.disk.operations) + after)
            if fault:
                world.disk.arm(fault, after + point)
                # Recovery is work too, and may be cut short in its turn.
                world.disk.arm("power", after + point + world.chooser.randint(1, 20))

        await work(world, call, model, begin)
        operations = world.disk.operations[first[0] :]
        assert len(operations) > point, "the fault never came"
        world.disk.faults.clear()
        await world.restart("power")
        await model.check(call)
        check_files(world, model.purged)
        return operations

    return worlds.run(seed, story, lean=bool(seed % 10))


@pytest.mark.parametrize(
    ("work", "reached"),
    [
        (first_start, ("mkdir", "log")),
        (append_roll_and_seal, ("fdatasync", "log/0")),
        (blob, ("fsync", "blobs")),
        (torn_tail, ("fsync", "set-aside")),
        (purge, ("rmdir", "log/swap-")),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_fault_at_any_operation_loses_nothing(work, reached):
    operations = attempt(work, 0)
    assert any(name == reached[0] and path.startswith(reached[1]) for name, path in operations)
    for seed, (point, fault) in enumerate(
        faults_at(len(operations), step=1 + len(operations) // 15)
    ):
        attempt(work, seed, fault, point)
