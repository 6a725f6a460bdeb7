"""Qwen Code's tree of lines, and its prompts that are none."""

from types import SimpleNamespace

import recalld_harnesses as harnesses
from recalld.core.text import fence
from tests.support.samples import tick, write
from tests.support.transcripts import imported, new_id, read, said


def line(type, *parts, **fields):
    listed = [{"text": each} if isinstance(each, str) else each for each in parts]
    message = {"message": {"parts": listed}} if parts else {"systemPayload": {}}
    return {"uuid": new_id(), "timestamp": tick(), "type": type, **message, **fields}


def record(daemon, folder, *lines, **common):
    """Each line follows the one before, unless it names its parent."""
    session = new_id()
    parents = [None, *(each["uuid"] for each in lines)]
    common |= {"sessionId": session, "cwd": "/srv/shop"}
    rows = [{"parentUuid": p, **common, **each} for p, each in zip(parents, lines, strict=False)]
    write(path := folder / f"{session}.jsonl", rows)
    imported(daemon, SimpleNamespace(path=path))
    return session


def test_a_rewind_branches_and_a_fork_shares_its_copies(shared, tmp_path):
    kept = [line("user", "one"), line("assistant", "two"), line("system", subtype="ui_telemetry")]
    rewind = line("system", subtype="rewind", parentUuid=kept[-1]["uuid"])
    session = record(shared, tmp_path, *kept, line("user", "three"), rewind)
    assert said(shared, session, active_only=True) == ["one", "two"]
    assert len(said(shared, session)) == 3
    fork = record(shared, tmp_path, *kept, forkedFrom={"sessionId": session})
    assert read(shared, fork)[0]["parent"] == session


def test_injections_notices_and_repeated_summaries_are_left_out(shared, tmp_path):
    block = fence.block([fence.item("then", "A note.")]).replace("<", "&lt;").replace(">", "&gt;")
    result = {"id": "c", "name": "read_file", "response": {"output": f"x = 1\n\n{block}"}}
    summary = (
        "<state_snapshot>So far.</state_snapshot>\n\nResume the prior task using the summary above."
    )
    compacted = {"compressedHistory": [{"parts": [{"text": summary}]}]}
    session = record(
        shared,
        tmp_path,
        line("user", "<system-reminder>The date.</system-reminder>", "one"),
        line("tool_result", {"functionResponse": result}),
        line("user", "A task has ended.", provenance="system"),
        line(
            "user",
            "[Sent mid-turn] two",
            subtype="mid_turn_user_message",
            systemPayload={"displayText": "two"},
        ),
        *(line("system", subtype="chat_compression", systemPayload=compacted) for _ in range(2)),
        line("system", subtype="custom_title", systemPayload={"customTitle": "Counting"}),
    )
    assert [each.strip() for each in said(shared, session)] == ["one", "x = 1", "two", "So far."]
    assert read(shared, session)[0]["name"] == "Counting"


def test_only_a_prompt_with_words_is_reported():
    def report(**fields):
        payload = {"hook_event_name": "UserPromptSubmit", "session_id": "s", **fields}
        return harnesses.named("qwen").hooks.parse(payload)

    assert report(prompt="") is None
    assert report(prompt="Typed in Vim mode.").prompt == "Typed in Vim mode."
    assert report(prompt="Read @a.py\nx = 1", submitted_prompt="Read @a.py").prompt == "Read @a.py"
