"""Factory Droid's sessions."""

from types import SimpleNamespace

from recalld.features.sessions.activity import Touched
from tests.support.samples import tick, write
from tests.support.transcripts import done, imported, new_id, read, said


def message(role, *parts, id=None, parent=None, **fields):
    content = [{"type": "text", "text": each} if isinstance(each, str) else each for each in parts]
    head = {"type": "message", "id": id or new_id(), "timestamp": tick()}
    parents = {"parentId": parent} if parent else {}
    return head | parents | {"message": {"role": role, "content": content, **fields}}


def test_a_subagents_session_with_parallel_calls_and_a_new_title(shared, tmp_path):
    patch = "*** Begin Patch\n*** Update File: tariff.py\n@@\n-a\n+b\n*** End Patch"
    calls = {
        "ApplyPatch": ({"input": patch}, "Done.", False),
        "TodoWrite": ({"todos": "1. [completed] Add it\n2. [pending] Document it"}, "Done.", False),
        "Execute": ({"command": "rm -r build"}, "Error: Tool execution cancelled by user", True),
    }
    uses = ({"type": "tool_use", "id": n, "name": n, "input": c[0]} for n, c in calls.items())
    lines = [message("user", "Add a night rate."), message("assistant", *uses, id="calls")]
    for name, (_, text, failed) in calls.items():
        result = {"type": "tool_result", "tool_use_id": name, "content": text, "is_error": failed}
        lines.append(message("user", result, parent="calls"))
        lines.append(message("user", "From a hook.", parent="calls", hookEventName="PostToolUse"))
    lines += [
        message("user", "For the model.", visibility="llm_only"),
        {"type": "compaction_state", "id": "k", "timestamp": tick(), "summaryText": "So far."},
    ]
    session, file = new_id(), SimpleNamespace(path=tmp_path / "session.jsonl")
    header = {"type": "session_start", "id": session, "callingSessionId": "caller"}
    for title in ("New Session", "The night rate"):
        write(file.path, [header | {"title": title}, *lines])
        new = imported(shared, file)["entries"]

    about = read(shared, session)[0]
    assert (new, about["name"], about["parent"]) == (0, "The night rate", "caller")
    assert said(shared, session, "user") == ["Add a night rate."]
    assert said(shared, session, "assistant", active_only=True) == ["So far."]
    edit, ran = done(shared, session)
    assert (edit, ran.declined) == (Touched("tariff.py", True), True)
    assert "Still to do: Document it" in shared("agent.handoff", session=session)["text"]
