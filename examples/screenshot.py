"""Draws docs/viewer.png from what the demo's first agent says: `make screenshot`."""

import sys
from pathlib import Path

from benchmarks.common import default_daemon
from tests.support.viewer import chromium, serving

ROOT = Path(__file__).parents[1]
QUESTION = "why were the invoice totals wrong, and how do we round?"

with default_daemon() as daemon:
    (project := daemon.root / "billing").mkdir()
    daemon.run(sys.executable, ROOT / "examples/demo.py", "first", project, input="")
    daemon("session.flush")
    daemon.settle()
    with serving(daemon) as url, chromium(daemon.user_home) as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 704}, locale="en-US")
        page.goto(url)
        page.get_by_role("searchbox").fill(QUESTION)
        page.locator(".reasons summary").first.click()
        page.mouse.move(0, 0)
        page.screenshot(path=ROOT / "docs/viewer.png")
