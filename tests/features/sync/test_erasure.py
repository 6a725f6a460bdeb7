import pytest

from tests.support.samples import entry, git, record, texts, tool_use
from tests.support.spaces import exchange


def nowhere(space, machines, text):
    return not space.holds(text) and not any(each.files_holding(text) for each in machines)


def unconfirmed(machine):
    return {each["name"]: len(each["unconfirmed"]) for each in machine("sync.status")["machines"]}


def test_a_purge_beats_an_edit_and_is_outstanding_until_it_is_confirmed(pair, lasting_space):
    laptop, server = pair
    id = server.add("The vault opens with PLUM", kind="rule")
    exchange(server, laptop)
    with server.offline():
        server("memory.edit", id=id, content="The vault opens with PLUM twice")
        assert "recall sync status" in laptop("purge", memory=id)["unreachable"][0]
        exchange(laptop)
        # The laptop has deleted what the server wrote.
        assert not lasting_space.holds("PLUM")
        assert unconfirmed(laptop) == {"laptop": 0, "server": 1}
        assert "server has yet to confirm 1 erasure" in laptop.recall("sync").stderr
    exchange(server, laptop)
    assert nowhere(lasting_space, pair, "PLUM")
    assert unconfirmed(laptop) == {"laptop": 0, "server": 0}


def test_a_session_goes_with_what_only_its_own_machine_had(pair, lasting_space):
    laptop, server = pair
    record(server, "regretted", "FIG at first")
    record(server, "kept", "Pears stay")
    exchange(server, laptop)
    with server.offline():
        record(server, "regretted", "FIG again")
        server.add("FIG, noted there", session="regretted")
        laptop("purge", session="regretted")
    exchange(laptop, server, laptop)
    assert nowhere(lasting_space, pair, "FIG")
    assert laptop.said("kept") == ["Pears stay"]


def test_a_text_is_erased_everywhere_and_the_rest_stays(pair, lasting_space):
    laptop, server = pair
    said = ["Log in with QUINCE", *tool_use("Bash", {"command": "echo QUINCE"}, "QUINCE"), "Done"]
    record(server, "login", *said)
    server("session.update", session="login", name="About QUINCE")
    saved = server.add("Saved in that session", session="login")
    rule = server.add("Never print QUINCE", kind="rule", tags=["secrets"])
    old = server.add("It was QUINCE", classification="sensitive")
    exchange(server, laptop)
    server("memory.edit", id=old, content="It was changed")
    exchange(server, laptop)
    laptop("purge", text="QUINCE")
    exchange(laptop, server, laptop)

    machines = (*pair, lasting_space.join("desktop"))
    assert nowhere(lasting_space, machines, "QUINCE")
    for machine in machines:
        assert machine.said("login") == ["Log in with [erased]", None, "[erased]", "Done"]
        assert machine("session.read", session="login")["session"]["name"] == "About [erased]"
        assert machine.get(saved)["status"] == "active"
        assert machine.get(rule)["tags"] == ["secrets"]
        assert texts({"hits": machine("memory.standing")["rules"]}) == ["Never print [erased]"]
        assert "Never print [erased]" in (machine.home / "MEMORY.md").read_text()
        assert machine.get(old)["content"] == "It was changed"
        assert machine.get(old)["classification"] == "sensitive"
    assert server.rebuild().said("login")[0] == "Log in with [erased]"


@pytest.mark.parametrize("path", ["PAWPAW/plain", "named/by-PAWPAW"])
def test_a_text_in_the_name_of_a_folder_or_project_is_erased_everywhere(pair, lasting_space, path):
    laptop, server = pair
    here, session = laptop.clone(path), path.partition("/")[0].lower()[:3]
    id = laptop.add(f"A note of {session}", cwd=str(here), kind="pin")
    record(laptop, session, "Said there", cwd=str(here))
    exchange(laptop, server)
    assert server.files_holding("PAWPAW")
    laptop("purge", text="PAWPAW")
    exchange(laptop, server, laptop)
    assert nowhere(lasting_space, pair, "PAWPAW")

    there = server.clone(session)
    git(there, "remote", "set-url", "origin", f"https://example.invalid/{path}.git")
    assert [each["id"] for each in server("memory.standing", cwd=str(there))["pins"]] == [id]
    assert texts(server("session.search", query="said there", cwd=str(there))) == ["Said there"]


def test_a_fork_that_the_purger_never_had_loses_the_text_too(pair, lasting_space):
    laptop, server = pair
    shared = entry("Both know MEDLAR")
    record(laptop, "trunk", shared)
    exchange(laptop, server)
    with laptop.offline():
        record(server, "fork", shared, "Only the fork says this")
        exchange(server)
        laptop("purge", text="MEDLAR")
    exchange(laptop)
    assert nowhere(lasting_space, [laptop], "MEDLAR")
    exchange(server, laptop)
    assert nowhere(lasting_space, pair, "MEDLAR")
    for machine in pair:
        assert machine.said("fork") == ["Both know [erased]", "Only the fork says this"]


def test_two_purges_of_one_memory_that_cross_leave_neither_text(pair, lasting_space):
    laptop, server = pair
    id = laptop.add("DAMSON and SLOE")
    exchange(laptop, server)
    with server.offline():
        laptop("purge", text="DAMSON")
        server("purge", text="SLOE")
    exchange(laptop, server, laptop, server)
    assert nowhere(lasting_space, pair, "DAMSON") and nowhere(lasting_space, pair, "SLOE")
    assert [machine.get(id)["content"] for machine in pair] == ["[erased]"] * 2
