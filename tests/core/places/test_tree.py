"""Places that are folders, in which other programs also write."""

import os
import subprocess
from contextlib import closing

import pytest

from recalld.core.places import PlaceError
from tests.support.places import kinds, new_address


@pytest.fixture
def root(tmp_path):
    return tmp_path / "my 'place' $(é)" / "inner"


@pytest.fixture(params=kinds("folder", "ssh"))
def place(request, root):
    with closing(new_address(request, request.param, root).open()) as place:
        place.create()
        yield place


@pytest.mark.parametrize("mount_point", [False, True])
def test_an_unmounted_folder_is_not_an_empty_one(place, root, mount_point):
    place.put("a/1", b"x")
    root.rename(away := root.with_name("away"))
    if mount_point:
        root.mkdir()
    for call in (
        lambda: place.list(""),
        lambda: place.list("a/"),
        lambda: place.get("a/1"),
        lambda: place.put("a/2", b"x"),
        lambda: place.put("top", b"x"),
        lambda: place.delete(["a/1"]),
    ):
        with pytest.raises(PlaceError, match="mount its disk") as raised:
            call()
        assert raised.value.kind == "missing"
    assert (root.exists(), list(root.glob("*"))) == (mount_point, [])
    away.rename(root)
    assert place.get("a/1") == b"x"


def test_what_other_programs_leave_is_ignored_and_kept(place, root):
    place.put("a/1", b"x")
    foreign = [
        ".syncthing.2.tmp",
        "1.sync-conflict-20260101-101010-ABCDEFG",
        "1 (conflicted copy 2026-01-01)",
        ".DS_Store",
        ".nfs0001",
        os.fsdecode(b"caf\xe9"),
    ]
    for name in foreign:
        (root / "a" / name).write_text("theirs")
    (root / ".stfolder").mkdir()
    (root / "link").symlink_to(root / "a/1")
    os.mkfifo(root / "pipe")
    assert (place.list(""), place.list("a/")) == (["a/"], ["a/1"])
    assert (place.get("link"), place.get("pipe")) == (None, None)
    place.delete(["a/1"])
    assert sorted(os.listdir(root / "a")) == sorted(foreign)


def test_the_draft_of_a_killed_writer_is_removed(place, root):
    (root / "a").mkdir()
    draft = root / "a/.~recalld-0123456789abcdef.tmp"
    draft.write_text("half")
    place.put("a/1", b"x")
    assert os.listdir(root / "a") == ["1"]
    draft.write_text("half")
    place.delete(["a/1"])
    assert os.listdir(root) == [".recalld"]


@pytest.fixture
def small_disk(root):
    root.mkdir(parents=True)
    command = ["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", root]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield
    subprocess.run(["umount", "--lazy", root], check=True)


def test_a_full_or_read_only_disk_keeps_what_it_had(small_disk, place, root):
    place.put("a/1", b"old")
    with pytest.raises(PlaceError) as raised:
        place.put("a/1", bytes(3_000_000))
    assert raised.value.kind == "full"
    assert (place.get("a/1"), os.listdir(root / "a")) == (b"old", ["1"])
    place.put("a/2", b"fits")

    subprocess.run(["mount", "-o", "remount,ro", root], check=True)
    for name in ("a/3", "b/1"):
        with pytest.raises(PlaceError, match="Read-only") as raised:
            place.put(name, b"x")
        assert raised.value.kind == "denied"
    assert place.get("a/2") == b"fits"
