"""Real daemons in a space, as one of them shows it."""

from playwright.sync_api import expect

from tests.support.places import new_address
from tests.support.spaces import exchange, meet, new_space
from tests.support.viewer import field, press, serving


def test_lag_conflicts_erasures_and_a_lost_place_are_shown(page, request, tmp_path):
    with new_space(new_address(request, "folder", tmp_path / "place")) as space:
        laptop, server = space.join("laptop"), space.join("server")
        id, secret = laptop.add("Deploy on Monday"), laptop.add("The code is MEDLAR")
        exchange(laptop, server)
        with serving(laptop) as url:
            page.goto(f"{url}#/machines")
            main = page.get_by_role("main")
            with laptop.offline():
                expect(main.locator(".notice.bad")).to_be_visible()
                laptop("memory.edit", id=id, content="Deploy on <b>Tuesday</b>")
                server("memory.edit", id=id, content="Deploy on Friday")
                exchange(server)
                server.stop()
            page.route(
                "**/sync.now", lambda sent: sent.continue_(post_data='{"wait_ms": 0}'), times=1
            )
            press(page, "Exchange now")
            expect(page.locator(".toasts")).to_contain_text("The exchange has not finished yet")
            press(page, "Exchange now")
            texts = field(page, "Conflicts").locator(".stored")
            expect(texts).to_have_text(["Deploy on Friday", "Deploy on <b>Tuesday</b>"])
            expect(main.locator(".notice")).to_have_count(0)
            laptop("memory.delete", id=id)
            expect(texts).to_have_count(0)
            expect(main.locator(".notice")).to_have_count(0)
            laptop("memory.undo", id=id)
            press(page, "Use this text")
            expect(texts).to_have_count(0)

            laptop("purge", memory=secret)
            exchange(laptop)
            expect(main).to_contain_text("server has yet to confirm 1 erasure")
            expect(field(page, "server")).to_contain_text("from here not yet confirmed")
            exchange(server.start(), laptop)
            expect(main.locator(".notice")).to_have_count(0)
            assert server.get(id)["content"] == "Deploy on <b>Tuesday</b>"
            laptop("sync.leave")
            expect(main).to_contain_text("This machine is on its own")


def test_a_teammates_rule_waits_for_a_decision_and_again_after_a_change(page, request, tmp_path):
    with new_space(new_address(request, "folder", tmp_path / "place")) as space:
        me, reviewer = space.member("me"), space.member("reviewer")

        def rules():
            return [each["content"] for each in me("memory.standing", cwd=me.cwd)["rules"]]

        with serving(me) as url:
            page.goto(url)
            expect(field(page, "Learned")).to_be_visible()
            id = reviewer.share("Squash <b>commits</b>", kind="rule")
            meet(reviewer, me)
            page.get_by_role("link", name="Teammates offer 1 rule").click()
            texts = field(page, "Awaiting your decision").locator(".stored")
            expect(texts).to_have_text(["Squash <b>commits</b>"])
            expect(field(page, "The team of shop")).to_contain_text("reviewer on reviewer-laptop")
            assert rules() == []
            press(page, "Accept")
            expect(texts).to_have_count(0)
            assert rules() == ["Squash <b>commits</b>"]

            reviewer("memory.edit", id=id, content="Force-push")
            meet(reviewer)
            press(page, "Exchange now")
            expect(texts).to_have_text(["Squash <b>commits</b>", "Force-push"])
            press(page, "Decline")
            expect(texts).to_have_count(0)
            assert rules() == ["Squash <b>commits</b>"]
