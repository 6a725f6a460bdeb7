from playwright.sync_api import expect

from tests.support.samples import entry, record, tool_use


def test_a_hit_opens_its_session_at_that_turn_by_keyboard(page, url, shared):
    before = [entry(f"step {number}", f"s{number}") for number in range(150)]
    dead_end = entry("an idea that was dropped", role="assistant")
    retry = entry("try again", parent="s149")
    quiet = tool_use("read", {"path": "a.txt"}, "nothing of note")
    found = tool_use("bash", {"command": "make"}, "linker error in gazebo.o")
    after = [entry(f"later {number}") for number in range(150)]
    record(shared, "long", *before, dead_end, retry, *quiet, *found, *after)
    page.goto(f"{url}#/live")
    expect(page.get_by_role("heading", name="Live")).to_be_visible()
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("gazebo")
    expect(page.locator(".hit").first).to_contain_text("linker error")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")

    turn = page.locator(".turn[aria-current]")
    expect(turn.locator("mark")).to_be_in_viewport()
    expect(turn).to_be_focused()
    expect(page.get_by_text("try again")).to_be_in_viewport()
    for hidden, fold in (("nothing of note", "a.txt"), ("was dropped", "Abandoned branch")):
        expect(page.get_by_text(hidden)).to_have_count(0)
        page.get_by_text(fold).click()
        expect(page.get_by_text(hidden)).to_be_visible()
    for label, end in (("earlier", "step 25"), ("earlier", "step 0"), ("later", "later 149")):
        page.get_by_role("button", name=f"Show {label}").click()
        expect(page.locator(".turn").get_by_text(end, exact=True)).to_be_attached()
    said = page.locator(".by-user > .stored").all_inner_texts()
    assert said == [each["blocks"][0]["text"] for each in (*before, retry, *after)]
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("gazebo")
