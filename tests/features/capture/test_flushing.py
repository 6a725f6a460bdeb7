import pytest

from tests.support.daemon import eventually
from tests.support.samples import entry, texts


def begin(wire, session, **opening):
    wire("session.open", session=session, **opening)
    wire("session.append", session=session, entries=[entry(f"walnut {session}")])
    return wire


def recalled(daemon, **params):
    return sorted(texts(daemon("recall", query="walnut", **params)))


def test_pending_entries_are_evidence_and_their_own_sessions_but_not_recalled_by_others(daemon):
    begin(daemon, "a")
    assert (
        texts(daemon("session.search", query="walnut"))
        == recalled(daemon, session="a")
        == ["walnut a"]
    )
    assert recalled(daemon) == recalled(daemon, session="b") == []
    assert daemon("session.flush", session="a")["entries"] == 1
    assert recalled(daemon, session="b") == ["walnut a"]
    assert daemon("session.flush")["entries"] == 0


def test_by_default_every_event_but_tree_flushes(daemon):
    for event in ("switch", "fork", "reload", "compact", "tree", "quit"):
        begin(daemon, event)("session.event", session=event, event=event)
        assert (f"walnut {event}" in recalled(daemon)) == (event != "tree")
    held = {each["id"] for each in daemon("session.list")["sessions"] if not each["held"]}
    assert held == {"quit"}


def test_the_triggers_are_settings(daemon):
    daemon.configure('[flush]\nsession_on = ["tree"]\npending_on = []')
    for event in ("tree", "quit"):
        begin(daemon, event)("session.event", session=event, event=event)
    begin(daemon.connect(), "lost").close()
    eventually(lambda: daemon.settle()["connections"] == 1)
    assert recalled(daemon.restart()) == ["walnut tree"]
    assert daemon.json("flush")["sessions"] == 2


def test_quit_flushes_the_sessions_that_nobody_holds(daemon):
    daemon("session.append", session="orphan", entries=[entry("walnut orphan")])
    begin(daemon.connect(), "live")
    begin(daemon, "leaving")("session.event", session="leaving", event="quit")
    assert recalled(daemon) == ["walnut leaving", "walnut orphan"]


def test_a_session_is_flushed_when_its_last_holder_is_lost(daemon):
    agent, tool = begin(begin(daemon.connect(), "a"), "b"), daemon.connect()
    tool("session.open", session="b")
    agent.close()
    assert eventually(lambda: recalled(daemon)) == ["walnut a"]
    tool.close()
    eventually(lambda: recalled(daemon) == ["walnut a", "walnut b"])


def test_a_hold_with_a_lifetime_outlives_its_connection_until_it_expires(daemon):
    begin(daemon.connect(), "a", ttl_ms=600_000).close()
    eventually(lambda: daemon.settle()["connections"] == 1)
    assert recalled(daemon.restart()) == []
    daemon("session.open", session="a", ttl_ms=1)
    eventually(lambda: recalled(daemon))


def test_idleness_flushes_again_and_again(daemon):
    daemon.configure("[flush]\nidle_seconds = 0.05")
    begin(daemon, "a")
    eventually(lambda: recalled(daemon))
    daemon("session.append", session="a", entries=[entry("walnut again, later")])
    eventually(lambda: len(recalled(daemon)) == 2)


@pytest.mark.parametrize("flushed_before_the_crash", [False, True])
def test_a_flush_that_a_crash_interrupts_runs_again_with_the_same_result(
    daemon, flushed_before_the_crash
):
    begin(daemon, "a")("session.flush")
    expected = daemon("recall", query="walnut")
    daemon.kill()
    if not flushed_before_the_crash:
        daemon.segments[0].write_bytes(daemon.segments[0].read_bytes()[:-40])
    assert daemon.start()("recall", query="walnut") == expected
    events = [
        event["type"] for commit in daemon("log.read")["commits"] for event in commit["events"]
    ]
    assert events.count("session.flushed") == 1
