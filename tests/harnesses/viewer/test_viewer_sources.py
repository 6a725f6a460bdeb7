"""The viewer on what real agents were given, on another store's facts, and on a model's."""

import json

from playwright.sync_api import expect

from tests.support import banks, chat, hindsight_stand_in
from tests.support.daemon import eventually
from tests.support.samples import record
from tests.support.viewer import field, folder, serving

PORT = "The staging database listens on port 6543."
QUESTION = "Which port does the staging database listen on?"


def test_what_a_real_agent_got_and_did_is_what_the_page_shows(page, wired, harness):
    daemon = wired.daemon
    daemon.recall("memory", "add", PORT, "--scope", "project", cwd=wired.project)
    write = harness.write(wired.project / "ports.py", "STAGING = 6543\n")
    run = harness.run(QUESTION, write, "The port of **staging** is now written down in `ports.py`.")
    assert PORT in run.requests[0]
    eventually(lambda: wired.ask("timeline")["episodes"])
    with serving(daemon) as url:
        page.goto(f"{url}#/home?project={wired.project}")
        page.locator(".episode").get_by_role("link", name=QUESTION).click()
        expect(page.locator(".diff .added")).to_have_text(["STAGING = 6543"])
        expect(page.locator(".markup strong")).to_have_text(["staging"])
        page.get_by_role("main").get_by_role("link", name="Context").click()
        expect(field(page, "Injected").locator(".hit .stored")).to_contain_text([PORT])
        page.keyboard.press("7")
        figures = page.get_by_role("row", name="Recall for prompts").locator(".figure")
        expect(figures.first).not_to_have_text("0")


def test_a_running_pi_adds_a_column_for_each_call_of_its_model(page, pi_user):
    pi = pi_user.open(RECALLD_PI_PLANNER="managed")
    pi.prompt("Begin with the ledger.", "Begun.")
    with serving(pi_user.daemon) as url:
        page.goto(f"{url}#/context?session={pi.id}")
        expect(page.locator(".column")).to_have_count(1)
        pi.prompt("List the files.", pi_user.rig.pi.shell("ls"), "There are none.")
        expect(page.locator(".column")).to_have_count(len(pi.run.requests))
        tokens = pi_user.daemon("manifest.get", session=pi.id)["tokens"]
        expect(field(page, "This plan")).to_contain_text(f"{tokens:,} of at most")
        page.get_by_role("link", name="Live").click()
        expect(field(page, "Agents")).to_contain_text("List the files.")


def test_a_hit_from_the_bank_is_marked_and_a_search_never_asks_the_bank(page, pi_user, shared):
    origin = "https://example.invalid/shop.git"
    with hindsight_stand_in.running() as bank, serving(pi_user.daemon) as url:
        for daemon in (shared, pi_user.daemon):
            banks.connect(daemon, bank, "team")
        theirs = banks.clone(shared.root / "shop", origin)
        shared("memory.add", content=PORT, scope="project", cwd=theirs)
        banks.delivered(shared)
        banks.clone(pi_user.project, origin)
        pi = pi_user.open()
        assert PORT in pi.prompt(QUESTION)[0]

        page.goto(f"{url}#/context?session={pi.id}")
        hit = field(page, "Injected").locator(".hit", has_text="kept only in the bank")
        expect(hit).to_have_count(1)
        expect(hit.locator("[href]")).to_have_count(0)
        page.goto(f"{url}#/search?q=zeppelin&project={pi_user.project}")
        expect(page.get_by_text("Nothing found")).to_be_visible()
        assert not any(b"zeppelin" in request.body for request in bank.requests)
        for daemon in (shared, pi_user.daemon):
            daemon.configure("")


def test_a_distilled_fact_is_found_and_leads_to_what_was_said(page, url, shared):
    fact = {"text": "Tariffs moved to Postgres.", "type": "world", "sources": [1]}
    with chat.endpoint() as model:
        model.script, model.otherwise = [json.dumps([fact])], "[]"
        chat.switch_on(shared, model, "")
        said = "Yesterday we moved all tariffs over to Postgres"
        record(shared, "tariffs", said, cwd=folder(shared, "tariffs"))
        shared.settle()
        shared.configure("")
    page.goto(f"{url}#/search?q=tariffs&kind=world")
    page.get_by_role("link", name=fact["text"]).click()
    page.get_by_role("link", name=said).click()
    expect(page.locator(".turn[aria-current]")).to_contain_text(said)
