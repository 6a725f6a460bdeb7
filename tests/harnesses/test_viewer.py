"""The viewer in a real Chromium. The tests share a daemon, and keep apart by their words."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.daemon import Daemon
from tests.support.plans import model
from tests.support.samples import entry, record, tool_use
from tests.support.viewer import chromium, serving

# It only ends a test that has already failed.
PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)

HOSTILE = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as browser:
        yield browser.new_context(timezone_id="America/New_York", locale="en-US")


@pytest.fixture(scope="module")
def url(shared):
    with serving(shared) as url:
        yield url


@pytest.fixture
def page(browser):
    """It must raise no error, break no policy, and ask nothing of another machine."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield page
    page.close()
    assert faults == []


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def field(scope, name):
    return scope.get_by_label(name, exact=True)


def folder(shared, name):
    (shared.root / name).mkdir()
    return str(shared.root / name)


def test_search_narrows_by_project_harness_kind_and_local_day(page, url, shared):
    # In New York the first of these is still on 1 March.
    late = entry("walrus tusks are late", at="2026-03-02T03:00:00Z")
    record(shared, "zoo", late, harness="pi", cwd=folder(shared, "zoo"))
    next_day = entry("the walrus enclosure leaks", at="2026-03-02T06:00:00Z")
    record(shared, "park", next_day, harness="codex", cwd=folder(shared, "park"))
    shared("memory.add", content="Feed each walrus at noon")
    page.goto(url)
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
    expect(page.locator(".observation .hit")).to_contain_text(["second time", "first time"])
    page.get_by_role("link", name="first time").click()
    expect(page.locator(".turn[aria-current]")).to_contain_text("first time")


def test_purge_asks_first_and_takes_the_text_off_the_disk_and_the_page(page, url, shared):
    id = shared("memory.add", content="The code word is quokka")["id"]
    (shared.home / "set-aside/before-restore").mkdir(parents=True)
    page.goto(f"{url}#/memories?id={id}")
    press(page, "Purge…")
    expect(page.get_by_role("dialog")).to_contain_text("before-restore, which was set aside")
    expect(page.get_by_role("dialog")).to_contain_text("1 memory")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert shared.files_holding("quokka")
    press(page, "Purge…")
    press(page, "Purge for good")
    expect(field(page, "Purged")).to_contain_text("Erased 1 memory")
    expect(page.get_by_text("quokka")).to_have_count(0)
    assert shared.files_holding("quokka") == []

    press(page, "Close")
    record(shared, "regretted", "a word about the numbat")
    page.goto(f"{url}#/session?id=regretted")
    expect(page.locator(".turn")).to_contain_text("numbat")
    shared("purge", session="regretted")
    expect(page.get_by_text("numbat")).to_have_count(0)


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


def test_live_follows_agents_leases_and_flushes(page, url, shared):
    page.goto(f"{url}#/live")
    expect(field(page, "Health")).to_contain_text(str(shared.home))
    first, second = shared.connect(), shared.connect()
    first("session.open", session="busy", harness="pi", cwd=folder(shared, "mill"))
    first("session.append", session="busy", entries=[entry("Grease the millstone")])
    first("lease.acquire", name="millrace", ttl_ms=600_000, holder="first agent")
    second.send("lease.acquire", name="millrace", ttl_ms=600_000, wait_ms=600_000, holder="next")
    expect(field(page, "Agents")).to_contain_text("Grease the millstone")
    lease = page.get_by_role("row", name="millrace").get_by_role("cell")
    expect(lease).to_contain_text(["millrace", "first agent", "next"])
    expect(field(page, "Activity")).to_contain_text("Lease granted")
    press(field(page, "Pending flushes").get_by_role("row", name="busy"), "Flush now")
    expect(field(page, "Pending flushes")).not_to_contain_text("busy")
    assert shared("recall", query="millstone")["hits"]
    first.close()
    expect(lease).to_contain_text(["millrace", "next", "Nobody"])
    expect(field(page, "Agents")).not_to_contain_text("millstone")
    second.close()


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
