import pytest
from playwright.sync_api import expect

from tests.support.plans import model
from tests.support.samples import entry, record
from tests.support.viewer import field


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
