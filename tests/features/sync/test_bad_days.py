import json
import shutil
import sys
from posixpath import dirname
from unittest.mock import patch

import pytest

from recalld.features.sync import sealing
from recalld.features.sync.pages import Page
from tests.support.samples import record
from tests.support.spaces import exchange, new_space


def names(machine):
    return sorted(each["name"] for each in machine("sync.status")["machines"])


def test_a_wrong_key_or_place_changes_nothing(pair, lasting_space, stopped, tmp_path):
    stopped.environment |= lasting_space.address.environment
    daemon, place, key = stopped.start(), str(lasting_space.address), lasting_space.key
    (tmp_path / "notes.txt").touch()
    refusals = [
        daemon.refusal("sync.join", place=place, key=sealing.new_key()),
        daemon.refusal("sync.join", place=place, key=key[:-1]),
        daemon.refusal("sync.join", place=str(tmp_path), key=key),
        daemon.refusal("sync.join", place=str(tmp_path / "absent"), key=key),
        daemon.refusal("sync.create", place=place),
        daemon.refusal("sync.now"),
        pair[0].refusal("sync.create", place=str(tmp_path)),
    ]
    assert [each.kind for each in refusals] == [
        *("forbidden", "invalid_params", "not_found", "unavailable"),
        *("conflict", "not_found", "conflict"),
    ]
    assert daemon("status")["seq"] == 0 and not (daemon.home / "sync-keys.json").exists()


def test_a_place_that_is_down_blocks_nothing_and_has_a_remedy(pair):
    laptop, server = pair
    with laptop.offline():
        id = laptop.add("Written on the train")
        assert laptop.recall("sync", "now", check=False).returncode == 1
        checks = laptop.json("doctor", check=False)["checks"]
        (finding,) = (each for each in checks if each["check"] == "sync")
        assert finding["state"] == "fail" and finding["remedy"]
        laptop.kill()
        laptop.start()
    exchange(laptop, server)
    assert server.get(id)["content"] == "Written on the train"


@pytest.mark.parametrize("kind", ["b", "p"], ids=["body", "page"])
@pytest.mark.parametrize("fault", ["changed", "cut", "replayed", "removed"])
def test_a_bad_object_is_reported_and_written_again(pair, lasting_space, kind, fault):
    laptop, server = pair
    laptop.add(f"Before a {fault} {kind}")
    exchange(laptop, server)
    with server.offline():
        before = lasting_space.objects(kind)
        id = laptop.add(f"In a {fault} {kind}")
        exchange(laptop)
        assert [each["behind"] for each in laptop("sync.status")["machines"]] == [0, 1]
        (name,), place = lasting_space.objects(kind) - before, lasting_space.place
        data = place.get(name)
        older = place.get(next(each for each in before if dirname(each) == dirname(name)))
        changed = data[:-1] + bytes([data[-1] ^ 1])
        place.put(name, {"changed": changed, "replayed": older}.get(fault, data[:10]))
        if fault == "removed":
            place.delete([name])
    with laptop.offline():
        assert server.problems() == ["waiting" if fault == "removed" else "damaged"]
        assert server.refusal("memory.get", id=id).kind == "not_found"
    exchange(laptop, server)
    assert server.get(id)["content"] == f"In a {fault} {kind}"


def test_a_newer_machine_waits_for_an_upgrade_and_holds_up_no_other(pair, lasting_space):
    laptop, server = pair
    seal = sealing.Seal(lasting_space.key, sealing.new_seed())
    page, place = f"{seal.origin}/p1", lasting_space.place
    content = Page(machine="hasty", at="2999-01-01T00:00:00Z")
    with patch.object(sealing, "FORMAT", sealing.FORMAT + 1):
        place.put(page, seal.close(page, content))
    place.put(f"bells/{seal.origin}1", b"")
    id = laptop.add("Still arrives")
    assert laptop.problems() == server.problems() == ["newer"]
    assert server.get(id)

    place.put(page, seal.close(page, content))
    assert laptop.problems() == server.problems() == ["clock"]
    laptop.recall("sync", "forget", "hasty")
    exchange(laptop, server)
    assert names(server) == ["laptop", "server"]


def test_a_machine_whose_pages_never_come_can_be_forgotten_by_its_id(pair, lasting_space):
    laptop, server = pair
    lasting_space.place.put(f"bells/{'ab' * 16}3", b"")
    assert "recall sync forget abababab" in laptop("sync.now")["problems"][0]["remedy"]
    laptop("sync.forget", machine="abababab")
    exchange(laptop, server)


def test_a_stretch_that_is_sent_anew_may_surround_an_older_one(pair, lasting_space):
    laptop, server = pair
    with server.offline():
        before = lasting_space.objects("b")
        record(laptop, "surrounded", "First")
        exchange(laptop)
        first = lasting_space.objects("b") - before
        record(laptop, "surrounded", "Second")
        exchange(laptop)
        with laptop.offline():
            lasting_space.place.delete(first)
            record(laptop, "surrounded", "Third")
            laptop.restart()
        exchange(laptop)
    exchange(server, server)
    assert server.said("surrounded") == ["First", "Second", "Third"]


def test_a_rollback_and_an_emptied_place_delete_nothing_and_bring_nothing_back(space):
    laptop, lost = space.join("laptop"), space.join("lost")
    kept, purged = lost.add("From a machine that is lost"), lost.add("GREENGAGE")
    record(lost, "last", "Its last words")
    exchange(lost, laptop)
    lost.stop()
    with laptop.offline():
        snapshot = space.contents()
    laptop("purge", memory=purged)
    later = laptop.add("After the snapshot")
    exchange(laptop)
    with laptop.offline():
        space.roll_back(snapshot)
    exchange(laptop)
    repaired_at = laptop("sync.status")["repaired_at"]
    assert repaired_at and laptop.restart()("sync.now")["repaired_at"] == repaired_at
    assert space.holds("After the snapshot") and not space.holds("GREENGAGE")

    with laptop.offline():
        space.roll_back({})
        if folder := space.address.folder:
            shutil.rmtree(folder)
            folder.mkdir()
    # A bucket cannot be unmounted, so an empty one is refilled unasked.
    if folder:
        assert "recall sync create" in laptop("sync.now")["problems"][0]["remedy"]
        assert laptop("sync.create", place=laptop.way)["key"] == space.key
    exchange(laptop)
    assert "was found emptied or rolled back" in laptop.recall("doctor", check=False).stdout
    fresh = space.join("fresh")
    assert fresh.get(kept) and fresh.get(later) and fresh.said("last") == ["Its last words"]
    exchange(lost.start())
    assert lost.files_holding("GREENGAGE") == []


def test_a_copied_or_restored_store_becomes_a_new_origin(space):
    laptop = space.join("laptop")
    laptop("backup", path=str(laptop.root / "backup"))
    first = laptop.add("After the backup")
    exchange(laptop)
    laptop.stop()
    copy = space.machine("copy")
    shutil.copytree(laptop.home, copy.home, dirs_exist_ok=True)
    second = copy.start().add("From the copy")
    exchange(copy)

    laptop.run("recalld", "restore", laptop.root / "backup")
    exchange(laptop.start())
    assert laptop.get(first) and laptop.get(second)
    assert names(laptop) == ["copy", "laptop", "laptop"]

    (laptop.home / "sync-keys.json").unlink()
    assert laptop.restart().problems() == ["key"]
    laptop("sync.join", place=laptop.way, key=space.key)
    exchange(laptop)


def test_after_leaving_a_new_space_gets_everything(space):
    laptop = space.join("laptop")
    laptop.add("Moves along")
    exchange(laptop)
    assert laptop("sync.leave")["place"] is None
    assert laptop.files_holding(space.key) == []
    with new_space(space.address.beside("second")) as second:
        second.key = laptop("sync.create", place=str(second.address))["key"]
        exchange(laptop)
        assert second.holds("Moves along")


def test_without_a_space_nothing_of_it_is_loaded(stopped):
    script = "import json, sys, recalld.app; print(json.dumps(list(sys.modules)))"
    loaded = set(json.loads(stopped.run(sys.executable, "-c", script).stdout))
    assert "recalld.features.sync" in loaded
    assert not loaded & {"nacl", "recalld.core.places", "recalld.features.sync.rounds"}
