"""Delivery through outages, refusals, restarts and rebuilds."""

import json
import time
from datetime import UTC, datetime, timedelta

from recalld.core.host import outbound
from recalld.features.bank import sharing
from recalld.features.bank.delivery import OPERATIONS_MAX
from tests.support import banks, loopback
from tests.support.banks import delivered
from tests.support.daemon import eventually


def outbox(daemon):
    return daemon("status")["bank"]


def retains(bank):
    sent = (each for each in bank.requests if each.path.endswith("/memories"))
    return [json.loads(each.body) for each in sent]


def test_work_counts_as_delivered_only_when_the_server_has_finished(bank, shared, project):
    bank.holding = True
    before = shared("status")["seq"]
    id = project.add("The queue is called intake")
    added = shared("status")["seq"]
    eventually(lambda: len(bank.requests) > 3)
    shared("memory.edit", id=id, content="The queue is called inbox")
    waiting = shared("bank.sync", wait_ms=50)
    assert (waiting["backlog"], waiting["processing"], waiting["documents"]) == (1, 1, 0)
    assert before <= waiting["position"] < added
    assert len(retains(bank)) == 1, "an edit could overtake the operation before it"
    assert shared.settle()["bank"]["backlog"] == 1

    bank.holding = False
    done = delivered(shared)
    assert done["documents"] == 1 and done["position"] > added
    assert bank.texts() == ["The queue is called inbox"]
    assert bank.operations == {}


def test_the_outbox_survives_an_outage_a_crash_and_a_rebuild(stopped, stand_in):
    banks.connect(stopped, stand_in, "team")
    stopped.start()
    kept = stopped("memory.add", content="delivered before")["id"]
    delivered(stopped)
    stand_in.holding = True
    stopped("memory.add", content="accepted but unfinished")
    eventually(lambda: stand_in.operations)
    stand_in.interfere = lambda _: (502, b"Bad Gateway")
    stopped("memory.add", content="saved in the outage")
    stopped("memory.delete", id=kept)
    eventually(lambda: outbox(stopped)["problem"] == "HTTP 502")
    assert (outbox(stopped)["backlog"], outbox(stopped)["failures"]) == (3, [])

    stopped.kill()
    stand_in.interfere, stand_in.holding = None, False
    (stopped.home / "derived/index.db").unlink()
    stopped.start()
    assert delivered(stopped)["documents"] == 2
    sent = [each["items"][0]["content"] for each in retains(stand_in)]
    assert sent.count("accepted but unfinished") == sent.count("delivered before") == 1
    held = {each["content"] for each in stand_in.banks["team"].values()}
    assert held == {"accepted but unfinished", "saved in the outage"}
    assert stopped.files_holding(stand_in.key) == [stopped.home / "config.toml"]
    assert stand_in.key not in stopped.stderr + json.dumps(stopped("config.get"))


def test_a_lost_acknowledgement_starts_no_second_operation(bank, shared, project):
    def lose(request):
        if request.command != "POST":
            return None
        bank.interfere = None
        bank.answer(request)
        return 504, b""

    bank.interfere = lose
    project.add("said once")
    delivered(shared)
    assert (len(retains(bank)), bank.texts()) == (1, ["said once"])


def test_a_busy_server_is_left_alone_for_as_long_as_it_asks(bank, shared, project):
    bank.interfere = lambda _: (429, b"{}", ("Retry-After", "3600"))
    project.add("it can wait")
    told = eventually(lambda: (now := outbox(shared))["problem"] and now)
    assert datetime.fromisoformat(told["retry_at"]) > datetime.now(UTC) + timedelta(minutes=50)
    assert shared("bank.sync")["problem"] == "HTTP 429"
    recalled = shared("recall", query="it can wait", cwd=project.cwd)
    assert (recalled["bank"], len(recalled["hits"])) == ("resting", 1)
    assert (len(bank.requests), told["failures"]) == (1, [])


def test_an_item_that_always_meets_a_503_is_blamed_once_another_gets_through(bank, shared, project):
    banks.connect(shared, bank, "team", retry_seconds=3600)
    bank.interfere = lambda request: (503, b"{}") if b"refused" in request.body else None
    project.add("this is refused")
    eventually(lambda: outbox(shared)["problem"])
    project.add("this is fine")
    shared("bank.sync", wait_ms=0)
    eventually(lambda: bank.texts() == ["this is fine"] and outbox(shared)["failures"])
    eventually(lambda: not outbox(shared)["problem"])


def test_poisoned_items_are_given_up_and_block_nothing(bank, shared, project):
    def refuse(request):
        return (500, b'{"detail": "quoting: refused"}') if b"refused" in request.body else None

    banks.connect(shared, bank, "team", retry_seconds=0.001)
    stale = project.add("true for now")
    delivered(shared)
    bank.poison, bank.interfere = "poison", refuse
    shared("memory.edit", id=stale, content="poison in an edit")
    refused = project.add("refused outright")
    project.add("wholesome")
    left = shared("bank.sync")
    assert (left["backlog"], left["failed"], left["problem"]) == (2, 2, None)
    assert {(e["item"], e["cause"], e["attempts"], e["retry_at"]) for e in left["failures"]} == {
        (f"memory:{stale}", "the operation ended as failed", sharing.ATTEMPTS_MAX, None),
        (f"memory:{refused}", "HTTP 500", sharing.ATTEMPTS_MAX, None),
    }
    assert bank.texts() == ["wholesome"]
    doctor = shared.json("doctor", check=False)["checks"]
    assert [each["state"] for each in doctor if each["check"] == "bank"] == ["fail"]

    bank.poison = bank.interfere = None
    delivered(shared)
    assert bank.texts() == ["poison in an edit", "refused outright", "wholesome"]


def test_items_that_pass_for_an_outage_or_never_finish_block_nothing(bank, shared, project):
    banks.connect(shared, bank, "team", retry_seconds=0.001)
    bank.interfere = lambda request: (503, b"") if b"cursed" in request.body else None
    cursed = [project.add(f"cursed {number}") for number in range(2)]
    project.add("wholesome")
    eventually(lambda: bank.texts() == ["wholesome"])
    for id in cursed:
        shared("memory.delete", id=id)
    eventually(lambda: not outbox(shared)["backlog"])

    bank.holding = True
    for number in range(OPERATIONS_MAX + 1):
        project.add(f"slow {number}")
    eventually(lambda: outbox(shared)["processing"] == OPERATIONS_MAX + 1)


def test_history_goes_only_when_it_is_asked_for(daemon, stand_in, tmp_path):
    def held():
        delivered(daemon)
        return sorted(each["content"] for each in stand_in.banks.get("team", {}).values())

    assert daemon("status")["bank"] is None
    assert daemon.refusal("bank.send").kind == "not_found"
    daemon("memory.add", content="old and global")
    daemon("memory.add", content="old", cwd=str(tmp_path), scope="project")
    assert not [each for each in daemon("log.read")["commits"] if "bank." in json.dumps(each)]
    banks.connect(daemon, stand_in, "team")
    doomed = daemon("memory.add", content="new")["id"]
    assert held() == ["new"]

    banks.connect(daemon, stand_in, "team", enabled=False)
    daemon("memory.add", content="while it was off")
    daemon("memory.delete", id=doomed)
    assert daemon("recall", query="off")["bank"] is None
    banks.connect(daemon, stand_in, "team")
    assert held() == []

    unconfirmed = daemon.recall("bank", "send", check=False, input="")
    assert (unconfirmed.returncode, held()) == (1, [])
    assert "3 facts and 0 sessions" in unconfirmed.stdout
    assert daemon.json("bank", "send", "--cwd", tmp_path, "--yes") == {"memories": 1, "sessions": 0}
    assert "1 document" in daemon.recall("bank", "sync").stdout
    assert held() == ["old"]
    assert daemon("bank.send")["memories"] == 2
    assert held() == ["old", "old and global", "while it was off"]
    assert daemon("bank.send", preview=True)["memories"] == 0
    stand_in.banks.clear()
    daemon("bank.send", again=True)
    assert len(held()) == 3


def test_wrong_settings_hold_everything_back_and_lose_nothing(bank, shared, project):
    good = (shared.home / "config.toml").read_text()
    shared.configure(f'{good}project = ["blog"]')
    project.add("waits for the settings")
    assert "[bank] are wrong" in shared("bank.sync")["problem"]
    assert shared("recall", query="settings")["bank"] is None
    assert bank.requests == []
    shared.configure(good)
    delivered(shared)
    assert bank.texts() == ["waits for the settings"]

    banks.connect(shared, bank, "team", api_key="wrong")
    assert shared("bank.status", probe=True)["problem"] == "HTTP 401"


def test_only_a_remote_bank_is_reached_through_a_proxy(stopped, stand_in):
    with loopback.serving(lambda _: (502, b"")) as proxy:
        stopped.environment["HTTP_PROXY"] = proxy.url
        banks.connect(stopped, stand_in, more='[privacy]\nlocal_providers = ["bank"]')
        stopped.start()("memory.add", content="for our eyes", classification="local-only")
        assert (delivered(stopped)["documents"], proxy.requests) == (1, [])
        banks.connect(stopped, stand_in)
        assert stopped("bank.status", probe=True)["problem"] == "HTTP 502"


def test_waits_grow_and_are_bounded():
    assert [sharing.backoff(5, count) for count in (1, 2, 3, 6, 10**6)] == [5, 15, 45, 600, 600]
    now = datetime(2026, 3, 4, 12, tzinfo=UTC)
    expected = {
        "120": 120,
        "Wed, 04 Mar 2026 12:01:30 GMT": 90,
        "Wed, 04 Mar 2026 11:00:00 GMT": 0,
        "1.5": 1.5,
        time.asctime((now + timedelta(seconds=9)).timetuple()): 9,
        "9" * 400: outbound.RETRY_AFTER_SECONDS_MAX,
        **dict.fromkeys(("", "soon", "-5", "nan"), 0),
    }
    assert {header: outbound.retry_after(header, now) for header in expected} == expected
