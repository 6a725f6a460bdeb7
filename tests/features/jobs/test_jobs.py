"""Model jobs, with summaries as the work."""

import threading

import pytest

from recalld.core.text.tokens import encoding_named
from recalld.features.jobs import truncation
from tests.support import chat
from tests.support.chat import SUMMARY, append, completion, error, switch_on
from tests.support.daemon import eventually
from tests.support.project import Project

PRIVATE = "The door code is [recalld:local-only]zebra-4471[/recalld:local-only], ask Ops."


@pytest.fixture
def server():
    with chat.endpoint() as server:
        yield server


def queued(project, *said, provider=None, name="s"):
    session = append(project, name, *(said or ["Please ship the importer today"]))
    project.daemon("compaction.run", session=session, provider=provider)
    return session


def latest(daemon, session):
    return daemon("job.list", session=session)["jobs"][0]


def lease(wire, session, **params):
    return wire("job.lease", session=session, **params)["assignment"]


def held(assignment):
    return {"job": assignment["job"], "token": assignment["token"]}


def test_nothing_is_queued_or_sent_unless_jobs_are_on(project, shared, server):
    for settings in ("", "enabled = true\ndaily_token = 5"):
        shared.configure(f'[jobs]\nurl = "{server.url}/v1"\n{settings}')
        session = queued(project)
        shared.settle()
        assert shared("job.list", session=session)["jobs"] == server.prompts == []
        assert shared("job.lease", wait_ms=60_000) == {
            "assignment": None,
            "open": 0,
            "enabled": False,
        }


def test_only_the_latest_holder_completes_a_job(project, shared):
    switch_on(shared)
    session, first, second = queued(project), shared.connect(), shared.connect()
    assert shared.settle()["backlog"] == 0
    assert lease(first, session, context_window=500) is None
    lost = lease(first, session, provider="acme", model="one")
    assert "ship the importer" in lost["prompt"]
    assert latest(shared, session)["state"] == "running"
    assert lease(second, session) is None

    second.send("job.lease", session=session, provider="acme", model="two", wait_ms=60_000)
    first("lease.renew", name=lost["lease"], token=lost["token"], ttl_ms=1)
    taken = second.result()["assignment"]
    assert taken["token"] > lost["token"]
    assert first.refusal("job.complete", **held(lost), text=SUMMARY).kind == "stale_token"
    assert first.refusal("job.fail", **held(lost)).kind == "stale_token"

    answer = {"text": SUMMARY, "input_tokens": 70, "output_tokens": 7, "request_id": session}
    for _ in range(2):
        assert second("job.complete", **held(taken), **answer)["state"] == "done"
    assert shared("compaction.run", session=session)["summary"]["model"] == "two"
    spend = {each["model"]: each for each in shared("job.list")["spend"]}
    assert (spend["two"]["input_tokens"], spend["two"]["output_tokens"]) == (70, 7)
    assert spend["one"]["output_tokens"] == lost["max_output_tokens"]


def test_a_job_that_kills_its_workers_is_given_up(project, shared):
    switch_on(shared, max_attempts=2)
    session = queued(project)
    for _ in range(2):
        wire = shared.connect()
        assert lease(wire, session, wait_ms=60_000)
        wire.close()
    eventually(lambda: not shared("job.lease", session=session)["open"])
    assert "went away" in latest(shared, session)["cause"]


def test_a_transport_error_defers_a_job_and_any_other_ends_it(project, shared):
    switch_on(shared, retry_seconds=3600)
    session = queued(project)
    assert shared("job.fail", **held(lease(shared, session)), transport=True)["state"] == "queued"
    assert shared("job.lease", session=session) == {"assignment": None, "open": 1, "enabled": True}
    other = queued(project, name="other")
    assert shared("job.fail", **held(lease(shared, other)))["state"] == "failed"
    assert latest(shared, other)["tokens"] == 0


@pytest.mark.parametrize(
    ("asker", "worker", "sees"),
    [
        ("ollama", "ollama", True),
        ("ollama", "openai", False),
        ("ollama", None, False),
        ("user", "user", False),
        ("openai", "ollama", False),
    ],
)
def test_a_prompt_holds_what_both_worker_and_asker_may_have(project, shared, asker, worker, sees):
    switch_on(shared)
    taken = lease(shared, queued(project, PRIVATE, provider=asker), provider=worker)
    assert "ask Ops" in taken["prompt"]
    assert ("zebra" in taken["prompt"]) == sees == (taken["classification"] == "local-only")


@pytest.mark.parametrize(("provider", "sees"), [("", False), ("user", False), ("ollama", True)])
def test_an_endpoint_is_local_only_by_its_provider(project, shared, server, provider, sees):
    switch_on(shared, server, provider=provider)
    queued(project, PRIVATE, provider="user")
    shared.settle()
    (prompt,) = server.prompts
    assert ("zebra" in prompt) == sees


def test_wrong_privacy_settings_stop_every_worker(project, shared, server):
    switch_on(shared)
    session = queued(project)
    shared.configure(f'[jobs]\nenabled = true\nurl = "{server.url}/v1"\n[privacy]\nlocal = 1')
    assert shared.refusal("job.lease", session=session).kind == "privacy"
    assert any("last model job" in each for each in shared.settle()["warnings"])
    assert server.prompts == []


def test_the_endpoint_gets_a_documented_request_and_the_log_no_prompt(project, shared, server):
    switch_on(shared, server, api_key="key-of-the-test")
    token = "ghp_" + "a1B2" * 9
    server.script = [f"<think>## Objective\n- pondering</think>{SUMMARY}\n- use {token}"]
    session = queued(project)
    shared.settle()
    (body,) = server.bodies
    assert (body["model"], body["stream"], body["max_tokens"]) == ("scripted", False, 2000)
    assert [message["role"] for message in body["messages"]] == ["system", "user"]
    assert server.requests[0].headers["Authorization"] == "Bearer key-of-the-test"
    assert (latest(shared, session)["state"], latest(shared, session)["tokens"]) == ("done", 120)
    for text in ("pondering", token, "The session to summarise"):
        assert shared.files_holding(text) == []
    assert shared.files_holding("key-of-the-test") == [shared.home / "config.toml"]
    assert "scripted" in shared.recall("jobs").stdout


@pytest.mark.parametrize(
    ("script", "calls", "cause"),
    [
        ([error(503, "loading"), error(429, "slow down"), error(500, "oops")], 4, None),
        ([error(502, "down")] * 9, 4, "HTTP 502"),
        ([error(400, "Use 'max_completion_tokens' instead.")], 2, None),
        ([error(400, "the prompt ship the importer is too long")], 1, "HTTP 400"),
        ([error(401, "wrong key")], 1, "HTTP 401"),
        ([error(429, "no credit", code="insufficient_quota")], 1, "HTTP 429"),
        ([(307, b"", ("Location", "/v1/chat/completions"))], 1, "HTTP 307"),
        ([(200, b"<html>Sign in</html>")], 1, "no chat completion"),
        ([(200, b'{"choices": []}')], 1, "no chat completion"),
        ([(200, b" " * 9 * 2**20)], 1, "over 8388608 bytes"),
        ([completion(None)], 1, "empty"),
        ([completion(SUMMARY, "length")], 1, "cut off"),
        ([completion(SUMMARY, usage=None)], 1, None),
    ],
)
def test_only_transport_errors_are_retried(project, shared, server, script, calls, cause):
    switch_on(shared, server)
    server.script = list(script)
    session = append(project, "s", "Please ship the importer today")
    made = shared("compaction.run", session=session, wait_ms=60_000)["summary"]
    assert len(server.prompts) == calls
    assert "importer" in made["text"]
    if cause:
        assert (made["model"], cause in made["fallback"]) == (None, True)
        assert "importer" not in made["fallback"]
    else:
        assert made["model"] == "scripted"
        assert latest(shared, session)["tokens"] > 0


def test_retry_after_is_honoured(project, shared, server):
    switch_on(shared, server)
    server.script = [error(429, "slow down", ("Retry-After", "3000"))]
    session = queued(project)
    eventually(lambda: latest(shared, session)["cause"])
    assert lease(shared, session) is None
    assert (latest(shared, session)["state"], len(server.prompts)) == ("queued", 1)


HOLDING_THE_CHOICE = """
import os, time
from recalld.features.jobs import queries
next_free = queries.next_free
def held(*arguments):
    if found := next_free(*arguments):
        open(os.environ["GATE"] + ".reached", "w").close()
        while not os.path.exists(os.environ["GATE"]):
            time.sleep(0.01)
    return found
queries.next_free = held
"""


def test_no_job_goes_to_an_endpoint_that_a_reload_has_replaced(stopped, tmp_path, server):
    (tmp_path / "sitecustomize.py").write_text(HOLDING_THE_CHOICE)
    stopped.environment |= {"PYTHONPATH": str(tmp_path), "GATE": str(gate := tmp_path / "gate")}
    daemon = stopped.start()
    with chat.endpoint() as replaced:
        switch_on(daemon, replaced)
        queued(Project(daemon, tmp_path))
        eventually(gate.with_suffix(".reached").exists)
        daemon.configure(
            (daemon.home / "config.toml").read_text().replace(replaced.url, server.url)
        )
        gate.touch()
        daemon.settle()
    assert (len(replaced.prompts), len(server.prompts)) == (0, 1)


def test_an_endpoint_that_is_down_or_silent(project, shared):
    over = threading.Event()
    with chat.endpoint() as server:
        server.otherwise = lambda _: over.wait() and SUMMARY
        switch_on(shared, server, timeout_seconds=0.05, max_attempts=1)
        session = queued(project)
        shared.settle()
        over.set()
    assert "timed out" in latest(shared, session)["cause"]
    switch_on(shared, server)
    session = queued(project, name="other")
    assert any("ConnectError" in each for each in shared.settle()["warnings"])
    assert (latest(shared, session)["attempts"], latest(shared, session)["tokens"]) == (4, 0)


def test_jobs_and_spend_survive_a_crash_and_the_cap_holds(daemon, tmp_path, server):
    project = Project(daemon, tmp_path)
    switch_on(daemon, daily_tokens=4000)
    first, second = queued(project, name="one"), queued(project, name="two")
    assert lease(daemon, first)
    assert lease(daemon, second) is None, "a call under way counts as its most"
    spent = daemon("job.list")["spent_today"]
    daemon.kill()
    settings = f'[jobs]\nenabled = true\nurl = "{server.url}/v1"\n[observations]\ndistil = false'
    daemon.configure(settings.replace("true", "true\ndaily_tokens = 4000"))
    daemon.start().settle()
    assert (daemon("job.list")["spent_today"], server.prompts) == (spent, [])
    late = daemon("compaction.run", session=append(project, "three", "Go on"), wait_ms=600_000)
    assert (late["summary"]["model"], late["open_jobs"]) == (None, 0)

    daemon.configure(settings)
    daemon.settle()
    assert [latest(daemon, each)["state"] for each in (first, second)] == ["done", "done"]
    before = daemon("job.list"), daemon("compaction.graph", session=first)
    daemon.rebuild().settle()
    assert (daemon("job.list"), daemon("compaction.graph", session=first)) == before
    assert len(server.prompts) == 2


def test_retry_after_holds_back_the_other_jobs_too(project, shared, server):
    switch_on(shared, server)
    server.script = [error(503, "loading", ("Retry-After", "3000"))]
    first = queued(project)
    eventually(lambda: latest(shared, first)["cause"])
    other = append(project, "other", "Go on with the exporter")
    shared("compaction.run", session=other, wait_ms=200)
    assert (latest(shared, other)["attempts"], len(server.prompts)) == (0, 1)
    shared("job.cancel")
    shared.settle()


def reasoning(server, needs, *, inline=False):
    """A model that thinks for so many tokens, which count towards `max_tokens`."""

    def reply(_):
        limit = server.bodies[-1]["max_tokens"]
        if limit < needs + 20:
            return completion("<think>Hmm" if inline else "", "length", (100, limit))
        return completion(f"<think>Hmm</think>{SUMMARY}" if inline else SUMMARY, usage=(100, needs))

    return reply


@pytest.mark.parametrize("inline", [False, True])
def test_a_reasoning_model_gets_the_room_that_it_needs(project, shared, server, inline):
    switch_on(shared, server, model=f"thinker-{inline}")
    server.otherwise = reasoning(server, 9000, inline=inline)
    for name in ("first", "second"):
        session = queued(project, name=name)
        shared.settle()
        assert latest(shared, session)["state"] == "done"
    assert [body["max_tokens"] for body in server.bodies] == [2000, 6000, 18_000, 18_000]


def test_reasoning_stays_within_the_days_tokens(project, shared, server):
    cap = shared("job.list")["spent_today"] + 12_000
    switch_on(shared, server, model="endless", daily_tokens=cap)
    server.otherwise = reasoning(server, 10**6)
    session = queued(project)
    shared.settle()
    assert "on reasoning" in latest(shared, session)["cause"]
    assert latest(shared, session)["state"] == "failed"
    assert shared("job.list")["spent_today"] <= cap


def test_an_agents_reasoning_model_gets_more_room_too(project, shared):
    switch_on(shared)
    session = queued(project)
    first = lease(shared, session, model="thinker")
    cut = {"text": "## Objec", "truncated": True, "output_tokens": first["max_output_tokens"]}
    assert shared("job.complete", **held(first), **cut)["state"] == "queued"
    assert lease(shared, session, model="thinker")["max_output_tokens"] == 6000


@pytest.mark.parametrize(("read", "trusted"), [(2048, False), (1026, False), (5000, True)])
def test_the_answer_to_a_prompt_that_was_cut_is_not_used(project, shared, server, read, trusted):
    switch_on(shared, server)
    server.otherwise = completion(SUMMARY, usage=(read, 20))
    said = (f"Step {n}: please ship the importer and then run all of the tests" for n in range(250))
    session = append(project, "s", *said)
    made = shared("compaction.run", session=session, wait_ms=60_000)["summary"]
    assert (made["model"] == "scripted") == trusted
    assert trusted or f"cut the prompt to {read} tokens" in made["fallback"]


@pytest.mark.parametrize(
    "text",
    [
        "The importer stalled twice, so we raised the timeout to 30 seconds. ",
        'def load(path):\n    return json.loads(path.read_text())["items"]\n',
        "部署前先运行测试然后再清空缓存。",
    ],
)
def test_a_whole_prompt_is_not_taken_for_a_cut_one(text):
    prompt = text * 400
    tokens = len(encoding_named("cl100k_base_offline").encode_ordinary(prompt))
    assert not truncation.prompt_was_cut(prompt, tokens)
    assert not truncation.prompt_was_cut(prompt, 1), "some servers leave out what was cached"
    assert truncation.prompt_was_cut(prompt, tokens // (2 if text.isascii() else 5))
