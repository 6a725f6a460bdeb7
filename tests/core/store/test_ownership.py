"""Other programs change the files of a store whose daemon runs."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import closing
from functools import partial

import pytest

from recalld.core.host import platform
from recalld.core.log.errors import StoreLost
from recalld.core.store import lock
from recalld_protocol.paths import Paths
from tests.faults import meddling
from tests.support.daemon import Refused, eventually
from tests.support.samples import texts
from tests.support.stores import note, notes, open_writer


def remembered(daemon):
    return sorted(texts(daemon("memory.search", query="")))


def files_of(home):
    found = (path for path in home.rglob("*") if not path.is_dir())
    return {path: (path.stat().st_ino, path.is_file() and path.read_bytes()) for path in found}


@pytest.mark.parametrize("amid_sync", [False, True], ids=["between-writes", "amid-sync"])
@pytest.mark.parametrize("change", meddling.OF_THE_SEGMENT)
def test_a_changed_segment_is_put_back_before_the_reply(tmp_path, monkeypatch, change, amid_sync):
    writer = open_writer(tmp_path)
    writer.commit([note("one")])
    writer.commit([note("two")])
    changes = [partial(change, tmp_path)]
    if amid_sync:
        monkeypatch.setattr(platform, "sync_data", lambda _: changes and changes.pop()())
    else:
        changes.pop()()
    writer.commit([third := note("three")])
    writer.close(seal=False)
    assert (third.error, changes) == (None, [])

    reopened = open_writer(tmp_path, afresh=True)
    assert notes(reopened) == ["one", "two", "three"]
    reopened.close(seal=False)


def test_an_edit_of_the_segment_is_kept_and_reported_and_a_touch_is_not(daemon):
    daemon("memory.add", content="one")
    daemon.segments[0].touch()
    daemon("memory.add", content="two")
    assert daemon("status")["warnings"] == []

    meddling.edit_segment(daemon.home)
    (warning,) = eventually(lambda: daemon("status")["warnings"])
    assert str(daemon.segments[0]) in warning
    assert [path.parent.name for path in daemon.files_holding("ACTOR")] == ["set-aside"]
    assert remembered(daemon.rebuild()) == ["one", "two"]


@pytest.mark.parametrize("change", [os.unlink, partial(os.truncate, length=10)])
def test_nothing_is_appended_to_a_log_that_lost_a_closed_segment(tmp_path, change):
    writer = open_writer(tmp_path, segment_bytes=1)
    for text in ("one", "two"):
        writer.commit([note(text)])
    change(first := min(tmp_path.glob("log/*")))
    with pytest.raises(StoreLost, match=first.name):
        writer.commit([note("three")])
    writer.close(seal=False)


@pytest.mark.parametrize("how", ["removed", "moved"])
@pytest.mark.parametrize("name", ["log", "blobs", "recalld.lock", "."])
def test_a_daemon_that_lost_part_of_its_store_acknowledges_nothing(daemon, name, how):
    daemon("memory.add", content="before", request_id="before")
    (daemon.home / name).rename(moved := daemon.root / "moved")
    if how == "removed":
        subprocess.run(["rm", "-r", moved], check=True)
    # Not even a repeat, which writes nothing.
    content = "before" if how == "removed" else "after"
    with pytest.raises((ConnectionError, Refused)):
        daemon("memory.add", content=content, request_id=content)
    assert daemon.process.wait(60) == os.EX_IOERR
    assert "was removed, moved or replaced" in daemon.stderr


@pytest.mark.parametrize("ending", ["by itself", "by SIGTERM"])
def test_a_daemon_that_lost_its_store_leaves_its_successors_alone(daemon, ending):
    daemon("memory.add", content="old", kind="rule")
    daemon.settle()
    old = daemon.process
    old.send_signal(signal.SIGSTOP)
    try:
        shutil.rmtree(daemon.home)
        daemon.start()("memory.add", content="new")
        daemon.settle()
        daemon.process.send_signal(signal.SIGSTOP)
        before = files_of(daemon.home)
        if ending == "by SIGTERM":
            old.send_signal(signal.SIGTERM)
    finally:
        old.send_signal(signal.SIGCONT)
    assert old.wait(60) == os.EX_IOERR
    assert files_of(daemon.home) == before
    daemon.process.send_signal(signal.SIGCONT)
    assert texts(daemon.connect()("memory.search", query="")) == ["new"]


def test_without_the_lock_file_a_second_daemon_waits_for_the_first_to_go(daemon):
    daemon("memory.add", content="before")
    first = daemon.process
    meddling.remove_lock(daemon.home)
    with lock.exclusive(Paths(daemon.home)):
        assert not daemon.socket.exists()
    assert first.wait(60) == os.EX_IOERR
    assert remembered(daemon.start()) == ["before"]


def test_a_command_works_after_the_log_is_replaced_by_a_copy(daemon):
    daemon("memory.add", content="before")
    meddling.copy_log(daemon.home)
    daemon.recall("memory", "add", "after")
    assert sorted(texts(daemon.connect()("memory.search", query=""))) == ["after", "before"]
    daemon.run("recalld", "verify")


def test_a_removed_socket_is_made_again(daemon):
    for command in (("search", "x"), ("status",)):
        daemon.socket.unlink()
        daemon.recall(*command)
    assert daemon.connect()("status")["pid"] == daemon.process.pid
    assert daemon.socket.stat().st_mode & 0o777 == 0o600
    assert (daemon.stop(), daemon.socket.exists()) == (0, False)


def test_a_daemon_gives_way_to_another_socket(daemon):
    with closing(socket.socket(socket.AF_UNIX)) as other:
        other.bind(str(path := daemon.home / "other.sock"))
        inode = path.stat().st_ino
        path.replace(daemon.socket)
        assert daemon.process.wait(60) == 0
        assert daemon.socket.stat().st_ino == inode


@pytest.mark.parametrize("how", ["renamed over", "overwritten", "without its journal"])
def test_an_older_read_model_is_rebuilt_before_it_is_used(daemon, how):
    model, older = daemon.home / "derived/index.db", daemon.root / "older.db"
    daemon("memory.add", content="one")
    daemon.stop()
    shutil.copy(model, older)
    daemon.start()("memory.add", content="two")
    daemon.restart()
    if how == "without its journal":
        model.with_name("index.db-wal").unlink()
    else:
        (os.replace if how == "renamed over" else shutil.copy)(older, model)
    assert not daemon("memory.add", content="two")["created"]
    assert remembered(daemon) == ["one", "two"]
    assert daemon.stderr.count("another program changed its files") == 1


def test_the_daemons_own_checkpoints_cause_no_rebuild(daemon):
    size = (model := daemon.home / "derived/index.db").stat().st_size
    for number in range(2000):
        daemon("memory.add", content=f"note {number}")
        if model.stat().st_size > size:
            break
    daemon("memory.add", content="last")
    assert (model.stat().st_size > size, "rebuilding" in daemon.stderr) == (True, False)
