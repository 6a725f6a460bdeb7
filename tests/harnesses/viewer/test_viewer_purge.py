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
