import re
import signal

import pytest
from playwright.sync_api import expect

from tests.support.daemon import Daemon
from tests.support.samples import entry, record, tool_use
from tests.support.viewer import field, folder, press, serving

HOSTILE = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"


def test_hostile_html_is_text_in_every_view(page, url, shared):
    cwd = folder(shared, "<img src=x>")
    id = shared("memory.add", content=f"marmot {HOSTILE}", tags=["<img>"], source=HOSTILE)["id"]
    agent, said = shared.connect(), entry(HOSTILE, author=HOSTILE)
    agent("session.open", session="hostile", harness="<img>", cwd=cwd)
    calls = tool_use(HOSTILE, {HOSTILE: HOSTILE}, HOSTILE)
    agent("session.append", session="hostile", entries=[said, *calls])
    agent("lease.acquire", name=HOSTILE, holder=HOSTILE, ttl_ms=600_000)
    assert agent("recall", query="tell me about the marmot", session="hostile", auto=True)["hits"]
    for view, holder in (
        ("search?q=marmot+<img+(", ".hit"),
        (f"memories?id={id}", ".detail"),
        (f"session?id=hostile&entry={calls[1]['id']}", ".inside"),
        ("live", "table"),
        ("context?session=hostile", ".hit"),
    ):
        page.goto(f"{url}#/{view}")
        expect(page.locator(holder).filter(has_text=HOSTILE).first).to_be_visible()
        assert page.locator("main img, main script").count() == 0
        assert page.title().endswith("recalld")
    agent.close()


def test_the_page_is_refused_without_its_token(page, url):
    assert page.goto(re.sub(r"[^/]+/$", "", url)).status == 403
    expect(page.locator("body")).to_contain_text("recall ui")


def test_the_theme_follows_the_system_until_it_is_switched(page, url):
    body, light, dark = page.locator("body"), "rgb(247, 248, 249)", "rgb(16, 19, 22)"
    page.goto(url)
    expect(body).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(body).to_have_css("background-color", dark)
    press(page, "Theme")
    page.reload()
    expect(body).to_have_css("background-color", light)


def test_an_empty_store_gives_advice_and_a_lost_daemon_or_viewer_is_reported(page):
    banner = page.locator(".banner")
    with Daemon() as daemon:
        with serving(daemon.start()) as url:
            for view, advice in (
                ("search", "recall import"),
                ("live", "No agent is connected"),
                ("context", "No sessions yet"),
                ("memories", "No memories yet"),
            ):
                page.goto(f"{url}#/{view}")
                expect(page.get_by_role("main")).to_contain_text(advice)
            daemon.kill()
            expect(banner).to_contain_text("The daemon is not running")
            daemon.start()
            expect(banner).to_be_empty()
            daemon("memory.add", content="Back again")
            expect(page.locator(".list")).to_contain_text("Back again")
        expect(banner).to_contain_text("The viewer has stopped")


def test_place_and_typed_text_outlast_back_a_reload_and_a_restart(page):
    with Daemon() as daemon, serving(daemon.start()) as url:
        record(daemon, "many", *(entry(f"ibis number {n} " + "wades " * n) for n in range(60)))
        page.goto(f"{url}#/search?q=ibis")
        press(page, "Show more")
        link = page.locator(".hit > a").nth(39)
        link.scroll_into_view_if_needed()
        top = link.bounding_box()["y"]

        def is_back():
            expect(link).to_be_in_viewport()
            expect(link).to_be_focused()
            assert link.bounding_box()["y"] == pytest.approx(top, abs=1)

        link.click()
        expect(page.locator(".turn[aria-current]")).to_be_visible()
        page.go_back()
        is_back()
        page.reload()
        is_back()
        daemon.kill()
        page.reload()
        expect(page.locator(".banner")).to_contain_text("not running")
        daemon.start()
        is_back()

        page.get_by_role("link", name="Memories", exact=True).click()
        for leave in (lambda: page.keyboard.press("Escape"), page.reload):
            press(page, "New memory")
            field(page, "Text").press_sequentially("ab")
            leave()
        press(page, "New memory")
        assert field(page, "Text").input_value() == "abab"
        press(page, "Discard it")
        expect(field(page, "Text")).to_have_value("")


def test_a_draft_outlasts_the_viewer(page, stopped):
    stopped.start()
    for expected in ("a", "aa"):
        with serving(stopped) as url:
            page.goto(f"{url}#/memories")
            press(page, "New memory")
            page.keyboard.type("a")
            expect(field(page, "Text")).to_have_value(expected)


def test_a_frozen_daemon_is_reported_and_times_age(page, url, shared):
    shared("memory.add", content="The stork has landed")
    page.clock.install()
    page.goto(f"{url}#/memories?q=stork")
    expect(page.locator(".list time")).to_have_text("just now")
    page.clock.fast_forward("05:30")
    expect(page.locator(".list time")).to_have_text("5 min ago")
    shared.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator(".health")).to_contain_text("Not answering")
    finally:
        shared.process.send_signal(signal.SIGCONT)
    expect(page.locator(".banner")).to_be_empty()


def test_refusals_are_in_the_users_words(page, url):
    for address, said in (
        ("memories?id=m_gone", "This memory is not stored here"),
        ("session?id=gone", "This session is not stored here"),
        ("observations?id=o_gone", "This observation is not stored here"),
    ):
        page.goto(f"{url}#/{address}")
        expect(page.get_by_role("alert")).to_contain_text(said)
    page.goto(f"{url}#/memories")
    press(page, "New memory")
    field(page, "Text").fill("A tagged crane")
    for tags, said in (
        ("ok, " + "x" * 81, "A tag can have at most 80 characters."),
        (",".join(map(str, range(31))), "There can be at most 30 tags."),
    ):
        field(page, "Tags").fill(tags)
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text(said)
