import pytest

from recalld.features.sessions.activity import Ran, Touched
from tests.support.samples import outside_data
from tests.support.transcripts import ClaudeCode, done, imported, read, said

REMINDER = "<system-reminder>\nBe brief.\n</system-reminder>"


@pytest.fixture
def claude(shared):
    return ClaudeCode(shared.user_home)


def text(words):
    return {"type": "text", "text": words}


def test_parallel_results_stay_on_the_branch_and_a_rewind_leaves_it(shared, claude):
    old = claude.attach("date").prompt("start").leaf
    claude.tools(*(("Bash", {"command": "ls"}, f"result {n}", False) for n in range(3)))
    first_call = claude.path.read_text().split('"uuid": "')[3][:36]
    claude.attach("hook_success", parentUuid=first_call).answer("listed")
    fork_point = claude.leaf
    claude.prompt("wrong turn").command("make", "undone").answer("oops")
    imported(shared, claude)
    claude.leaf = fork_point
    claude.attach("date").prompt("right turn")
    claude.respond({"type": "tool_use", "id": "t", "name": "Read"})
    call = claude.leaf
    claude.row("progress", parentUuid=old)
    claude.prompt([{"type": "tool_result", "tool_use_id": "t", "content": "read"}], parentUuid=call)
    imported(shared, claude)
    kept = ["start", "result 0", "result 1", "result 2", "listed", "right turn", "read"]
    assert said(shared, claude.session, active_only=True) == kept
    assert "wrong turn" in said(shared, claude.session)

    claude.leaf = None
    imported(shared, claude.prompt("from scratch"))
    assert said(shared, claude.session, active_only=True) == ["from scratch"]


def test_only_the_users_own_words_are_kept(shared, claude):
    slash = "<command-name>/{0}</command-name>\n<command-args>{1}</command-args>"
    claude.prompt([text(REMINDER), text("<ide_opened_file>a.py</ide_opened_file>"), text("one")])
    claude.prompt(f"{REMINDER}\nwhat is a <system-reminder>?\n{REMINDER}")
    claude.prompt("a skill's body", isMeta=True).prompt("from a hook", rowSource="hook")
    claude.prompt("<local-command-stdout>Set model</local-command-stdout>")
    claude.prompt(slash.format("model", "large")).prompt(slash.format("compact", "keep prices"))
    claude.prompt("<command-message>fix</command-message>\n" + slash.format("fix", "cart"))
    claude.prompt([text("[Request interrupted by user for tool use]")])
    claude.attach("hook_additional_context", content=["injected"])
    claude.attach("queued_command", prompt="<task-notification>done</task-notification>")
    claude.attach("queued_command", prompt=[text("typed mid-turn")])
    claude.note("queue-operation", content="typed mid-turn")
    claude.note("api-request-blob", message={"role": "user", "content": "one"})
    claude.respond(text("API Error: 500"), model="<synthetic>")
    claude.respond({"type": "thinking", "thinking": "", "signature": "c2ln"})
    claude.tools(("Read", {}, f"1\t{REMINDER} in a file\n\n{REMINDER}\n{REMINDER}\n", False))
    imported(shared, claude)
    assert said(shared, claude.session, active_only=True) == [
        "one",
        "what is a <system-reminder>?",
        "/compact keep prices",
        "/fix cart",
        "typed mid-turn",
        f"1\t{REMINDER} in a file",
    ]


def test_commands_of_the_user_in_the_background_and_with_long_output(shared, claude):
    claude.prompt("<bash-input>make</bash-input>")
    claude.prompt("<bash-stdout>a &lt; b</bash-stdout><bash-stderr></bash-stderr>")
    preview = ("Bash", {"command": "seq 9"}, "<persisted-output>1</persisted-output>", False)
    claude.tools(preview, toolUseResult={"stdout": "1 to 9"})
    imported(shared, claude.command("make test", "Command running in background with ID: b1"))
    assert [each.failed for each in done(shared, claude.session)] == [False, False, None]
    notice = f"<tool-use-id>{claude.call}</tool-use-id><summary>failed with exit code 5</summary>"
    claude.attach("queued_command", prompt=f"<task-notification>{notice}</task-notification>")
    imported(shared, claude)
    assert done(shared, claude.session) == [
        Ran("make", False, "a < b"),
        Ran("seq 9", False, "1 to 9"),
        Ran("make test", True, "Exit code 5"),
    ]


def test_the_branch_runs_through_every_kind_of_compaction(shared, claude):
    claude.prompt("first").boundary(logicalParentUuid="never-written")
    claude.prompt("by a plugin", rowSource="hook").prompt("second")
    tail = claude.leaf
    claude.boundary(compactMetadata={"preservedSegment": {"tailUuid": tail, "anchorUuid": "sum"}})
    summary = (
        f"This session is being continued from before.\n\n{REMINDER}\nthe gist\n\n"
        "If you need specific details from before compaction, read on."
    )
    claude.prompt(summary, isCompactSummary=True, uuid="sum").prompt("third", parentUuid=tail)
    imported(shared, claude)
    blocks = read(shared, claude.session, active_only=True)[1]
    assert [(each["text"], each.get("compaction", False)) for each in blocks] == [
        ("first", False),
        ("by a plugin", True),
        ("second", False),
        ("the gist", True),
        ("third", False),
    ]


def test_a_fork_adds_only_what_is_its_own(shared, claude):
    imported(shared, claude.prompt("shared").answer("also shared"))
    fork = claude.fork().prompt("own")
    assert imported(shared, fork)["entries"] == 1
    assert said(shared, fork.session, active_only=True) == ["shared", "also shared", "own"]
    assert read(shared, fork.session)[0]["parent"] == claude.session


def test_the_name_that_the_user_gave_wins(shared, claude):
    imported(shared, claude.note("ai-title", aiTitle="guessed").prompt("hello"))
    assert read(shared, claude.session)[0]["name"] == "guessed"
    imported(shared, claude.note("custom-title", customTitle="chosen"))
    imported(shared, claude.note("ai-title", aiTitle="guessed again"))
    assert read(shared, claude.session)[0]["name"] == "chosen"


def test_unknown_lines_are_reported_and_keep_the_branch_whole(shared, claude):
    claude.prompt("before").note("novelty").row("novelty").respond({"type": "hologram"})
    claude.row("user", message={"content": 7}).prompt("after")
    result = shared("session.import", paths=[str(claude.path)])
    assert [problem["line"] for problem in result["problems"]] == [2, 3, 4, 5]
    assert result["unknown_lines"] == 4
    assert said(shared, claude.session, active_only=True) == ["before", "after"]


def test_what_claude_code_really_writes(shared):
    result = shared("session.import", paths=[str(outside_data("captures/claude-code/projects"))])
    assert (result["files"], result["problems"], result["known_entries"]) == (6, [], 27)
    main, rewound = "11111111-1111-4111-8111-111111111111", "08f36bea-f9f2-48dc-a588-dcba719e63a5"
    assert said(shared, main) == said(shared, main, active_only=True)
    assert said(shared, main, "user")[-2:] == ["/compact keep the price decision", "Say hello"]
    activity = done(shared, main)
    assert [each.failed for each in activity if isinstance(each, Ran)] == [False, True, False]
    assert [each for each in activity if isinstance(each, Touched)] == [
        Touched("/home/dev/shop/cart.py", edited) for edited in (False, True)
    ]
    abandoned = set(said(shared, rewound)) - set(said(shared, rewound, active_only=True))
    assert abandoned == {"Also: say nothing", "Slept."}
    for child in ("a74e39b540d220403", "4e09745f-b5e4-4078-b246-c0f3de34065d"):
        assert read(shared, child)[0]["parent"] == main
    for boilerplate in ("memory via", "Use cents", "Compacted", "scripted failure", "hand-back"):
        assert shared("session.search", query=boilerplate)["hits"] == []
