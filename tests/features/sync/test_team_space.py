"""Joining and leaving a team, its keys, and its bad days."""

import pytest

from recalld.features.sync import sealing
from recalld.features.teams.pages import Change, Page
from tests.support.places import new_address
from tests.support.spaces import exchange, meet, new_space


@pytest.fixture
def folder_space(request, tmp_path):
    with new_space(new_address(request, "folder", tmp_path / "team")) as space:
        yield space


def unconfirmed(member):
    return {each["member"]: len(each["unconfirmed"]) for each in member.team()["machines"]}


def test_a_purge_reaches_the_team_and_is_outstanding_until_confirmed(team, lasting_space):
    first, second = team
    whole, altered = first.share("The vault opens with PLUM"), first.share("Log in with QUINCE")
    meet(first, second)
    with second.offline():
        assert "teammates" in first("purge", memory=whole)["unreachable"][0]
        first("purge", text="QUINCE")
        meet(first)
        assert not lasting_space.holds("PLUM") and not lasting_space.holds("QUINCE")
        assert unconfirmed(first) == {"first": 0, "second": 2}
        assert "second on second-laptop has yet to confirm 2" in first.recall("sync").stderr
    meet(second, first)
    assert not second.files_holding("PLUM") and not second.files_holding("QUINCE")
    assert second.find("log")["content"] == first.get(altered)["content"] == "Log in with [erased]"
    assert unconfirmed(first) == {"first": 0, "second": 0}


def test_a_damaged_or_rolled_back_place_is_mended(team, lasting_space):
    first, second = team
    purged = first.share("GREENGAGE")
    meet(first, second)
    with second.offline():
        snapshot, before = lasting_space.contents(), lasting_space.objects("b")
        first("purge", memory=purged)
        first.share("After the snapshot")
        meet(first)
        with first.offline():
            lasting_space.roll_back(snapshot)
        meet(first)
        assert first.restart().team()["repaired_at"] and not lasting_space.holds("GREENGAGE")
        (name,) = lasting_space.objects("b") - before
        lasting_space.place.put(name, b"cut")
    with first.offline():
        assert second.problems() == ["damaged"]
    meet(first, second)
    assert second.find("snapshot") and not second.files_holding("GREENGAGE")


def test_a_new_key_shuts_out_a_leaver_and_keeps_what_they_shared(folder_space):
    space = folder_space
    first, second, leaver = map(space.member, ("first", "second", "leaver"))
    old_key, kept = space.key, leaver.share("Parting words")
    meet(leaver)
    printed = first.recall("sync", "forget", "leaver", "--project", first.cwd).stdout
    space.key = printed.splitlines()[-1]
    first.share("APRICOT comes after")
    meet(first)
    # Without the new key, a member holds back what it shares.
    assert second.problems() == leaver.problems() == ["key"]
    second.share("BANANA waits for the key")
    assert "recall sync join" in second.recall("sync", "now", check=False).stderr
    second.recall("sync", "join", second.way, "--project", second.cwd, input=printed)
    leaver("purge", memory=kept)
    assert leaver.problems() == ["key"]
    meet(first, second)
    assert first.find("banana") and second.find("apricot") and first.find("parting")
    assert not space.holds("APRICOT", old_key) and not space.holds("BANANA", old_key)
    assert sorted(unconfirmed(first)) == ["first", "second"]
    stale = {"place": second.way, "key": old_key, "cwd": second.cwd}
    assert second.refusal("team.join", **stale).kind == "forbidden"
    assert [each.name[:9] for each in first.files_holding(space.key)] == ["team-keys"]

    # One who is let in again starts a new journal, and reads all that was written meanwhile.
    space.admit(leaver)
    meet(first)
    assert leaver.find("apricot") and not first.files_holding("Parting words")


def test_a_page_speaks_only_for_the_member_who_signed_it(folder_space):
    first, second = map(folder_space.member, ("first", "second"))
    id = first.share("Mine to erase")
    meet(first, second)
    seal = sealing.Seal(folder_space.key, sealing.new_seed())
    page = Page(
        name="first",
        machine="first-laptop",
        at="2026-01-01T00:00:00Z",
        voucher=sealing.voucher(sealing.new_seed(), seal.origin),
        sealed_for=seal.space,
        changes=[
            Change(kind="memory", source=each, generation=9)
            for each in (id, second.find("mine")["id"])
        ],
    )
    folder_space.place.put(f"{seal.origin}/p1", seal.close(f"{seal.origin}/p1", page))
    folder_space.place.put(f"bells/{seal.origin}1", b"")
    meet(first, second)
    assert first.get(id) and second.find("mine") and folder_space.holds("Mine to erase")
    assert len(unconfirmed(second)) == 3


def test_one_person_is_one_member_on_two_machines_and_after_a_restore(request, folder_space):
    folder = folder_space.address.folder.with_name("own")
    with new_space(new_address(request, "folder", folder)) as own:
        laptop, server = (own.join(name, RECALLD_SYNC_NAME="me") for name in ("laptop", "server"))
        teammate = folder_space.member("teammate")
        wrong = [
            server.refusal("sync.join", place=server.way, key=folder_space.key),
            server.refusal("team.join", place=server.way, key=own.key, cwd=str(folder)),
            server.refusal("team.join", place=server.way, key=folder_space.key, cwd=str(folder)),
        ]
        assert [each.kind for each in wrong] == ["invalid_params", "invalid_params", "forbidden"]
        folder_space.admit(laptop)
        folder_space.admit(server)
        teammate.share("CHERRY is the teammate's")
        first, second = laptop.share("DAMSON from the laptop"), laptop.share("SLOE from it too")
        meet(teammate, laptop, server, teammate)
        exchange(laptop, server)
        assert server.find("damson")["id"] == first and not own.holds("CHERRY")

        laptop.stop()
        server("purge", memory=first)
        meet(server, teammate)
        assert not folder_space.holds("DAMSON") and not teammate.files_holding("DAMSON")

        laptop.start()("backup", path=str(laptop.root / "backup"))
        laptop.stop()
        laptop.run("recalld", "restore", laptop.root / "backup")
        meet(laptop.start())
        assert laptop("team.leave", cwd=laptop.cwd)["teams"] == []
        assert not laptop.files_holding(folder_space.key)
        assert "join that team again" in laptop("purge", memory=second)["unreachable"][0]
        folder_space.admit(laptop)
        meet(teammate)
        assert not folder_space.holds("SLOE") and not teammate.files_holding("SLOE")
        assert [each["name"] for each in teammate.team()["machines"]][1:] == ["laptop", "server"]
