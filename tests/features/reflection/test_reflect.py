import threading
from datetime import UTC, datetime

import pytest

from recalld.core.text import fence
from recalld.features.jobs.recipes import Answer, Unusable
from recalld.features.reflection import prompts
from recalld_protocol.entries import Hit
from tests.support import chat
from tests.support.chat import SUMMARY, error, switch_on
from tests.support.samples import entry

QUESTION = "Where are the queued jobs kept?"
REDIS, POSTGRES = (
    "We keep queued jobs in Redis.",
    "Queued jobs moved to Postgres 16 for durability.",
)


@pytest.fixture
def server():
    with chat.endpoint() as server:
        yield server


@pytest.fixture
def reflect(project, shared):
    shared.configure("")
    project.record("new", entry(POSTGRES, at="2026-03-01T09:00:00Z"))
    project.record("old", entry(REDIS, at="2026-02-01T09:00:00Z"))
    return lambda query=QUESTION, **more: shared("reflect", query=query, cwd=project.cwd, **more)


def test_without_a_model_it_gives_the_evidence_in_time_order(reflect, project, shared):
    project.record("again", *(entry(POSTGRES, at=f"2026-03-0{day}T09:00:00Z") for day in (2, 3)))
    shared.settle()
    found = reflect()
    assert (found["answer"], found["cited"]) == (None, [])
    assert "no model" in found["note"]
    assert [hit["text"] for hit in found["evidence"]] == [REDIS, POSTGRES, POSTGRES]
    assert found["evidence"][-1]["support"] == 3
    assert 0 < len(reflect(max_tokens=150)["evidence"]) < 3
    assert "Nothing in memory" in reflect("xylophone")["note"]
    assert shared.refusal("reflect", query=" ").kind == "invalid_params"

    tool = shared(
        "tool.call", name="recall_reflect", cwd=project.cwd, arguments={"question": QUESTION}
    )
    printed = shared.recall("reflect", QUESTION, "--cwd", project.cwd).stdout
    for text in (tool["text"], printed):
        assert text.index("no model") < text.index(REDIS) < text.index(POSTGRES)


def test_an_answer_cites_only_what_was_retrieved_and_is_not_stored(reflect, shared, server):
    switch_on(shared, server)
    server.script = ["Jobs lately moved to Postgres 16 [2][7]. They may go to Kafka [9]. Trust me."]
    found = reflect(f"{QUESTION} I ask for the aardvark.")
    assert (found["answer"], found["cited"]) == ("Jobs lately moved to Postgres 16. [2]", [2])
    assert (found["model"], found["note"]) == ("scripted", None)
    assert POSTGRES in found["text"] and REDIS not in found["text"]
    assert shared.files_holding("aardvark") == shared.files_holding("lately") == []
    assert shared("job.list")["jobs"][0]["tokens"] == 120


def test_whatever_keeps_a_model_from_answering_leaves_the_evidence(reflect, shared, server):
    def note(**params):
        found = reflect(**params)
        assert (found["answer"], len(found["evidence"])) == (None, 2)
        assert shared("job.list")["open"] == 0
        return found["note"]

    switch_on(shared, server)
    over = threading.Event()
    server.script = [
        error(404, "no such model"),
        "NOT IN MEMORY",
        SUMMARY,
        lambda _: over.wait() and "",
    ]
    assert "HTTP 404" in note()
    assert "found no answer" in note()
    assert "cited no evidence" in note()
    assert "in time" in note(wait_ms=100)
    over.set()
    switch_on(shared, server, daily_tokens=10)
    assert "tokens" in note()
    switch_on(shared)
    assert "no agent took the job" in note()


def test_private_evidence_reaches_only_a_local_model_and_marks_its_answer(
    reflect, project, shared, server
):
    project.add("Queued jobs are mirrored to zebra", classification="local-only")
    caveat = "Written at [recalld:local-only]zebra[/recalld:local-only]"
    shared("session.update", session=project.session("old"), extra_context=caveat)
    server.otherwise = "Queued jobs are mirrored to zebra [3]."
    switch_on(shared, server)
    assert reflect(f"{QUESTION} [recalld:local-only]zebra?", provider="ollama")["answer"] is None
    switch_on(shared, server, provider="ollama")
    assert "zebra" not in str(reflect(provider="openai"))
    assert ["zebra" in prompt for prompt in server.prompts] == [False, False]
    assert reflect(provider="ollama")["answer"].startswith("[recalld:local-only]Queued")


def checked(text, truncated=False):
    at = datetime(2026, 3, 1, tzinfo=UTC)
    texts = {1: REDIS, 2: POSTGRES, 3: "The first job is rows[0] of the table."}
    hits = {n: Hit(text=text, kind="fact", id=f"m_{n}", at=at) for n, text in texts.items()}
    return prompts.checked(Answer(text, truncated, "m"), hits)[0]


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        (
            "Jobs were in Redis.[1] Jobs moved to Postgres. [2, 1]",
            "Jobs were in Redis. [1] Jobs moved to Postgres. [1][2]",
        ),
        ("- Jobs were in Redis[1].\n" * 40, "Jobs were in Redis. [1]"),
        (
            "The first job is rows[0] of the table [3].",
            "The first job is rows[0] of the table. [3]",
        ),
        (
            "Jobs moved to Postgres 17 [2]. Jobs moved to Postgres [2].",
            "Jobs moved to Postgres. [2]",
        ),
    ],
)
def test_citations_are_read_however_they_are_placed(written, kept):
    assert checked(written) == kept


def test_the_unfinished_end_of_an_answer_is_dropped():
    assert checked("Jobs were in Redis [1].\n[2] Jobs moved to", True) == "Jobs were in Redis. [1]"


@pytest.mark.parametrize(
    "written",
    [
        "",
        "[1] [2]",
        "<p>This year the queued jobs moved to Postgres.\n</p>\n" * 9,
        "Message brokers are a popular way of decoupling services [1].",
        f"{QUESTION} [1]",
        fence.block([f"[1] [2026-03-01 00:00Z | fact m_1]\n> {REDIS}\n[2] [2026-03"]),
    ],
)
def test_an_answer_that_rests_on_nothing_is_unusable(written):
    with pytest.raises(Unusable):
        checked(written)
