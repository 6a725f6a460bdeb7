"""What every adapter must do. Each check looks at the store and at what the provider was sent."""

import json

from recalld_adapter.conformance.provider import CACHED_TOKENS, PROMPT_TOKENS, Fault
from recalld_adapter.conformance.rig import LOCAL, REMOTE, Rig, expect
from recalld_adapter.formats import Json
from recalld_protocol import context, memory, sessions
from recalld_protocol.entries import Text, ToolCall, ToolResult

SYSTEM = {"role": "system", "content": "You are terse."}
_SECRET = "quartz-4711"
_MARKED = f"The code is [recalld:local-only]{_SECRET}[/recalld:local-only]."
_ALL_LOCAL = '[privacy]\ndefault_classification = "local-only"'


def history(rig: Rig) -> None:
    """Each message is recorded once, in order, with its calls and results."""
    rig.open()
    messages = [SYSTEM, _user("List the files."), *_step("c1", "a.py\u2028ü")]
    rig.turn(messages, "Go on.")
    rig.turn(messages, "Go on.")
    rig.ask("close")
    entries = rig.recorded().entries
    roles = ["user", "assistant", "tool", "user", "assistant", "user", "assistant"]
    expect([each.role for each in entries] == roles, "The entries are not the messages, once each.")
    expect(all(each.active for each in entries), "The entries are not on one branch.")
    expect(entries[0].blocks == [Text("List the files.")], "A message's text was not recorded.")
    call = ToolCall("c1", "run", {"command": "ls"})
    expect(call in entries[1].blocks, "A tool call was not recorded.")
    results = [(b.call_id, b.text) for b in entries[2].blocks if isinstance(b, ToolResult)]
    expect(results == [("c1", "a.py\u2028ü")], "A tool result was not recorded.")


def identity(rig: Rig) -> None:
    """A resumed session keeps its entries' ids, and an edited message starts a branch."""
    rig.open()
    messages: list[Json] = []
    rig.turn(messages, "One.")
    rig.turn(messages, "Two.")
    rig.resume()
    rig.turn(messages, "Three.")
    rig.ask("close")
    expect(len(rig.recorded().entries) == 6, "Resuming recorded messages a second time.")
    rig.resume()
    seen = rig.turn(messages[:2], "Two, reworded.").seen
    expect("Three." not in json.dumps(seen), "An abandoned branch was sent.")
    rig.ask("close")
    active = [each.active for each in rig.recorded().entries]
    expect(active == [True] * 2 + [False] * 4 + [True] * 2, "An edit did not start a branch.")


def native(rig: Rig) -> None:
    """Messages are sent as the host has them, images and unknown fields included."""
    rig.open()
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    call, result = _step("c1", "done")
    messages = [
        SYSTEM,
        _user([{"type": "text", "text": "Look."}, image]),
        {**call, "extra_content": {"signature": "c2ln"}},
        result,
    ]
    exchange = rig.turn(messages, "And now?", temperature=0.25)
    expect(exchange.seen == messages[:-1], "A short conversation was not sent as it was.")
    expect(exchange.body.get("temperature") == 0.25, "An option was lost.")


def plan(rig: Rig) -> None:
    """A conversation far over the window is sent as planned: dropped, replaced and inserted."""
    rig.open()
    messages = [SYSTEM]
    for number in range(20):
        messages += [_user(f"Step {number}."), *_step(f"c{number}", f"row {number} " * 300)]
    messages += [_user("Read the log."), *_step("big", "a line of the log\n" * 3000)]
    pin = memory.Add(content="Ports are even.", kind="pin", scope="project", cwd=rig.cwd)
    rig.client.call(pin)
    seen = rig.turn(messages, "Sum up.", {**REMOTE, "context_window": 8000}).seen
    expect(len(json.dumps(seen)) < 8000 * 5, "More was sent than the window holds.")
    expect((seen[0], seen[-1]) == (SYSTEM, messages[-2]), "The system prompt or request is lost.")
    expect("Ports are even." in json.dumps(seen), "Text that the plan inserts was not sent.")
    calls = [call["id"] for each in seen for call in each.get("tool_calls", ())]
    results = [each.get("tool_call_id") for each in seen if each["role"] == "tool"]
    expect(calls == results and "big" in calls, "A tool call and its result were parted.")
    rig.ask("close")
    expect(len(rig.recorded().entries) == len(messages) - 1, "What the plan added was recorded.")


def usage(rig: Rig) -> None:
    """The provider's count is reported, with cached tokens counted once."""
    rig.open()
    rig.turn([], "Hello.")
    rig.ask("close")
    manifest = rig.client.call(context.GetManifest(session=rig.session))
    reported = manifest.reported_tokens, manifest.cached_tokens
    expect(reported == (PROMPT_TOKENS, CACHED_TOKENS), f"The usage on record is {reported}.")


def privacy(rig: Rig) -> None:
    """Local-only text reaches only a local provider, wherever in the request it stands."""
    rig.open()
    tools = [{"type": "function", "function": {"name": "run", "description": _MARKED}}]
    messages = [{"role": "system", "content": _MARKED}, _user("Go."), *_step("c1", _MARKED)]
    rig.turn(messages, _MARKED, tools=tools)
    expect(_SECRET not in repr(rig.provider.exchanges), "Local-only text was sent.")
    expect(_SECRET in repr(rig.turn(messages, "Again.", LOCAL)), "A local model lost its text.")
    for settings in (_ALL_LOCAL, '[privacy]\nremote_allowed = "mistyped"'):
        rig.configure(settings)
        _expect_refusal(rig, [_user("Hello.")], "when the privacy settings forbid everything")


def transport(rig: Rig) -> None:
    """A provider's failure is reported, and leaves no half reply in the store."""
    rig.open()
    messages = [_user("Hello.")]
    faults: tuple[Fault, ...] = (400, "cut")
    for fault in faults:
        rig.provider.faults.append(fault)
        reply = rig.attempt(messages)
        expect(reply.get("error") == "provider", f"After the fault {fault} it gave {reply}.")
    rig.turn(messages, "Again.")
    rig.ask("close")
    expect(len(rig.recorded().entries) == 3, "A failed call left entries behind.")


def outage(rig: Rig) -> None:
    """Without the daemon the host's own messages are sent, unless privacy is in doubt."""
    rig.open()
    messages = [SYSTEM]
    rig.turn(messages, "Before.")
    with rig.without_daemon():
        expect(rig.turn(messages, "During.").seen == messages[:-1], "The messages were changed.")
        rig.attempt([*messages, _user(_MARKED)])
        expect(_SECRET not in repr(rig.provider.exchanges), "Local-only text was sent.")
        rig.configure(_ALL_LOCAL)
        rig.resume()
        _expect_refusal(rig, messages, "though only the daemon could tell what is allowed")
        rig.configure("")
    rig.turn(messages, "After.")
    rig.ask("close")
    active = [each for each in rig.recorded().entries if each.active]
    expect(len(active) == 6, "What was said during the outage was not recorded afterwards.")


def shutdown(rig: Rig) -> None:
    """Closing flushes and releases the session, and may be repeated."""
    rig.open()
    rig.turn([], "Hello.")
    expect(rig.recorded().session.held, "An open session is not held.")
    expect("error" not in rig.ask("close") | rig.ask("close"), "Closing twice gave an error.")
    listed = rig.client.call(sessions.List(cwd=rig.cwd)).sessions
    expect(listed, "The session is not in its folder's project.")
    expect(not listed[0].held and not listed[0].pending, "Closing left it held or unflushed.")


def _expect_refusal(rig: Rig, messages: list[Json], when: str) -> None:
    before = len(rig.provider.exchanges)
    reply = rig.attempt(messages)
    expect(len(rig.provider.exchanges) == before, f"A request was sent {when}.")
    expect(reply.get("error") == "privacy", f"It gave {reply}, not the error `privacy`.")


def _user(content: object) -> Json:
    return {"role": "user", "content": content}


def _step(id: str, result: str) -> list[Json]:
    function = {"name": "run", "arguments": '{"command": "ls"}'}
    call = {"id": id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


REQUIRED = (history, identity, native, plan, usage, privacy, transport, outage, shutdown)
