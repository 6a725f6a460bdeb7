from playwright.sync_api import expect

from tests.support.samples import entry
from tests.support.viewer import field, folder, press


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
    press(field(page, "Pending flushes").get_by_role("row", name="Grease"), "Flush now")
    expect(field(page, "Pending flushes")).not_to_contain_text("Grease")
    assert shared("recall", query="millstone")["hits"]
    first.close()
    expect(lease).to_contain_text(["millrace", "next", "Nobody"])
    expect(field(page, "Agents")).not_to_contain_text("millstone")
    second.close()
