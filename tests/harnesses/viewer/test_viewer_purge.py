from playwright.sync_api import expect

from tests.support.samples import record
from tests.support.viewer import field, press


def test_purge_asks_first_and_takes_the_text_off_the_disk_and_the_page(page, url, shared):
    id = shared("memory.add", content="The code word is quokka")["id"]
    (shared.home / "set-aside/before-restore").mkdir(parents=True)
    page.goto(f"{url}#/memories?id={id}")
    press(page, "Purge…")
    expect(page.get_by_role("dialog")).to_contain_text("before-restore, which was set aside")
    expect(page.get_by_role("dialog")).to_contain_text("1 memory")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert shared.files_holding("quokka")
    press(page, "Purge…")
    press(page, "Purge for good")
    expect(field(page, "Purged")).to_contain_text("Erased 1 memory")
    expect(page.get_by_text("quokka")).to_have_count(0)
    assert shared.files_holding("quokka") == []

    press(page, "Close")
    record(shared, "regretted", "a word about the numbat")
    page.goto(f"{url}#/session?id=regretted")
    expect(page.locator(".turn")).to_contain_text("numbat")
    shared("purge", session="regretted")
    expect(page.get_by_text("numbat")).to_have_count(0)


def test_a_session_purge_names_what_goes_and_stays_and_asks_again_if_that_grows(page, url, shared):
    (said,) = record(shared, "trunk", "Plan the dugong survey")
    record(shared, "twig", said, "Count the calves", parent="trunk")
    shared("session.update", session="twig", name="Calves")
    page.goto(f"{url}#/session?id=trunk")
    page.get_by_role("button", name="Purge…").dblclick()
    expect(field(page, "What goes")).to_contain_text("The session “Plan the dugong survey”")
    expect(field(page, "What stays")).to_contain_text("The rest of the session “Calves”")
    expect(page.get_by_role("dialog")).to_have_count(1)
    rule = shared("memory.add", content="Survey at dawn", kind="rule", session="trunk")["id"]
    press(page, "Purge for good")
    expect(page.get_by_role("alert")).to_contain_text("nothing was erased")
    expect(field(page, "What goes")).to_contain_text("The memory “Survey at dawn”")
    assert shared("memory.get", id=rule)
    press(page, "Purge for good")
    expect(field(page, "Purged")).to_contain_text("Erased 1 session, 1 entry, and 1 memory.")
    assert shared("session.read", session="twig")["session"]["entries"] == 1


def test_a_memorys_words_in_its_session_are_named_and_can_be_purged_as_text(page, url, shared):
    record(shared, "told", "Note this", "The safe opens with tapir-88")
    id = shared("memory.add", content="tapir-88", session="told")["id"]
    page.goto(f"{url}#/memories?id={id}")
    press(page, "Edit")
    field(page, "Text").fill("tapir-88, or so")
    page.keyboard.press("Escape")
    press(page, "Purge…")
    expect(field(page, "What stays")).to_contain_text("from which it was saved, is not changed")
    press(page.get_by_role("dialog"), "Purge a text…")
    expect(field(page, "Text to erase")).to_have_value("tapir-88")
    press(page, "Preview")
    press(page, "Purge for good")
    expect(field(page, "Purged")).to_contain_text("the text in 1 session, 1 entry, and 1 memory")
    assert shared.files_holding("tapir-88") == []
    assert "tapir" not in page.evaluate("JSON.stringify(localStorage)")
