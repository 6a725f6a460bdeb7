import json

import apsw
import pytest

from tests.support.samples import entry, record, tool_use

TOPICS = """
    anchor barrel candle dagger engine falcon garden hammer island jacket kettle ladder magnet
    needle orchid pepper quiver rocket saddle tunnel umpire violin walnut yogurt
""".split()


def cite(hit):
    return {name: hit[name] for name in ("id", "session", "entry") if name in hit}


def hits(daemon, query):
    return daemon("recall", query=query)["hits"]


def judgements(daemon):
    commits = daemon("log.read", limit=1000)["commits"]
    events = (event for commit in commits for event in commit["events"])
    return [event for event in events if event["type"] == "ranking.judged"]


def teach(daemon):
    """This user wants what a tool printed, which the shipped weights put last."""
    for topic in (*TOPICS, "zeppelin"):
        record(daemon, f"{topic}-talk", f"we talked over the {topic} gauge")
        record(daemon, f"{topic}-tool", "go", *tool_use("run", {}, f"{topic} gauge reads 7"))
    for topic in TOPICS:
        found = hits(daemon, topic)
        (printed,) = (hit for hit in found if hit["role"] == "tool")
        assert printed != found[0]
        daemon("ranking.feedback", verdict="useful", hit=cite(printed), query=topic)
        daemon("ranking.feedback", verdict="irrelevant", hit=cite(found[0]), query=topic)


def test_feedback_logs_features_and_no_text(project):
    daemon = project.daemon
    wanted = project.add("the ferry leaves at nine")
    project.add("the ferry is blue")
    asked = {"hit": {"id": wanted}, "query": "ferry xylophone", "cwd": project.cwd}

    before = daemon("ranking.status")["labels"]
    assert daemon("ranking.feedback", verdict="useful", **asked)["useful"] == before["useful"] + 1
    event = judgements(daemon)[-1]
    assert event["hit"]["item"] == wanted and event["hit"]["features"]["memory"] == 1
    assert len(event["rivals"]) == 1
    assert "ferry" not in json.dumps(event) and not daemon.files_holding("xylophone")

    changed = daemon("ranking.feedback", verdict="irrelevant", **asked)
    assert (changed["useful"], changed["irrelevant"]) == (
        before["useful"],
        before["irrelevant"] + 1,
    )
    assert daemon("ranking.feedback", verdict="none", **asked) == before


def test_feedback_on_an_injection_uses_what_was_seen_then(project):
    daemon = project.daemon
    wanted = project.add("staging deploys need the harbour token")
    project.add("lunch is at noon near the harbour, by the old market")
    session = project.open("s")
    (hit,) = project.hits("do staging deploys need a harbour token?", session=session, auto=True)
    daemon("memory.edit", id=wanted, content="something else entirely")
    daemon.recall("feedback", "useful", hit["id"], "--session", session)
    event = judgements(daemon)[-1]
    assert event["session"] == session and event["hit"]["features"]["words"] > 0.5
    assert [rival["item"] for rival in event["rivals"]] == [None]


def test_feedback_reaches_a_hit_that_only_a_filter_finds(project):
    daemon = project.daemon
    old = project.add("the ferry leaves at nine", at="2026-01-01T00:00:00Z")
    daemon("memory.expire", id=old)
    asked = {"verdict": "useful", "hit": {"id": old}, "query": "ferry"}
    assert daemon.refusal("ranking.feedback", **asked).kind == "not_found"
    assert daemon.json("feedback", "useful", old, "-q", "ferry", "--as-of", "2026-01-02")["useful"]


@pytest.mark.parametrize(
    ("params", "kind"),
    [
        ({"hit": {"id": "nothing"}, "query": "ferry"}, "not_found"),
        ({"hit": {"id": "nothing"}, "session": "nowhere"}, "not_found"),
        ({"hit": {"session": "nowhere", "entry": "e"}, "query": "ferry"}, "not_found"),
        ({"hit": {"id": "a"}}, "invalid_params"),
        ({"hit": {"entry": "e"}, "query": "ferry"}, "invalid_params"),
        ({"hit": {"id": "a", "session": "s", "entry": "e"}, "query": "ferry"}, "invalid_params"),
    ],
)
def test_feedback_must_name_a_hit_that_was_shown(shared, params, kind):
    assert shared.refusal("ranking.feedback", verdict="useful", **params).kind == kind


def test_a_model_cannot_probe_what_it_may_not_be_sent(project):
    hidden = project.add("the vault code is 4711", classification="local-only")
    asked = {"verdict": "useful", "hit": {"id": hidden}, "query": "4711", "cwd": project.cwd}
    assert (
        project.daemon.refusal("ranking.feedback", provider="openai", **asked).kind == "not_found"
    )
    assert project.daemon("ranking.feedback", provider="user", **asked)["useful"]


def test_nothing_is_trained_or_promoted_from_too_little(shared):
    assert "needs 20 verdicts" in shared.refusal("ranking.train").message
    assert shared.refusal("ranking.promote").kind == "not_found"


def test_from_feedback_to_another_order_and_back(daemon):
    teach(daemon)
    shipped = hits(daemon, "zeppelin")
    daemon.configure('[ranking]\nmode = "active"')
    assert "passed" in daemon.recall("ranking", "train").stdout
    assert hits(daemon, "zeppelin") == shipped
    assert daemon("ranking.status")["reason"] == "No model is promoted."

    daemon.configure('[ranking]\nmode = "shadow"')
    assert daemon("ranking.promote", request_id="once")["in_use"] == "shipped"
    assert daemon("ranking.promote", request_id="once")["promoted"]["problem"] is None
    assert hits(daemon, "zeppelin") == shipped
    counts = {"searches": 1, "first_changed": 1, "order_changed": 1}
    assert daemon("ranking.status")["shadow"] == counts

    daemon.configure('[ranking]\nmode = "active"')
    learned = hits(daemon, "zeppelin")
    assert learned[0]["text"] == "zeppelin gauge reads 7" != shipped[0]["text"]

    daemon.stop()
    db = apsw.Connection(str(daemon.home / "derived/index.db"))
    changed = "json_set(CAST(event AS TEXT), '$.weights.tool[1]', 9)"
    db.execute(f"UPDATE ranking_models SET event = CAST({changed} AS BLOB)")
    db.close()
    assert hits(daemon.start(), "zeppelin") == shipped
    assert "checksum" in daemon("ranking.status")["reason"]
    assert hits(daemon.rebuild(), "zeppelin") == learned

    assert daemon("ranking.demote")["in_use"] == "shipped"
    assert hits(daemon, "zeppelin") == shipped


def test_weights_that_bury_identifiers_are_not_promoted(daemon):
    teach(daemon)
    # No feedback is about this identifier, but its scattered words would now come first.
    thought = {"type": "thinking", "text": f"max_retry_count {'and so on ' * 55}"}
    record(daemon, "thought", entry([thought]))
    record(daemon, "printed", "go", *tool_use("run", {}, "max retry and retry count"))
    checks = {check["name"]: check for check in daemon("ranking.train")["trained"]["checks"]}
    assert checks["held_out"]["passed"]
    assert (checks["identifier_lookups"]["passed"], checks["identifier_lookups"]["worse"]) == (
        False,
        1,
    )
    refusal = daemon.refusal("ranking.promote")
    assert refusal.kind == "forbidden" and "identifiers" in refusal.message


def test_a_purge_takes_verdicts_with_their_hits_and_leaves_the_model(daemon):
    teach(daemon)
    daemon.configure('[ranking]\nmode = "active"')
    daemon("ranking.train")
    daemon("ranking.promote")
    key = judgements(daemon)[0]["hit"]["item"]
    daemon("purge", session="anchor-tool")
    assert key not in json.dumps(judgements(daemon))
    # Also the name of a feature, and part of a check's.
    for text in ("words_before", "held_out"):
        daemon("purge", text=text)
    status = daemon.rebuild()("ranking.status")
    assert (status["in_use"], status["labels"]["useful"]) == ("learned", len(TOPICS) - 1)
    assert "words_before" in judgements(daemon)[0]["hit"]["features"]


def test_a_verdict_is_found_and_taken_back_after_the_hits_have_changed(project):
    daemon = project.daemon
    hit = {"id": project.add("the lighthouse is white")}
    before = daemon("ranking.status")["labels"]
    daemon("ranking.feedback", verdict="useful", hit=hit, query="lighthouse", cwd=project.cwd)
    project.add("lighthouse, lighthouse")
    standing = daemon("ranking.verdicts", query=" Lighthouse")["verdicts"]
    assert standing == [{"hit": hit, "verdict": "useful"}]
    assert daemon("ranking.verdicts", query="white")["verdicts"] == []
    assert daemon("ranking.feedback", verdict="none", hit=hit, query="lighthouse") == before
    assert daemon("ranking.verdicts", query="lighthouse")["verdicts"] == []


def test_the_last_of_two_hundred_hits_can_be_judged(project):
    project.record("flock", *(f"gannet {number} dives" for number in range(260)))
    last = project.hits("gannet", limit=200, max_tokens=10**6)[199]
    asked = {"query": "gannet", "cwd": project.cwd}
    project.daemon("ranking.feedback", verdict="irrelevant", hit=cite(last), **asked)
    (standing,) = project.daemon("ranking.verdicts", query="gannet")["verdicts"]
    assert standing == {"hit": cite(last), "verdict": "irrelevant"}
