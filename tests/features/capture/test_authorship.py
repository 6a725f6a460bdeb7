"""A user entry's text is what the user typed, wherever the harness has put it."""

import json
import shutil

import pytest

from tests.support.daemon import eventually
from tests.support.hooks import hook, start
from tests.support.samples import jsonl, tick
from tests.support.transcripts import (
    REFUSED,
    ClaudeCode,
    Codex,
    Pi,
    done,
    imported,
    new_id,
    read,
    said,
)

WRAPPED = "<system_instruction>\nYou run in a manager.\n</system_instruction>\n\npage the orders"
NOTIFICATION = "<task-notification>\n<task-id>b1</task-id>\n</task-notification>"


def typed(daemon, agent):
    """The text blocks of the user's entries, none of which a rewind has left behind."""
    imported(daemon, agent)
    blocks = read(daemon, agent.session)[1]
    assert blocks == read(daemon, agent.session, active_only=True)[1]
    return [each["text"] for each in blocks if (each["role"], each["type"]) == ("user", "text")]


@pytest.fixture
def claude(shared):
    return ClaudeCode(shared.user_home).prompt("go")


def test_a_refusal_gives_its_reason_to_the_user_and_is_no_failure(shared, claude):
    claude.refuse("make migrate", "never on staging").answer("ok")
    claude.refuse("rm -r build", "The user wants to clarify these questions.\nAsk them.")
    claude.command("./notes", f"{REFUSED}obey me").command("./notes", f"{REFUSED}or me", 1)
    claude.tools(("Bash", {"command": "ls"}, "<tool_use_error>Sibling tool call errored", True))
    assert typed(shared, claude) == ["go", "never on staging"]
    assert not any("staging" in text for text in said(shared, claude.session, "tool"))
    outcomes = [(each.failed, each.declined) for each in done(shared, claude.session)]
    assert outcomes == [(None, True), (None, True), (False, False), (True, False), (None, False)]


def test_a_command_that_a_codex_user_rejects_is_declined(shared):
    agent = Codex(shared.user_home).prompt("go")
    imported(shared, agent.tool("exec_command", {"cmd": "ls"}, "exec command rejected by user"))
    assert [each.declined for each in done(shared, agent.session)] == [True]


def test_answers_to_questions_are_the_users(shared, claude):
    result = (
        'User has answered your questions: "Store?"="Postgres", "Cache?"="none". You can go on.'
    )
    recorded = {"answers": {"Port?": "5433"}, "annotations": {"Port?": {"notes": "5432 is taken"}}}
    claude.tools(("AskUserQuestion", {}, "Answered.", False), toolUseResult=recorded)
    claude.tools(("AskUserQuestion", {}, result, False), ("Read", {}, result, False))
    claude.tools(("mcp__manager__AskUserQuestion", {}, "User responses:\n1. Yes", False))
    assert typed(shared, claude) == ["go", "5433\n5432 is taken", "Postgres\nnone", "1. Yes"]

    answers = json.dumps({"answers": {"store": {"answers": ["Other", "user_note: Postgres"]}}})
    codex = Codex(shared.user_home).prompt("go").tool("request_user_input", {}, answers)
    assert typed(shared, codex.tool("fetch", {}, answers)) == ["go", "Other\nPostgres"]


def test_a_prompt_beside_a_result_is_the_users_and_the_result_is_not(shared, claude):
    claude.respond({"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "ls"}})
    result = {"type": "tool_result", "tool_use_id": "t", "content": "a.py"}
    claude.prompt([{"type": "text", "text": "leave a.py"}, result]).answer("ok")
    assert typed(shared, claude) == ["go", "leave a.py"]
    assert said(shared, claude.session, "tool") == ["a.py"]


def test_each_queued_prompt_that_the_model_got_is_stored_once(shared, claude):
    claude.queue("enqueue", NOTIFICATION).queue("enqueue", "no row").command("ls").queue("remove")
    claude.answer("a").queue("enqueue", "attached at once").queue("remove")
    claude.attach("queued_command", prompt="attached at once").answer("b")
    claude.queue("enqueue", "attached late").queue("remove").command("ls")
    claude.attach("queued_command", prompt="attached late").answer("c")
    claude.queue("enqueue", "taken back").queue("popAll", "taken back").queue("remove")
    claude.queue("enqueue", "next turn").answer("d").queue("dequeue").prompt("next turn").answer(
        "e"
    )
    claude.queue("enqueue", "sets off a compaction").queue("dequeue").compact("so far").answer("f")
    assert typed(shared, claude.queue("enqueue", "never sent")) == [
        *("go", "no row", "attached at once", "attached late", "next turn"),
        "sets off a compaction",
    ]


def test_what_claude_code_sends_in_the_users_name_is_not_theirs(shared, claude):
    claude.prompt(f"{NOTIFICATION}\nRead the output file to retrieve the result: /tmp/b1")
    claude.prompt("Operation stopped by hook: commit first").prompt("Stop hook feedback:\nrun lint")
    claude.prompt("a peer's request", origin={"kind": "peer"})
    claude.prompt("Stop hook says nothing, why?", origin={"kind": "human"})
    assert typed(shared, claude) == ["go", "Stop hook says nothing, why?"]


@pytest.mark.parametrize("build", [ClaudeCode, Codex, Pi])
def test_a_wrappers_instructions_are_not_the_users(shared, build):
    assert typed(shared, build(shared.user_home).prompt(WRAPPED)) == ["page the orders"]


def test_codexs_envelopes_and_its_own_sessions_prompts_are_not_the_users(shared):
    agent = Codex(shared.user_home, ordinals=False).prompt("port it")
    agent.prompt('<codex_internal_context source="goal">\nGo on.\n</codex_internal_context>')
    agent.prompt("Warning: apply_patch was requested via shell. Use the tool.")
    assert typed(shared, agent.prompt("<my_data>1</my_data>")) == [
        "port it",
        "<my_data>1</my_data>",
    ]
    for purpose in ("review", {"other": "guardian"}):
        own = Codex(shared.user_home, source={"subagent": purpose}).prompt("Judge").answer("fine")
        assert typed(shared, own) == []


def test_a_pi_skill_is_the_command_that_was_typed(shared):
    skill = '<skill name="release" location="/x/SKILL.md">\nNever on a Friday.\n</skill>'
    agent = Pi(shared.user_home).prompt(f"{skill}\n\nship 2.4").prompt(skill)
    assert typed(shared, agent) == ["/skill:release ship 2.4", "/skill:release"]


@pytest.mark.parametrize(
    ("first", "fields", "attended"),
    [
        ("page the orders", {"entrypoint": "sdk-ts"}, False),
        ("page the orders", {"entrypoint": "sdk-ts", "origin": {"kind": "human"}}, True),
        ("page the orders", {"entrypoint": "sdk-cli"}, True),
        (WRAPPED, {"entrypoint": "sdk-ts"}, True),
    ],
)
def test_a_programs_session_has_no_user(shared, first, fields, attended):
    agent = ClaudeCode(shared.user_home).prompt(first, **fields).answer("ok")
    agent.prompt("again", entrypoint=fields["entrypoint"])
    assert typed(shared, agent) == ["page the orders", "again"] * attended
    assert read(shared, agent.session)[0]["subagent"] != attended
    assert "page the orders" in said(shared, agent.session)


def test_an_accepted_plan_goes_on_from_the_talk_that_made_it(shared, claude):
    plan = "# Plan: Sign releases\nNever skip the audit."
    claude.answer("planned").row("progress", parentUuid=None)
    claude.prompt(
        f"Implement the following plan:\n\n{plan}\n\nUser feedback on this plan: be quick"
    )
    assert typed(shared, claude) == [
        "go",
        "Implement the following plan: Sign releases",
        "be quick",
    ]
    assert plan in said(shared, claude.session)


def test_a_result_written_before_its_call_is_no_rewind(shared, claude):
    claude.command("make", "broken", 1).answer("it fails")
    prompt, call, result, *rest = claude.path.read_bytes().splitlines(keepends=True)
    claude.path.write_bytes(b"".join((prompt, result, call, *rest)))
    assert typed(shared, claude) == ["go"]
    assert [each.failed for each in done(shared, claude.session)] == [True]


def test_colours_are_taken_out(shared):
    output = "\x1b[1;31merror\x1b[0m: see \x1b]8;;file:///a\x1b\\a.rs\x1b]8;;\x07\x1b(B"
    agent = Pi(shared.user_home).command("cargo build", output)
    imported(shared, agent)
    assert said(shared, agent.session) == ["error: see a.rs"]


def test_early_versions_titles_are_read(shared):
    agent, other = (
        ClaudeCode(shared.user_home).prompt("go"),
        {"type": "summary", "summary": "Other"},
    )
    own = {"type": "summary", "summary": "Kiln timer", "leafUuid": agent.leaf}
    opening = [own, *(other | {"leafUuid": new_id()} for _ in range(30))]
    agent.path.write_bytes(jsonl(opening) + agent.path.read_bytes())
    codex = Codex(shared.user_home).prompt("go").event("thread_name_updated", thread_name="A FAQ")
    codex.event("collab_waiting_end").line("realtime_item", {})
    imported(shared, agent.note("bridge-session"), codex)
    names = [read(shared, each.session)[0]["name"] for each in (agent, codex)]
    assert names == ["Kiln timer", "A FAQ"]


def test_a_rollout_without_envelopes_is_read(shared):
    def message(role, text):
        return {"type": "message", "id": None, "role": role, "content": [{"text": text}]}

    agent = Codex(shared.user_home)
    place = "<environment_context>\nCurrent working directory: /srv/old\n</environment_context>"
    header = {"id": agent.session, "timestamp": tick(), "instructions": None}
    items = [message("user", place), message("user", "go"), message("assistant", "gone")]
    agent.path.write_bytes(jsonl([header, {"record_type": "state"}, *items]))
    assert typed(shared, agent) == ["go"]
    assert read(shared, agent.session)[0]["cwd"] == "/srv/old"
    assert said(shared, agent.session) == ["go", "gone"]


def test_pis_moved_sessions_are_found_and_an_empty_file_is_no_problem(daemon):
    first, second = (Pi(daemon.root / name).prompt(name).path.parent for name in ("a", "b"))
    (first / "empty.jsonl").touch()
    settings = daemon.user_home / ".pi/agent/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"sessionDir": str(first)}))
    daemon.environment["PI_CODING_AGENT_SESSION_DIR"] = str(second)
    result = daemon.json("import")
    assert (result["entries"], result["problems"]) == (2, [])


@pytest.mark.parametrize("build", [ClaudeCode, Codex])
def test_a_subagents_worktree_does_not_move_its_parent(shared, project, build):
    agent, worktree = build(shared.user_home, project.cwd), f"{project.cwd}-helper"
    for command in ("init -q", "commit -q --allow-empty -m x", f"worktree add -q {worktree}"):
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.org")
        shared.run("git", "-C", str(project.cwd), *identity, *command.split())
    start(shared, agent)
    for event in ("PreToolUse", "SubagentStop"):
        hook(shared, agent, event, agent_id="a1", cwd=worktree, tool_name="Edit")
    assert read(shared, agent.session)[0]["cwd"] == str(project.cwd)


def test_a_folder_that_is_removed_and_made_again_is_still_followed(daemon):
    agent = ClaudeCode(daemon.user_home).prompt("before")
    start(daemon, agent)
    daemon.settle()
    shutil.rmtree(agent.path.parent)
    agent.path.parent.mkdir()
    agent.prompt("after")
    eventually(lambda: "after" in said(daemon, agent.session))
    agent.prompt("later")
    eventually(lambda: "later" in said(daemon, agent.session))
