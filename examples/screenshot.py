"""Draws the pictures in docs/viewer.md from a month of invented work: `make screenshot`."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.common import default_daemon
from tests.support.repositories import Shop
from tests.support.samples import tool_use
from tests.support.viewer import chromium, serving

DOCS = Path(__file__).parents[1] / "docs"
DAYS = 28
CAUSE = """Totals drifted because `totals.py` summed the lines as **floats** and rounded each one.

| Order | Before | Now |
|---|---|---|
| 3 lines of 0.125 | 0.36 | 0.38 |
| 1,200 lines | 8,412.07 | 8,412.00 |

```python
assert total([line("0.125")] * 3) == Decimal("0.38")
```
"""
BEFORE = "def total(lines):\n    return sum(round(float(line.price), 2) for line in lines)\n"
AFTER = "def total(lines):\n    return sum(line.price for line in lines).quantize(CENT)\n"


def start(project, days_ago, hour):
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    project.now = midnight - timedelta(days=days_ago, hours=-hour)
    return project


def earlier_weeks(projects):
    chance = random.Random(4)
    for day in range(DAYS, 1, -1):
        for number in range(chance.randint(3, 9) * (day % 7 not in (3, 4))):
            project = start(chance.choice(projects), day, 8 + number)
            project.ask("Replace the deprecated date parser in the report module")
            project.append("reports.py", "pass\n").answer("Done.")
            project.end(f"{day}.{number}", harness="pi")


def yesterday(billing, storefront):
    start(storefront, 1, 9).ask("Never edit the generated API client by hand.")
    storefront.answer("Understood.").end("client", harness="pi")
    start(storefront, 1, 10).ask("The cart forgets its coupon after a page reload")
    storefront.append("src/cart/store.ts", "// Saved.\n").append("src/cart/store.test.ts", "\n")
    storefront.commit("Save the coupon with the cart")
    storefront.answer("The coupon was lost because only line items were saved to `localStorage`.")
    storefront.end("coupon", harness="codex")

    start(billing, 1, 13).ask("Invoice totals are a cent off for large orders")
    billing.run("pytest", "ModuleNotFoundError: No module named 'billing'", failed=True)
    billing.run("uv run pytest", "41 passed")
    billing.put("billing/totals.py", AFTER)
    edit = {"old_string": BEFORE, "new_string": AFTER}
    path = str(billing.root / "billing/totals.py")
    billing.say(*tool_use("Edit", {"file_path": path, **edit}, "Updated."))
    billing.commit("Sum invoice totals as decimals").answer(CAUSE)
    billing.end("rounding", harness="claude-code")

    start(billing, 1, 16).ask("Move the invoice mailer onto the job queue")
    billing.append("billing/mailer.py", "queued = True\n")
    billing.run("uv run pytest -q", "FAILED test_mailer.py::test_retry", failed=True)
    billing.answer("Mails are now sent by a worker, but retries still fail.").end(
        "mailer", harness="codex"
    )


with default_daemon(embeddings=False) as daemon:
    billing, storefront = (Shop(daemon, daemon.root / name) for name in ("billing", "storefront"))
    earlier_weeks([billing, billing, storefront])
    yesterday(billing, storefront)
    daemon("memory.add", content="Amounts are decimals, rounded half to even.", kind="rule")
    daemon.settle()
    with serving(daemon) as url, chromium(daemon.user_home) as browser:
        size = {"width": 1240, "height": 790}
        page = browser.new_page(viewport=size, locale="en-US", timezone_id="UTC")
        page.goto(url)
        page.get_by_label("Still open").wait_for()
        page.screenshot(path=DOCS / "viewer.png")
        page.emulate_media(color_scheme="dark")
        page.get_by_role("link", name="a cent off").click()
        page.locator(".markup table").wait_for()
        page.mouse.move(0, 0)
        page.screenshot(path=DOCS / "viewer-session.png")
