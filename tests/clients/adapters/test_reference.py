import json
from contextlib import ExitStack, closing

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld_adapter import (
    CHAT,
    RESPONSES,
    Adapter,
    Endpoint,
    Model,
    ProviderError,
    Session,
    applying,
    formats,
    recording,
    transport,
)
from recalld_adapter.conformance.provider import Provider
from recalld_protocol.context import PlanItem
from recalld_protocol.entries import Text, Thinking, ToolCall
from recalld_protocol.errors import Refusal

REMOTE = Model(provider="openai", id="m", context_window=100_000)
LOCAL = Model(provider="llama.cpp", id="m", context_window=100_000)
ALL_ON = (
    "[kv_reuse]\nenabled = true\n[continuation]\nenabled = true\nallow_provider_storage = true\n"
)


class Talk:
    def __init__(self, adapter, provider, model):
        self.adapter, self.provider, self.model = adapter, provider, model
        self.history, self.heard = [], []

    def __call__(self, said="Go on.", **options):
        asked = [*self.history, {"role": "user", "content": said}]
        self.heard.clear()
        endpoint = Endpoint(self.provider.url)
        done = self.adapter.complete(endpoint, self.model, asked, self.heard.append, **options)
        self.history = [*asked, *done.messages]
        return done.reuse

    def fails(self, *faults):
        """The error, and how many requests were made."""
        self.provider.faults.extend(faults)
        before = len(self.provider.exchanges)
        with pytest.raises(ProviderError) as caught:
            self()
        return caught.value, len(self.provider.exchanges) - before


@pytest.fixture(scope="module")
def http():
    with httpx.Client(trust_env=False) as client:
        yield client


@pytest.fixture
def start(shared, http, tmp_path, monkeypatch):
    monkeypatch.setenv("RECALLD_AUTOSTART", "off")
    shared.configure(ALL_ON)
    with ExitStack() as stack:

        def start(format, model, home=shared.home):
            session = Session(str(tmp_path), cwd=tmp_path, format=format, home=home)
            adapter = stack.enter_context(Adapter(session, http))
            return Talk(adapter, stack.enter_context(closing(Provider())), model)

        yield start


@pytest.fixture
def responses(start):
    talk = start(RESPONSES, REMOTE)
    assert (talk(), talk()) == ("no_handle", "continued")
    return talk


@pytest.fixture
def llama(start):
    talk = start(CHAT, LOCAL)
    assert (talk(), talk()) == ("no_handle", "reused")
    return talk


def test_a_continuation_sends_only_the_rest_and_logs_no_handle(shared, responses):
    last = responses.provider.exchanges[-1]
    assert last.body["input"] == [responses.history[2]] and last.seen == responses.history[:3]
    assert not shared.files_holding("resp_")


def test_a_stale_handle_before_output_is_retried_once_unseen(responses):
    responses.provider.faults.append("stale_before_output")
    assert responses() == "stale"
    assert [event["type"] for event in responses.heard].count("response.created") == 1
    assert responses.provider.exchanges[-1].body["input"] == responses.history[:-1]
    assert responses.fails("stale_before_output", "stale_before_output")[1] == 2


@pytest.mark.parametrize(
    ("fault", "status", "started"),
    [
        ("stale_after_output", None, True),
        ("cut", None, True),
        (400, 400, False),
        (429, 429, False),
        (500, 500, False),
    ],
)
def test_any_other_failure_is_the_hosts_and_ends_the_chain(responses, fault, status, started):
    error, requests = responses.fails(fault)
    assert (error.status, error.started, requests) == (status, started, 1)
    assert error.retry_after == ("1" if fault == 429 else None)
    assert bool(responses.heard) == started
    assert responses() == "no_handle"


def test_what_else_ends_a_chain(shared, responses):
    responses.provider.faults.append("incomplete")
    assert (responses(), responses()) == ("continued", "no_handle")
    shared.configure(f'{ALL_ON}[privacy]\nremote_allowed = ["normal"]')
    assert responses() == "options_changed"
    shared.configure(f'{ALL_ON}max_age_seconds = 0\n[privacy]\nremote_allowed = ["normal"]')
    assert responses() == "expired"
    shared.configure(f"{ALL_ON}retry = false")
    responses()
    assert responses.fails("stale_before_output")[1] == 1


def test_nothing_is_stored_against_anyones_wish(shared, start, tmp_path):
    talk = start(RESPONSES, REMOTE)
    assert talk(store=False) == "off"
    shared.configure(f'{ALL_ON}profiles = ["*", "openai/other"]')
    assert talk() == "off"
    shared.configure(ALL_ON)
    shared.recall("retain", "off", "--session", tmp_path)
    assert talk() == "off"
    assert not talk.provider.stored
    assert talk.provider.exchanges[-1].seen == talk.history[:-1]


def test_a_marked_span_is_withheld_from_a_continuation_too(responses):
    assert responses("[recalld:local-only]basalt[/recalld:local-only]") == "continued"
    assert responses() == "continued"
    assert "basalt" not in repr(responses.provider.exchanges)


def test_a_rejected_slot_is_replayed_in_full(llama):
    llama.provider.faults.append(500)
    assert llama() == "rejected"
    last = llama.provider.exchanges[-1].body
    assert last["cache_prompt"] is False and "id_slot" not in last


@pytest.mark.parametrize("fault", ["cut", 429, 503])
def test_a_failure_forgets_the_slot(llama, fault):
    assert llama.fails(fault)[1] == 1
    assert llama() == "no_handle"


def test_a_busy_or_silent_server_gets_the_whole_prompt(llama):
    own, other = llama.provider.pages["/slots"]
    own["is_processing"] = True
    assert llama() == "stale" and llama.provider.exchanges[-1].body["id_slot"] == other["id"]
    other["is_processing"] = True
    assert llama() == "busy"
    del llama.provider.pages["/slots"]
    assert llama() == "unavailable" and "id_slot" not in llama.provider.exchanges[-1].body


def test_other_versions_are_declined(project):
    model = {"provider": "openai", "id": "m", "context_window": 9000}
    asked = {"session": project.open("s"), "model": model}
    assert project.daemon.refusal("adapter.negotiate", contract=2, **asked).kind == "conflict"
    project.daemon.configure(ALL_ON)
    wanted = {"continuation": 2, "telepathy": 1}
    terms = project.daemon("adapter.negotiate", contract=1, capabilities=wanted, **asked)
    assert [each["enabled"] for each in terms["capabilities"].values()] == [False, False]


def test_without_a_daemon_nothing_is_stored_and_markers_stop_a_call(start, tmp_path):
    talk = start(RESPONSES, REMOTE, home="/tmp/recalld-no-such-store")
    assert talk() == "off" and not talk.provider.stored
    with pytest.raises(Refusal, match="privacy is in doubt"):
        talk("[RECALLD:sensitive] the rest")
    assert len(talk.provider.exchanges) == 1


def test_a_purged_session_goes_on_and_is_not_recorded_again(shared, start, tmp_path):
    talk = start(CHAT, REMOTE)
    talk("The gate code is gneiss.")
    shared("purge", session=str(tmp_path))
    talk()
    assert talk.provider.exchanges[-1].seen == talk.history[:-1]
    assert not shared.files_holding("gneiss")


def test_a_models_step_is_one_entry_and_keeps_its_reasoning():
    step = [
        {"type": "reasoning", "summary": [{"text": "hm"}], "encrypted_content": "x"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "a"}]},
        {"type": "function_call", "call_id": "c", "name": "run", "arguments": '{"n": 1'},
    ]
    result = {"type": "function_call_output", "call_id": "c", "output": "long"}
    unit, answer = formats.units([*step, result], RESPONSES)
    assert unit.blocks() == [Thinking("hm"), Text("a"), ToolCall("c", "run", '{"n": 1')]
    changed = formats.with_text(unit, "b")
    assert (changed[0], changed[1]["content"][0]["text"], changed[2]) == (step[0], "b", step[2])
    assert formats.with_text(answer, "short") == [{**result, "output": "short"}]


ROLES = st.sampled_from(["system", "developer", "user", "assistant", "tool"])
MESSAGES = st.lists(st.fixed_dictionaries({"role": ROLES, "content": st.sampled_from("ab")}))


@given(MESSAGES, st.sampled_from([CHAT, RESPONSES]), st.data())
def test_ids_are_stable_and_a_plan_never_loses_instructions(messages, format, data):
    units, ledger = formats.units(messages, format), {}
    kept = data.draw(st.integers(0, len(units)))
    earlier, entries = recording.entries(units[:kept], ledger), recording.entries(units, ledger)
    assert earlier.items() <= entries.items()
    places = {entry.id: index for index, entry in entries.items()}
    assert len(places) == len(entries)
    items = [PlanItem(entry=id) for id in places]
    assert applying.applied(items, units, places) == messages
    sent = applying.applied(items[kept:], units, places)
    instructions = [each for each in messages if each["role"] in ("system", "developer")]
    assert [each for each in sent if each["role"] in ("system", "developer")] == instructions


@given(st.integers(1, 40), st.sampled_from(["\n", "\r\n"]))
def test_a_stream_may_be_split_anywhere(size, end):
    opened = {"index": 0, "id": "c", "type": "function", "function": {"name": "run"}}
    deltas = [
        {"role": "assistant", "content": "é\u2028", "refusal": None},
        {"tool_calls": [opened]},
        *({"tool_calls": [{"index": 0, "function": {"arguments": part}}]} for part in "{}"),
    ]
    choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "tool_calls"}]
    lines = [f"data: {json.dumps({'choices': [each]}, ensure_ascii=False)}" for each in choices]
    wire = "".join(line + end * 2 for line in (": ping", *lines, "data: [DONE]")).encode()
    chunks = (wire[at : at + size] for at in range(0, len(wire), size))
    http = httpx.Client(
        transport=httpx.MockTransport(lambda _: httpx.Response(200, content=chunks))
    )
    reply = transport.send(http, Endpoint("http://127.0.0.1/v1"), CHAT, {}, lambda _: None)
    call = {"id": "c", "type": "function", "function": {"name": "run", "arguments": "{}"}}
    assert reply.messages == [{"role": "assistant", "content": "é\u2028", "tool_calls": [call]}]


def test_calls_without_an_index_and_null_fields_are_read():
    calls = [{"id": id, "type": "function", "function": {"name": "run"}} for id in "ab"]
    events = [
        *({"choices": [{"delta": {"tool_calls": [call]}}]} for call in calls),
        {"choices": [{"delta": None, "finish_reason": "tool_calls"}]},
        {"choices": None, "usage": {"prompt_tokens": 7}},
    ]
    wire = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    http = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, text=wire)))
    reply = transport.send(http, Endpoint("http://127.0.0.1/v1"), CHAT, {}, lambda _: None)
    assert (reply.messages[0]["tool_calls"], reply.usage) == (calls, {"prompt_tokens": 7})
