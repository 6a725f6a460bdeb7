from playwright.sync_api import expect

from tests.support.samples import entry, record
from tests.support.viewer import field, folder, press, serving


def test_search_narrows_by_project_harness_kind_and_local_day(page, url, shared):
    # In New York the first of these is still on 1 March.
    late = entry("walrus tusks are late", at="2026-03-02T03:00:00Z")
    record(shared, "zoo", late, harness="pi", cwd=folder(shared, "zoo"))
    next_day = entry("the walrus enclosure leaks", at="2026-03-02T06:00:00Z")
    record(shared, "park", next_day, harness="codex", cwd=folder(shared, "park"))
    shared("memory.add", content="Feed each walrus at noon")
    page.goto(f"{url}#/search")
    page.get_by_role("searchbox").press_sequentially("walr")
    hits = page.locator(".hit .stored")
    expect(page.locator(".hit mark")).to_have_text(["walr"] * 3)
    page.keyboard.type("us")
    expect(page.locator(".reasons")).to_have_count(3)
    page.locator(".reasons summary").first.click()
    expect(page.locator(".reasons").first.get_by_text("Has the words", exact=True)).to_be_visible()

    for match in ("Best match", "Exact text"):
        field(page, "Match").select_option(match)
        for name, choice, words in (
            ("Project", "zoo", ["Feed", "tusks"]),
            ("Harness", "codex", ["leaks"]),
            ("Kind", "Facts", ["Feed"]),
        ):
            field(page, name).select_option(label=choice)
            expect(hits).to_contain_text(words)
            expect(hits).to_have_count(len(words))
            field(page, name).select_option(index=0)
            expect(hits).to_have_count(3)
    field(page, "To").fill("2026-03-01")
    expect(hits).to_have_text(["walrus tusks are late"])
    field(page, "From").fill("2026-03-02")
    expect(page.get_by_text("Nothing found")).to_be_visible()
    field(page, "To").fill("2026-03-02")
    page.reload()
    expect(hits).to_have_text(["the walrus enclosure leaks"])


def test_a_verdict_is_recorded_and_can_be_taken_back(page, url, shared):
    def counts():
        labels = shared("ranking.status")["labels"]
        return labels["useful"], labels["irrelevant"]

    # Only the filtered search finds it.
    id = shared("memory.add", content="Otters hold the key", at="2026-01-10T12:00:00Z")["id"]
    shared("memory.delete", id=id)
    page.goto(f"{url}#/search?q=otters&day=2026-01-11")
    for name, pressed, stand in (
        ("Useful", 1, (1, 0)),
        ("Irrelevant", 1, (0, 1)),
        ("Irrelevant", 0, (0, 0)),
    ):
        press(page, name)
        expect(page.get_by_role("button", name=name, pressed=bool(pressed))).to_be_visible()
        assert counts() == stand


def test_marks_and_open_reasons_outlast_a_reload_a_filter_and_new_hits(page, url, shared):
    shared("memory.add", content="The puffin nests in June")
    page.goto(f"{url}#/search?q=puffin")
    hit = page.locator(".hit").filter(has_text="June")
    press(hit, "Useful")
    marked = hit.get_by_role("button", name="Useful", pressed=True)
    expect(marked).to_be_visible()
    hit.locator("summary").click()
    expect(hit.locator("table")).to_be_visible()
    shared("memory.add", content="Puffin, puffin")
    page.reload()
    expect(page.locator(".hit")).to_have_count(2)
    expect(hit.locator("table")).to_be_visible()
    field(page, "Kind").select_option("fact")
    marked.click()
    expect(marked).to_have_count(0)
    assert shared("ranking.verdicts", query="puffin")["verdicts"] == []


def test_with_embeddings_a_half_typed_word_finds_its_turns_and_nonsense_nothing(page, semantic):
    record(semantic, "ui", *(f"ThemeSelector broke in build {n}" for n in range(3)))
    record(semantic, "other", *(f"The theme of talk {n} was selling" for n in range(30)))
    semantic.settle()
    with serving(semantic) as url:
        page.goto(f"{url}#/search?q=ThemeSel")
        expect(page.get_by_role("main")).to_contain_text("3 results with this exact text")
        for hit in range(3):
            expect(page.locator(".hit").nth(hit)).to_contain_text("ThemeSelector")
        page.get_by_role("searchbox").fill("zzqqxx")
        expect(page.get_by_text("Nothing found")).to_be_visible()
        expect(page.locator(".hit")).to_have_count(0)
