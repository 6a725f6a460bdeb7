"""Compacting, restoring and recovering leave the old store or the new, wherever they stop."""

import random
import shutil
from contextlib import suppress
from functools import partial

import pytest

from recalld.app import CATALOG
from recalld.core.log.errors import Damaged, SyncFailed
from recalld.core.log.verify import verify
from recalld.features.archive import offline, salvage
from recalld_protocol.paths import Paths
from tests.faults.disk import Disk, Halted
from tests.faults.world import scratch
from tests.support.scale import faults_at
from tests.support.stores import note, notes, open_writer

EARLY, LATE = ["a", "b" * 20_000], ["c" * 20_000, "d"]


def write(home, texts):
    home.mkdir(exist_ok=True)
    writer = open_writer(home, segment_bytes=1)
    for text in texts:
        writer.commit([note(text)])
    writer.close(seal=True)


def held(home):
    """The first letter of each note, or None if the log is damaged."""
    if verify(Paths(home), CATALOG.decode_stored, live=False).faults:
        return None
    writer = open_writer(home)
    try:
        return "".join(id[0] for id in notes(writer))
    finally:
        writer.close(seal=False)


def compaction(folder):
    write(folder / "store", EARLY + LATE)
    return offline.compact, "abcd"


def restoration(folder):
    write(folder / "store", EARLY)
    shutil.copytree(folder / "store", folder / "backup")
    write(folder / "store", LATE)
    return partial(offline.restore, backup=Paths(folder / "backup")), "ab"


def recovery(folder):
    write(folder / "store", EARLY + LATE)
    (folder / "store/log/0000000000000001.jsonl").write_bytes(b"damaged\n")
    return salvage.recover, "bcd"


@pytest.mark.parametrize(("prepare", "step"), [(compaction, 7), (restoration, 13), (recovery, 13)])
def test_a_fault_at_any_operation_leaves_the_old_store_or_the_new(prepare, step):
    def attempt(seed, point=None, fault=None):
        home = shutil.copytree(folder / "store", folder / "attempt")
        with Disk(home, random.Random(seed)).mounted() as disk:
            disk.faults = {point: fault}
            with suppress(*((Halted, OSError, SyncFailed, Damaged) if fault else ())):
                work(Paths(home), CATALOG)
            assert point not in disk.faults or not fault, "the fault never came"
            operations = len(disk.operations)
            if fault and fault != "power":
                disk.resume()
                assert held(home) in (before, after), (point, fault)
                work(Paths(home), CATALOG)
            disk.halt("power")
            disk.resume()
        if fault == "power":
            assert held(home) in (before, after), (point, fault)
            work(Paths(home), CATALOG)
        assert held(home) == after, (point, fault)
        shutil.rmtree(home)
        return operations

    with scratch() as folder:
        work, after = prepare(folder)
        before = held(folder / "store")
        for seed, (point, fault) in enumerate(faults_at(attempt(0), step)):
            attempt(seed, point, fault)
