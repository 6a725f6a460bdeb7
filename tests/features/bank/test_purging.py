"""A purge reaches the bank through the outbox."""

from tests.support import banks
from tests.support.banks import delivered
from tests.support.daemon import eventually


def about_the_bank(purged):
    return [note for note in purged["unreachable"] if "The bank" in note]


def test_an_erasure_waits_for_the_bank_across_a_rebuild(bank, shared, project):
    id = project.add("the okapi is ours")
    session = project.record("talk", "the quagga is theirs")
    project.add("the zebra stays")
    delivered(shared)
    bank.interfere = lambda _: (503, b"")
    unsent = project.add("the dodo never left")

    (note,) = about_the_bank(shared("purge", memory=id))
    assert "in 1 document" in note and "outstanding" in note
    assert "in 2 documents" in about_the_bank(shared("purge", session=session))[0]
    shared("purge", memory=unsent)
    assert shared.rebuild()("bank.status")["to_erase"] >= 2

    bank.interfere = None
    eventually(lambda: not shared("bank.status")["backlog"])
    assert bank.texts() == ["the zebra stays"]
    assert not any(word in bank.dump() for word in ("okapi", "quagga", "dodo"))
    assert about_the_bank(shared("purge", text="okapi")) == []


def test_a_text_goes_also_from_what_the_bank_was_still_processing(bank, shared, project):
    project.add("the phrase is narwhal tusk, mind")
    delivered(shared)
    bank.holding = True
    project.record("talk", "it was Narwhal Tusk all along")
    eventually(lambda: bank.operations)
    assert "in 2 documents" in about_the_bank(shared("purge", text="narwhal tusk"))[0]
    bank.holding = False
    delivered(shared)
    assert "narwhal" not in bank.dump().lower()
    assert [text.count("[erased]") for text in bank.texts()] == [1, 1]


def test_a_bank_that_is_not_in_use_erases_once_it_is_again(bank, shared, project):
    id = project.add("left in the old bank")
    delivered(shared)
    banks.connect(shared, bank, "another")
    assert "not in use" in about_the_bank(shared("purge", memory=id))[0]
    delivered(shared)
    assert bank.texts() == ["left in the old bank"]
    banks.connect(shared, bank, "team")
    delivered(shared)
    assert bank.texts() == []
