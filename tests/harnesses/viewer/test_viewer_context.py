import re

import pytest
from playwright.sync_api import expect

from tests.support.plans import model
from tests.support.samples import entry, record
from tests.support.viewer import field, press


def test_context_charts_each_plan_and_says_what_was_left_out(page, url, shared):
    said = [entry(f"turn {n} " + "filler words " * 100, f"t{n}") for n in range(60)]
    record(shared, "planned", *said)
    plans = [
        shared("context.plan", session="planned", leaf=leaf, model=model(8000), overhead_tokens=500)
        for leaf in ("t2", "t59")
    ]
    page.goto(f"{url}#/context?session=planned")
    columns = page.locator(".column")
    expect(field(page, "Left out")).to_contain_text("Older than the last cut")
    for column, plan in zip(columns.all(), plans, strict=True):
        line, whole = column.locator(".hard").bounding_box(), column.bounding_box()
        to_limit = whole["y"] + whole["height"] - line["y"] - line["height"]
        drawn = sum(part.bounding_box()["height"] for part in column.locator("span").all())
        assert drawn / to_limit == pytest.approx(plan["tokens"] / plan["hard_limit"], abs=0.01)
    columns.first.click()
    expect(field(page, "This plan")).to_contain_text(f"{plans[0]['tokens']:,} of at most")
    expect(field(page, "Left out")).not_to_contain_text("Older")


def test_a_plan_has_true_totals_and_names_what_privacy_withheld(page, url, shared):
    secret = "The condor payroll is run from the vault"
    shared("memory.add", content=secret, classification="local-only")
    said = [entry(f"note {n}") for n in range(1100)]
    record(shared, "huge", *said, "Where is the condor payroll run from?")
    plan = shared("context.plan", session="huge", model=model(1_000_000))
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(f"{url}#/context?session=huge")
    page.get_by_text("Withheld from this provider").click()
    expect(field(page, "Left out")).to_contain_text(secret)
    sizes = " ".join(field(page, "Sent").locator(".gist").all_inner_texts()).replace(",", "")
    assert sum(map(int, re.findall(r"(\d+) item", sizes))) == 1101
    assert sum(map(int, re.findall(r"(\d+) token", sizes))) == plan["tokens"]
    field(page, "Sent").get_by_text("Always sent").click()
    expect(field(page, "Sent")).to_contain_text("User: Where is the condor")

    drawn = sum(part.bounding_box()["height"] for part in page.locator(".column span").all())
    assert drawn > page.locator(".plot").bounding_box()["height"] / 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_injections_are_all_reachable_and_a_new_one_closes_no_fold(page, url, shared):
    def inject(number):
        shared("memory.edit", id=id, content=f"The ferry to Skye leaves from pier {number}")
        shared("session.event", session="told", event="compact")
        assert shared(
            "recall", query="Where does the Skye ferry leave?", session="told", auto=True
        )["hits"]

    id = shared("memory.add", content="The ferry")["id"]
    shared("session.open", session="told")
    for number in range(51):
        inject(number)
    page.goto(f"{url}#/context?session=told")
    given = field(page, "Injected")
    expect(given).to_contain_text("The latest 50 are shown")
    press(given, "Show earlier")
    expect(given.locator(".injection")).to_have_count(51)
    given.locator(".injection > summary").last.click()
    inject(51)
    expect(given.locator(".injection")).to_have_count(52)
    expect(given.locator(".injection[open] .stored")).to_contain_text(["pier 50", "pier 0"])
