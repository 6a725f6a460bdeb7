"""Files that fill the disk, go missing or rot, and a disk that fails a real daemon's sync."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from recalld_protocol.paths import Paths, daemon_pid
from tests.faults import world as worlds
from tests.faults.model import Model, check_files
from tests.faults.world import INLINE_BYTES, Caller
from tests.support.daemon import Refused, eventually
from tests.support.samples import entry, record, texts
from tests.support.scale import scaled

PAGE_BYTES = 4096
FAILING_SYNC = """
import errno, os
from recalld.__main__ import main
from recalld.core.host import platform
def sync_data(descriptor):
    if os.path.exists(os.environ["HOME"] + "/failing"):
        raise OSError(errno.EIO, os.strerror(errno.EIO))
platform.sync_data = sync_data
main()
"""


@pytest.fixture
def on_a_small_disk(stopped):
    command = ["mount", "-t", "tmpfs", "-o", "size=4m,mode=700", "tmpfs", stopped.home]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield stopped
    if stopped.process:
        stopped.kill()
    if pid := daemon_pid(Paths(stopped.home)):
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not subprocess.run(["umount", stopped.home], capture_output=True).returncode)


def fill_disk(filler):
    with suppress(OSError), open(filler, "ab", buffering=0) as file:
        while file.write(bytes(PAGE_BYTES)):
            pass


def test_a_full_disk_refuses_writes_and_then_recovers(on_a_small_disk):
    daemon, stored = on_a_small_disk.start(), []

    def write_until_refused():
        for number in range(len(stored), 1000):
            text = f"note{number} " + os.urandom(1000 * (number % 3) ** 4).hex(" ", 2)
            try:
                daemon("session.append", session="s", entries=[entry(text, id=str(number))])
            except Refused as refused:
                return refused
            stored.append(str(number))
        raise AssertionError("the disk never filled")

    daemon("memory.add", content="before")
    (filler := daemon.home / "filler").write_bytes(bytes(5 * 2**19))
    refused = write_until_refused()
    assert (refused.kind, "Free space" in refused.data["hint"]) == ("storage", True)
    assert "full" in refused.message or "No space" in refused.message
    fill_disk(filler)
    assert write_until_refused().kind == "storage"
    daemon.kill()
    filler.write_bytes(bytes(2**20))
    daemon.start()
    assert write_until_refused().kind == "storage"
    filler.unlink()
    daemon("memory.add", content="after")
    assert not daemon("status").get("write_failure")
    assert texts(daemon("memory.search", query="")) == ["after", "before"]
    assert [each["id"] for each in daemon("session.read", session="s", limit=1000)["entries"]] == (
        stored
    )
    assert "a request failed" not in daemon.stderr


@pytest.mark.parametrize("before", ["running", "stopped", "killed", "without a read model"])
def test_on_a_full_disk_status_and_backup_work_and_the_rest_once_there_is_room(
    on_a_small_disk, before
):
    daemon, stored = on_a_small_disk.start(), ["before"]
    daemon("memory.add", content="before")
    filler = daemon.home / "filler"
    if before in ("running", "killed"):
        fill_disk(filler)
        # The log's last page has room for it, and the read model has none.
        daemon("memory.add", content="logged")
        stored.append("logged")
    if before != "running":
        daemon.stop(signal.SIGKILL if before == "killed" else signal.SIGTERM)
        if before == "without a read model":
            shutil.rmtree(daemon.home / "derived")
        fill_disk(filler)
        daemon.recall("start")

    assert any("the disk is full" in each for each in daemon.json("status")["warnings"])
    daemon.recall("backup", backup := daemon.root / "backup")
    assert all(text in next(backup.glob("log/*")).read_text() for text in stored)
    refused = daemon.recall("memory", "add", "refused", check=False)
    assert "the disk is full" in refused.stderr

    filler.unlink()
    daemon("memory.add", content="after", kind="rule")
    assert sorted(texts(daemon("memory.search", query=""))) == ["after", *stored]
    # Background work that met the full disk tries again after a pause.
    eventually(lambda: daemon.settle()["warnings"] == [])
    assert "after" in (daemon.home / "MEMORY.md").read_text()
    assert daemon.json("stop")["stopped"]


def test_a_start_that_fails_on_a_full_disk_names_its_own_cause(on_a_small_disk):
    daemon = on_a_small_disk
    (daemon.home / "daemon.log").write_text("an old line, cut".rjust(PAGE_BYTES))
    fill_disk(daemon.home / "filler")
    said = daemon.recall("start", check=False).stderr
    assert ("The disk is full" in said, "old line" in said) == (True, False)


def test_a_failed_sync_ends_the_daemon_and_answers_nobody(stopped):
    stopped.start((sys.executable, "-c", FAILING_SYNC, "serve"))("memory.add", content="before")
    (stopped.user_home / "failing").touch()
    with pytest.raises(ConnectionError):
        stopped("memory.add", content="unknown")
    assert stopped.process.wait(60) == os.EX_IOERR
    assert "Syncing a file failed" in stopped.stderr
    assert stopped.files_holding("unknown") == []


def test_vectors_that_are_deleted_or_rot_are_made_again(stopped):
    stopped.environment |= {"RECALLD_EMBEDDING": "on", "RECALLD_EMBEDDING_MODEL": "hashing"}
    daemon = stopped.start()
    record(daemon, "s", "the reconciliation job is slow", "lunch is at noon")
    daemon.settle()
    (cache,) = daemon.home.glob("derived/vectors-*.db")
    daemon.stop()
    whole = cache.read_bytes()
    cache.write_bytes(whole[:PAGE_BYTES].ljust(len(whole), b"\xff"))
    assert daemon.start().settle()["embedded"] == 2
    shutil.rmtree(cache.parent)
    daemon("memory.add", content="reconciling takes an hour")
    assert daemon.settle()["embedded"] == 3
    assert "the reconciliation job is slow" in texts(daemon("recall", query="reconcilliation"))


async def fill(call):
    model = Model()
    for content in ("short", "long" + " word" * INLINE_BYTES):
        model.facts[(await call("memory.add", content=content))["id"]] = content
    return model


def spoil(path, chooser):
    size = path.stat().st_size
    with open(path, "r+b") as file:
        match chooser.choice(("delete", "cut", "zeros", "noise")):
            case "delete":
                path.unlink()
            case "cut":
                file.truncate(chooser.randrange(size))
            case kind:
                file.seek(chooser.randrange(0, size, PAGE_BYTES))
                file.write(bytes(PAGE_BYTES) if kind == "zeros" else chooser.randbytes(PAGE_BYTES))


@pytest.mark.parametrize("when", ["stopped", "running"])
def test_any_page_of_the_read_model_may_be_lost(when):
    async def story(world):
        call = Caller(world)
        model = await fill(call)
        world.store.writer.model.db.pragma("wal_checkpoint(truncate)")
        spoil(world.home / "derived/index.db", world.chooser)
        if when == "running":
            model.facts[(await call("memory.add", content="later"))["id"]] = "later"
            await model.check(call)
        await world.restart("kill")
        await model.check(call)
        check_files(world)

    for seed in range(scaled(6, 300)):
        worlds.run(seed, story, lean=bool(seed % 10))


@pytest.mark.parametrize("seed", range(4))
def test_a_spoilt_blob_is_named_by_whatever_needs_it_and_the_rest_works(seed):
    async def story(world):
        call = Caller(world)
        model = await fill(call)
        (blob,) = world.home.glob("blobs/*")
        spoil(blob, world.chooser)
        await world.restart("stop")
        await model.check(call)
        for method, params in (("log.read", {"after": 0}), ("purge", {"text": "short"})):
            with pytest.raises(Refused, match=blob.name):
                await call.once(method, **params)
        await model.check(call)

    worlds.run(seed, story)
