import pytest
from playwright.sync_api import expect

from tests.support.samples import entry, record, texts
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
    expect(page.locator(".observation .hit")).to_contain_text([said, said])
    expect(page.locator(".observation")).not_to_contain_text("first time")
    page.locator(".observation .hit a").last.click()
    expect(page.locator(".turn[aria-current]")).to_contain_text("first time")
    page.go_back()
    press(page, "Dismiss…")
    press(page, "Dismiss for good")
    expect(page.get_by_text("No observations here")).to_be_visible()
    assert shared("observation.list", cwd=cwd)["observations"] == []


def opened(page, url, shared, content, **params):
    id = shared("memory.add", content=content, **params)["id"]
    page.goto(f"{url}#/memories?id={id}")
    expect(page.locator(".detail > .stored")).to_have_text(content)
    return id


def said(page, words):
    expect(page.locator(".toasts")).to_contain_text(words)


@pytest.mark.parametrize("fate", ["superseded", "deleted"])
def test_an_edit_of_a_memory_that_an_agent_retires_is_not_lost(page, url, shared, fate):
    id = opened(page, url, shared, f"{fate} kiln: 900 degrees")
    press(page, "Edit")
    field(page, "Text").fill(typed := f"{fate} kiln: 950 degrees")
    page.keyboard.press("Escape")
    if fate == "deleted":
        shared("memory.delete", id=id)
    else:
        shared("memory.add", content=f"{fate} kiln: 920 degrees", supersedes=id)
    press(page, "Open what you typed")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("new memory" if fate == "deleted" else "920")
    press(page, "Save")
    expect(page.locator(".detail > .stored")).to_have_text(typed)
    assert texts(shared("memory.search", query=f"{fate} kiln", mode="all")) == [typed]


def test_an_agents_change_of_tags_is_shown_and_merged(page, url, shared):
    id = opened(page, url, shared, "Glaze twice", tags=["old", "clay"])
    press(page, "Edit")
    field(page, "Tags").fill("clay, mine")
    shared("memory.edit", id=id, tags=["old", "clay", "theirs"])
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Tags: old, clay, theirs")
    expect(field(page, "Tags")).to_have_value("clay, theirs, mine")
    press(page, "Save")
    said(page, "Saved.")
    assert shared("memory.get", id=id)["tags"] == ["clay", "theirs", "mine"]


def test_restore_unpin_delete_and_a_move_do_what_they_say(page, url, shared):
    other = shared("memory.add", content="Sweep up", cwd=folder(shared, "pottery"), scope="project")
    id = opened(page, url, shared, "Wedge the clay", kind="rule", priority=90)
    shared("memory.expire", id=id)
    shared("memory.delete", id=id)
    expect(page.locator(".detail .badge.warn")).to_have_text("deleted")
    for action in ("Restore", "Pin", "Unpin"):
        press(page, action)
    expect(page.locator(".history li").first).to_contain_text("Kind: rule")
    press(page, "Edit")
    field(page, "Applies to").select_option(label="pottery")
    press(page, "Save")
    expect(page.locator(".history li").first).to_contain_text("Applies to: pottery")
    now, there = shared("memory.get", id=id), shared("memory.get", id=other["id"])["project"]
    assert (now["status"], now["kind"], now["project"]) == ("active", "rule", there)

    page.get_by_role("button", name="Delete").dblclick(delay=300)
    said(page, "Deleted.")
    assert shared("memory.history", id=id)["revisions"][-1]["revision"] == now["revision"] + 1


def test_supersede_lowers_privacy_and_clears_tags_and_a_changed_twin_has_undo(page, url, shared):
    opened(page, url, shared, "Slip is thin", tags=["wet"], classification="sensitive")
    press(page, "Supersede")
    field(page, "Text").fill("Slip is thick")
    field(page, "Tags").fill("")
    field(page, "Privacy").select_option("normal")
    press(page, "Save")
    said(page, "Superseded.")
    (now,) = shared("memory.search", query="slip")["hits"]
    assert (now["content"], now["tags"], now["classification"]) == ("Slip is thick", [], "normal")

    press(page, "New memory")
    field(page, "Text").fill("Slip is thick")
    field(page, "Tags").fill("again")
    press(page, "Save")
    said(page, "It now has your tags")
    press(page, "Undo")
    said(page, "Undone.")
    assert shared("memory.get", id=now["id"])["tags"] == []


def test_at_half_width_a_memory_far_down_the_list_opens_in_view(page, url, shared):
    for number in range(30):
        shared("memory.add", content=f"Tile {number} is fired")
    page.set_viewport_size({"width": 960, "height": 700})
    page.goto(f"{url}#/memories?q=tile")
    page.locator(".list .row").nth(29).click()
    expect(page.locator(".detail > .stored")).to_be_in_viewport()
