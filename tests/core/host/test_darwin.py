"""The system calls that only macOS has, against stand-ins that answer as its kernel does."""

import errno
import os
import struct
from types import SimpleNamespace

import pytest

from recalld.core.host import platform
from recalld.core.log import disk
from recalld.core.log.errors import SyncFailed


@pytest.fixture(autouse=True)
def darwin(monkeypatch):
    monkeypatch.setattr(platform, "sys", SimpleNamespace(platform="darwin"))


def syncs(monkeypatch, failure=None):
    calls = []

    def control(_, command):
        calls.append(command)
        if failure:
            raise OSError(failure, os.strerror(failure))

    monkeypatch.setattr(platform, "fcntl", SimpleNamespace(fcntl=control))
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    return calls


def test_a_file_and_its_folder_are_flushed_from_the_drives_cache(monkeypatch, tmp_path):
    calls = syncs(monkeypatch)
    disk.write_file(tmp_path / "file", b"x")
    assert calls == [51, 51]


def test_only_a_volume_without_full_syncs_gets_a_plain_one(monkeypatch, tmp_path):
    calls = syncs(monkeypatch, errno.ENOTSUP)
    disk.sync_folder(tmp_path)
    assert calls == [51, "fsync"]
    syncs(monkeypatch, errno.EIO)
    with pytest.raises(SyncFailed):
        disk.sync_folder(tmp_path)


@pytest.mark.parametrize(("closed", "pid"), [(False, 4321), (True, 0)])
def test_a_peer_that_has_closed_is_still_known_by_its_user(closed, pid):
    def getsockopt(level, option, size=None):
        if (level, option) == (0, 1):
            return struct.pack("IIh16I", 0, 501, 1, *[20] * 16)[:size]
        if closed:
            raise OSError(errno.ENOTCONN, "Socket is not connected")
        return {(0, 2): 4321}[level, option]

    assert platform.peer_credentials(SimpleNamespace(getsockopt=getsockopt)) == (pid, 501)
