from playwright.sync_api import expect

from tests.support.samples import entry, record
from tests.support.viewer import field, folder, press


def test_a_memory_is_added_edited_pinned_superseded_deleted_and_restored(page, url, shared):
    def stored():
        hits = shared("memory.search", query="heron")["hits"]
        return [(hit["content"], hit["kind"], hit["tags"]) for hit in hits]

    def write(text):
        field(page.get_by_role("dialog"), "Text").fill(text)
        page.keyboard.press("Control+Enter")
        expect(detail.locator("> .stored")).to_have_text(text)

    page.goto(f"{url}#/memories?q=heron")
    detail = field(page, "Memory")
    expect(page.get_by_text("No memory matches")).to_be_visible()
    page.keyboard.press("n")
    field(page, "Tags").fill("birds, hosts,")
    write("heron is on port 80")
    page.keyboard.press("e")
    write("heron is on port 81")
    press(detail, "Pin")
    expect(detail.get_by_role("button", name="Unpin")).to_be_visible()
    assert stored() == (pinned := [("heron is on port 81", "pin", ["birds", "hosts"])])

    press(detail, "Supersede")
    write("heron is retired")
    assert stored() == [("heron is retired", "pin", ["birds", "hosts"])]
    page.keyboard.press("u")
    expect(detail.locator(".history li").first).to_contain_text("Restored")
    assert stored() == pinned

    press(detail, "Delete")
    expect(page.locator(".list .row")).to_have_count(0)
    assert stored() == []
    press(detail, "Restore")
    expect(page.locator(".list .row")).to_have_count(1)
    press(detail.locator(".history li").last, "Go back to this")
    expect(detail.locator("> .stored")).to_have_text("heron is on port 80")
    assert stored() == [("heron is on port 80", "fact", ["birds", "hosts"])]


def test_a_conflicting_edit_loses_neither_text(page, url, shared):
    id = shared("memory.add", content="Deploy on Mondays")["id"]
    page.goto(f"{url}#/memories?id={id}")
    press(page, "Edit")
    dialog = page.get_by_role("dialog")
    field(dialog, "Text").fill("Deploy on Fridays")
    shared("memory.edit", id=id, content="Deploy on Tuesdays", tags=["theirs"])
    expect(page.locator(".detail > .stored")).to_have_text("Deploy on Tuesdays")
    press(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("Deploy on Tuesdays")
    expect(field(dialog, "Text")).to_have_value("Deploy on Fridays")
    assert shared("memory.get", id=id)["content"] == "Deploy on Tuesdays"
    press(dialog, "Save")
    expect(dialog).to_have_count(0)
    now = shared("memory.get", id=id)
    assert (now["content"], now["tags"]) == ("Deploy on Fridays", ["theirs"])


def test_changing_a_tag_leaves_the_line_ends_of_the_text_alone(page, url, shared):
    id = shared("memory.add", content=(text := "\none\r\ntwo\r\n"))["id"]
    page.goto(f"{url}#/memories?id={id}")
    press(page, "Edit")
    field(page, "Tags").fill("windows")
    press(page, "Save")
    expect(field(page, "Memory")).to_contain_text("#windows")
    assert shared("memory.get", id=id)["content"] == text


def test_full_rules_are_shown_and_a_refused_one_stays_in_its_dialog(page, url, shared):
    cwd = folder(shared, "strict")
    shared("memory.add", content="r" * 4990, kind="rule", scope="project", cwd=cwd)
    page.goto(f"{url}#/memories")
    field(page, "Project").select_option(label="strict")
    expect(page.get_by_role("meter")).to_have_attribute("aria-valuenow", "4990")
    press(page, "New memory")
    dialog = page.get_by_role("dialog")
    field(dialog, "Text").fill("One rule too many")
    field(dialog, "Kind").select_option("rule")
    press(dialog, "Save")
    expect(dialog.get_by_role("alert")).to_contain_text("7 too few")
    field(dialog, "Text").fill("Be brief")
    press(dialog, "Save")
    expect(page.get_by_role("meter")).to_have_attribute("aria-valuenow", "4998")
    assert shared("memory.standing")["rules"] == []


def test_memories_and_hits_are_shown_as_of_a_day(page, url, shared):
    id = shared("memory.add", content="lynx is on birch", at="2026-01-10T12:00:00Z")["id"]
    shared("memory.edit", id=id, content="lynx is on cedar", at="2026-02-10T12:00:00Z")
    page.goto(f"{url}#/memories?q=lynx&id={id}")
    texts = page.locator(".list .stored, .detail > .stored")
    for day, host in (("2026-02-09", "birch"), ("2026-02-10", "cedar")):
        field(page, "As of").fill(day)
        expect(texts).to_have_text([f"lynx is on {host}"] * 2)
    field(page, "As of").fill("2026-01-09")
    expect(page.get_by_text("No memory matches")).to_be_visible()

    record(shared, "lynx", entry("lynx has moved", at="2026-02-10T12:00:00Z"))
    for match in ("", "exact"):
        page.goto(f"{url}#/search?q=lynx&match={match}")
        expect(page.locator(".hit")).to_have_count(2)
        field(page, "As of").fill("2026-02-09")
        expect(page.locator(".hit .stored")).to_have_text(["lynx is on birch"])
    page.locator(".hit a").click()
    expect(page.locator(".detail > .stored")).to_have_text("lynx is on birch")


def test_an_observation_shows_its_sources_and_leads_to_them(page, url, shared):
    cwd, said = folder(shared, "aviary"), "The pelican database runs on port 5433."
    for name in ("first", "second"):
        record(shared, f"{name}-sighting", f"{said} This is the {name} time.", cwd=cwd)
    page.goto(f"{url}#/memories")
    page.get_by_role("link", name="Observations").click()
    expect(page.locator(".observation").filter(has_text=said)).to_contain_text("2 sources")
    page.goto(f"{url}#/search?q=pelican&kind=observation")
    page.locator(".hit").filter(has_text="2 sources").get_by_role("link").click()
    expect(page.locator(".observation .hit")).to_contain_text(["second time", "first time"])
    page.get_by_role("link", name="first time").click()
    expect(page.locator(".turn[aria-current]")).to_contain_text("first time")
