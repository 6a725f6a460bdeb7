"""One person with a space of their own on two machines, both of which are in a team."""

import pytest

from tests.support.samples import entry, record
from tests.support.spaces import exchange, meet, new_space

REQUEST = "Find out why the nightly {} export times out on large tenants"
CONCLUSION = "The {} export timed out because the ledger query lacked an index on tenant_id."


@pytest.fixture(scope="module")
def place_kind():
    return "folder"


@pytest.fixture(scope="module")
def three(lasting_space):
    with new_space(lasting_space.address.beside("own")) as own:
        laptop, server = (own.join(name, RECALLD_SYNC_NAME="me") for name in ("laptop", "server"))
        lasting_space.admit(laptop)
        lasting_space.admit(server)
        yield laptop, server, lasting_space.member("mate")


def conclude(machine, session, topic, **opening):
    answer = entry(CONCLUSION.format(topic), role="assistant")
    record(machine, session, REQUEST.format(topic), answer, **opening)


def settle(*machines):
    for machine in machines * 2:
        assert machine.problems() == []


def test_a_teams_news_does_not_wake_ones_own_space(three):
    laptop, _, mate = three
    settle(*three)
    laptop.restart().settle()
    requests = laptop("sync.now")["requests"]
    for word in ("Quince", "Medlar"):
        mate.share(f"{word} is in season")
        meet(mate, laptop)
        assert laptop.find(word)
    assert laptop("sync.status")["requests"] == requests


def test_a_memory_is_withdrawn_when_its_session_is_excluded(three, lasting_space):
    laptop, _, mate = three
    record(laptop, "source", "Remember this", cwd=laptop.cwd)
    laptop.share("DAMSON is the codename", session="source")
    meet(laptop, mate)
    assert mate.find("damson")
    laptop("session.update", session="source", excluded=True)
    meet(laptop, mate)
    assert not mate.files_holding("DAMSON") and not lasting_space.holds("DAMSON")


def test_a_purge_shares_again_only_what_had_been_shared(three, lasting_space):
    laptop, server, mate = three
    laptop("team.share_episodes", cwd=laptop.cwd)
    conclude(laptop, "long", "invoice", cwd=laptop.cwd)
    settle(*three)
    laptop("team.leave", cwd=laptop.cwd)
    conclude(laptop, "long", "SLOE")
    exchange(laptop, server)
    lasting_space.admit(laptop)

    server("purge", text="tenant_id")
    settle(server, laptop, mate)
    conclude(laptop, "long", "BULLACE")
    settle(*three)
    assert not any(map(lasting_space.holds, ("SLOE", "BULLACE", "tenant_id")))
    (session,) = (each for each in mate("session.list")["sessions"] if each["entries"])
    assert mate.said(session["id"]) == [
        REQUEST.format("invoice"),
        CONCLUSION.format("invoice").replace("tenant_id", "[erased]"),
    ]
