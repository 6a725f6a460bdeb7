import errno
import os
import random
import shutil
from pathlib import Path

import pytest

from recalld.core.host import platform
from recalld.core.log import disk, lines, segments
from recalld.core.log.appender import Log
from recalld.core.log.errors import Damaged, NewerFormat, SyncFailed
from recalld_protocol.paths import Paths
from tests.support.stores import note, notes, open_writer


def written(folder, batches, *, seal=False, **options):
    writer = open_writer(folder, **options)
    for batch in batches:
        writer.commit([note(text) for text in batch])
    writer.close(seal=seal)
    return segments.listed(folder / "log")


def reopened(folder, **options):
    writer = open_writer(folder, **options)
    try:
        return notes(writer)
    finally:
        writer.close(seal=False)


def flipped(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x04]) + data[offset + 1 :]


def test_a_log_cut_at_any_byte_recovers_to_a_prefix(tmp_path):
    (segment,) = written(tmp_path, [["a"], ["b", "c"]])
    whole = segment.read_bytes()
    for cut in range(len(whole) + 1):
        segment.write_bytes(whole[:cut])
        log = Log(Paths(tmp_path))
        log.close()
        assert log.seq == whole[:cut].count(b"\n")
        kept = log.set_aside.read_bytes() if log.set_aside else b""
        assert segment.read_bytes() + kept == whole[:cut]


@pytest.mark.parametrize("seed", range(25))
def test_after_any_cut_the_model_follows_the_log_and_writes_go_on(tmp_path, seed):
    chooser = random.Random(seed)
    names = iter(f"n{number}" for number in range(100))
    batches = [[next(names) for _ in range(chooser.randint(1, 4))] for _ in range(8)]
    *earlier, last = written(tmp_path, batches, segment_bytes=3000, seal=seed % 2)
    os.truncate(last, chooser.randrange(last.stat().st_size))
    surviving = sum(segment.read_bytes().count(b"\n") for segment in (*earlier, last))

    written(tmp_path, [["later"]])
    assert reopened(tmp_path) == [*(f"n{number}" for number in range(surviving)), "later"]


def test_damage_is_a_torn_tail_only_in_the_last_batch(tmp_path):
    (segment,) = written(tmp_path, [["a"], ["b", "c"]])
    whole = segment.read_bytes()
    first_batch = whole.index(b"\n") + 1
    for offset in range(len(whole)):
        segment.write_bytes(damaged := flipped(whole, offset))
        if offset < first_batch:
            with pytest.raises(Damaged, match="at byte 0"):
                Log(Paths(tmp_path))
            assert segment.read_bytes() == damaged
        else:
            log = Log(Paths(tmp_path))
            log.close()
            assert log.seq == whole[:offset].count(b"\n")
            assert segment.read_bytes() + log.set_aside.read_bytes() == damaged


def test_any_damage_before_a_seal_stops_the_start(tmp_path):
    (segment,) = written(tmp_path, [["a", "b"]], seal=True)
    whole = segment.read_bytes()
    for offset in range(whole.rindex(b'{"v":')):
        segment.write_bytes(flipped(whole, offset))
        with pytest.raises(Damaged):
            Log(Paths(tmp_path))


def test_a_missing_segment_is_named(tmp_path):
    found = written(tmp_path, [[f"n{number}"] for number in range(9)], segment_bytes=1000)
    found[1].unlink()
    shutil.rmtree(tmp_path / "derived")
    with pytest.raises(Damaged, match=f"commit {segments.first_seq(found[1])} is missing"):
        reopened(tmp_path)


def test_a_newer_format_is_refused_untouched(tmp_path):
    (segment,) = written(tmp_path, [["a"]])
    line = lines.decode(segment.read_bytes())
    line.v, line.seq, line.batch = lines.FORMAT + 1, 2, 2
    segment.write_bytes(before := segment.read_bytes() + lines.encode(line))
    with pytest.raises(NewerFormat):
        reopened(tmp_path)
    assert segment.read_bytes() == before


def test_a_write_that_half_fails_is_removed_and_refused(tmp_path, monkeypatch):
    def half(descriptor, data):
        os.write(descriptor, data[: len(data) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    writer = open_writer(tmp_path)
    writer.commit([note("before")])
    with monkeypatch.context() as patch:
        patch.setattr(disk, "write_all", half)
        for refused in ([note("lost"), note("also lost")], [note("large " * 9000)]):
            writer.commit(refused)
            assert {command.error.kind for command in refused} == {"storage"}
    writer.commit([note("after")])
    assert notes(writer) == ["before", "after"]
    writer.close(seal=True)
    assert not list((tmp_path / "blobs").iterdir())
    assert reopened(tmp_path, afresh=True) == ["before", "after"]


def test_a_failed_sync_stops_the_writer(tmp_path, monkeypatch):
    def failing(_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    writer = open_writer(tmp_path)
    monkeypatch.setattr(platform, "sync_data", failing)
    with pytest.raises(SyncFailed):
        writer.commit([note("unknown")])
    writer.close(seal=False)


def test_a_blob_is_synced_before_the_batch_which_is_synced_once(tmp_path, monkeypatch):
    writer = open_writer(tmp_path)
    synced = []
    monkeypatch.setattr(
        platform, "sync_data", lambda fd: synced.append(Path(f"/proc/self/fd/{fd}").resolve())
    )
    writer.commit([note("a"), note("large " * 9000), note("c")])
    assert [path.parent.name for path in synced] == ["blobs", "log"]
    writer.close(seal=False)
