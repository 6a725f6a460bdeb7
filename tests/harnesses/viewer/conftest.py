"""The viewer in a real Chromium. A file's tests share a daemon, and keep apart by their words."""

import pytest
from playwright.sync_api import expect

from tests.support.viewer import chromium, serving

# It only ends a test that has already failed.
PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture(scope="module")
def url(shared):
    with serving(shared) as url:
        yield url


@pytest.fixture
def page(browser):
    """It must raise no error, break no policy, and ask nothing of another machine."""
    page, faults = browser.new_page(timezone_id="America/New_York", locale="en-US"), []
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield page
    page.close()
    assert faults == []
