"""Home, a file's story, Lessons and Cost."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.daemon import Daemon
from tests.support.repositories import Shop
from tests.support.samples import record
from tests.support.viewer import field, folder, press, serving

MARKUP = "<img src=x>"
WISHES = (
    "Never push to main.",
    "Never edit generated files by hand.",
    "From now on, write commit subjects in English.",
    f"Never put {MARKUP} in a template.",
)


@pytest.fixture(scope="module")
def shop(shared):
    shop = Shop(shared, shared.root / "shop")
    # In New York this is still 1 March.
    shop.now = datetime(2026, 3, 2, 3, tzinfo=UTC)
    shop.ask("Invoice totals are a cent off for large orders").append("totals.py", "exact = 1\n")
    shop.commit("Sum invoice totals as decimals")
    shop.answer(f"Totals in `totals.py` drifted because {MARKUP} summed them as floats.")
    shop.end("rounding")
    shop.wait(days=1)
    shop.ask("Charge value added tax by the country").append("totals.py", "tax = rate(country)\n")
    shop.answer("The rate now comes from the billing address.").commit("Add the tax").end("tax")
    shop.ask("Move the mailer onto the job queue").append("mailer.py", "queued = 1\n")
    shop.run("pytest -q", "FAILED test_mailer.py::test_retry", failed=True).end("mailer")
    record(shared, "strict", "Never skip the linter.", cwd=str(shop.root))
    votes = Shop(shared, shared.root / "votes")
    votes.now = shop.now
    for number in range(21):
        votes.ask(f"Count the postal votes of district {number} with a separate worker process")
        votes.append("count.py", "votes = 0\n")
        votes.answer("Each district is now counted by its own worker.")
    votes.end("votes")
    return shop


def test_home_shows_episodes_by_local_day_and_project_and_what_waits(page, url, shop):
    page.goto(url)
    expect(field(page, "Activity")).to_contain_text("24 episodes on 2 days")
    expect(page.locator(".episode")).to_have_count(20)
    press(page, "Show earlier")
    expect(page.locator(".date :is(h2, h3)")).to_have_text(
        ["Monday, March 2, 2026", "votes", "shop", "Sunday, March 1, 2026", "shop"]
    )
    page.locator(".request").last.click()
    expect(page.locator(".turn[aria-current]")).to_contain_text("summed them as floats")
    page.go_back()
    expect(page.locator(".request").last).to_be_in_viewport()

    field(page, "Project").select_option(label="shop")
    expect(field(page, "Activity")).to_contain_text("3 episodes on 2 days")
    expect(field(page, "Still open")).to_contain_text("Still failing: pytest -q")
    expect(field(page, "Learned")).to_contain_text("Never skip the linter.")
    field(page, "Mar 1: 1 episode").dblclick()
    expect(page.locator(".episode > :not(time, .meta)")).to_have_text(
        [
            "Invoice totals are a cent off for large orders",
            f"Totals in totals.py drifted because {MARKUP} summed them as floats.",
            "Sum invoice totals as decimals",
            "totals.py",
        ]
    )
    press(page, "Go to the latest")
    expect(page.locator(".episode")).to_have_count(3)
    shop.daemon("memory.add", content="Prices are in cents")
    expect(field(page, "Learned")).to_contain_text("Prices are in cents")


def test_a_files_story_is_reached_from_home_and_from_a_search(page, url, shop):
    requests = page.locator(".story .request")
    page.goto(url)
    field(page, "Project").select_option(label="shop")
    page.locator(".files").get_by_role("link", name="totals.py").first.click()
    expect(requests).to_contain_text(["value added tax", "a cent off"])
    field(page, "Path").fill("totals.py:1")
    expect(page.locator(".about")).to_contain_text("Sum invoice totals as decimals")
    expect(requests).to_contain_text(["a cent off"])
    expect(page.locator(".episode")).to_contain_text("committed the line")
    for place in ("totals.py:1:5", "totals.py:1-2", "totals.py#L1-L2"):
        field(page, "Path").fill("nowhere.py")
        expect(page.get_by_text("No session changed it in this project")).to_be_visible()
        field(page, "Path").fill(place)
        expect(requests).to_contain_text(["a cent off"])
    field(page, "Project").select_option(label="All projects")
    expect(page.locator(".about")).to_contain_text("To ask about one line, give its project")

    page.goto(f"{url}#/search?q=mailer.py")
    page.get_by_role("link", name="episodes that changed mailer.py").click()
    expect(requests).to_have_text(["Move the mailer onto the job queue"])


def test_odd_names_stay_whole_and_the_files_that_are_not_named_are_counted(page, url, shop):
    names = ["a, b.py", "(café)/menü.py", "c #?%41&.py", "d.py", "e.py"]
    shop.ask("Split the pages into a module for each")
    for name in names:
        shop.append(f"pages/{name}", "split = 1\n")
    shop.answer("Each has a module now, such as [this one](<pages/(café)/menü.py>).").end("odd")
    page.goto(f"{url}#/file?q=pages&project={shop.root}")
    expect(page.locator(".files > *")).to_have_text(["menü.py", names[0], names[2], "and 2 more"])
    page.locator(".request").click()
    page.get_by_role("link", name="this one").click()
    expect(field(page, "Path")).to_have_value(f"pages/{names[1]}")
    expect(page.locator(".request")).to_have_count(1)


def test_a_lesson_that_changes_meanwhile_is_saved_as_it_was_seen_or_typed(page, url, shared):
    cwd, seen = folder(shared, "moving"), "Never ever deploy straight to staging on a Friday."
    record(shared, "seen", seen, cwd=cwd)
    page.goto(f"{url}#/lessons?project={cwd}")
    expect(page.locator(".lesson")).to_be_focused()
    record(shared, "reworded", "Never deploy to staging on a Friday.", cwd=cwd)
    assert [each["text"] == seen for each in shared("lesson.list", cwd=cwd)["lessons"]] == [False]
    page.keyboard.press("r")
    expect(page.locator(".lesson")).to_contain_text("Saved as a rule")

    record(shared, "other", "Never rename a published column.", cwd=cwd)
    expect(page.locator(".lesson")).to_have_count(2)
    page.keyboard.press("j")
    page.keyboard.press("e")
    field(page, "Text").fill("Add a column, and keep the old one.")
    shared("lesson.accept", id=shared("lesson.list", cwd=cwd)["lessons"][0]["id"])
    press(page, "Accept")
    expect(page.get_by_role("alert")).to_contain_text("This lesson was accepted meanwhile")
    press(page, "Accept")
    expect(page.locator(".lesson").last).to_contain_text("Saved as a rule")
    rules = {each["content"] for each in shared("memory.standing", cwd=cwd)["rules"]}
    assert rules == {seen, "Add a column, and keep the old one."}


def test_lessons_are_worked_through_by_keyboard(page, url, shared):
    cwd = folder(shared, "inbox")
    for number, wish in enumerate(WISHES):
        record(shared, f"wish {number}", wish, cwd=cwd)
    texts = [each["text"] for each in shared("lesson.list", cwd=cwd)["lessons"]]
    assert sorted(texts) == sorted(set(texts)) and len(texts) == len(WISHES)
    page.goto(f"{url}#/lessons?project={cwd}")
    cards = page.locator(".lesson")
    expect(cards.locator("> .stored")).to_have_text(texts)
    expect(page.locator(".evidence", has_text=MARKUP)).to_be_visible()
    for number, key in enumerate("rfde"):
        expect(cards.nth(number)).to_be_focused()
        page.keyboard.press(key)
    field(page, "Text").fill("Keep templates free of markup.")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.press("e")
    expect(field(page, "Text")).to_have_value("Keep templates free of markup.")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".caption")).to_contain_text("0 proposals")

    def saved():
        found = shared("memory.search", cwd=cwd)["hits"]
        return {each["content"]: each["kind"] for each in found if each["scope"] == "project"}

    expected = {texts[0]: "rule", texts[1]: "fact", "Keep templates free of markup.": "rule"}
    assert saved() == expected and shared("lesson.list", cwd=cwd)["lessons"] == []
    page.keyboard.press("k")
    expect(cards.nth(2)).to_contain_text("Dismissed")
    page.keyboard.press("f")
    expect(cards.nth(2)).to_contain_text("Saved as a fact")
    assert saved() == {**expected, texts[2]: "fact"}
    page.reload()
    expect(page.get_by_text("Nothing is proposed")).to_be_visible()


def test_cost_is_by_cue_and_a_switch_changes_what_agents_get(page):
    with Daemon(RECALLD_AGENTS_BRIEFS="off") as daemon, serving(daemon.start()) as url:

        def report(session, occasion, **more):
            about = {"session": session, "harness": "codex", "cwd": str(daemon.root)}
            return daemon("agent.report", **about, occasion=occasion, **more)

        def asked(session):
            report(session, "start")
            return report(session, "prompt", prompt="Which port does staging use?")["text"]

        daemon.configure("# Mine.\n[agents]\nfiles = true\n")
        daemon("memory.add", content="Staging uses port 6543")
        assert "port 6543" in asked("first")
        given = daemon("recall.injections", session="first")["injections"]
        spent = {each["occasion"]: each["tokens"] for each in given}
        tools = daemon("tool.list", count=True)["tokens"]
        page.goto(f"{url}#/cost")
        for name, tokens in (("Recall for", spent["prompt"]), ("Tool definitions", tools)):
            figures = page.get_by_role("row", name=name).locator(".figure")
            expect(figures).to_have_text(["1", f"{tokens:,}", ""])
        total = f"{sum(spent.values()) + tools:,} tokens"
        expect(page.locator(".bars").get_by_role("button", name=total)).to_be_visible()
        expect(field(page, "Files")).to_be_checked()
        expect(field(page, "Briefs")).to_be_disabled()

        field(page, "Recall for prompts").click()
        expect(field(page, "Recall for prompts")).not_to_be_checked()
        assert "port 6543" not in asked("second")
        press(page, "Undo")
        expect(field(page, "Recall for prompts")).to_be_checked()
        assert "port 6543" in asked("third")
        settings = daemon.home / "config.toml"
        assert settings.read_text().startswith("# Mine.\n[agents]\nfiles = true\n")

        settings.write_text("[agents\n")
        field(page, "Failures").click()
        expect(page.get_by_role("alert")).to_contain_text("is not valid TOML")
        assert settings.read_text() == "[agents\n"


def test_no_page_scrolls_sideways_on_a_phone(page, url, shop):
    shop.ask(f"Read {'x' * 300} once more please").append(f"{'deep' * 40}.py", "y" * 300)
    shop.answer(f"| a | b |\n|-|-|\n| {'z' * 300} | c |\n\n```\n{'w' * 300}\n```").end("wide")
    page.set_viewport_size({"width": 375, "height": 700})
    for view, last in (
        (f"home?project={shop.root}", "[aria-label='Still open']"),
        ("file?q=totals.py", ".episode"),
        (f"session?id={shop.session('wide').replace('#', '%23')}", "pre"),
        ("lessons", ".lesson"),
        ("cost", ".switch"),
    ):
        page.goto(f"{url}#/{view}")
        expect(page.locator(last).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, view
