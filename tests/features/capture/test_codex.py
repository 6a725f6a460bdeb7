import json

import pytest
import zstandard

from recalld.features.sessions.activity import Ran, Touched
from tests.support.samples import outside_data, write
from tests.support.transcripts import Codex, done, imported, read, said


@pytest.fixture
def codex(shared):
    return Codex(shared.user_home)


@pytest.mark.parametrize("ordinals", [True, False], ids=["labelled", "early"])
def test_only_the_users_own_words_are_kept(shared, ordinals):
    codex = Codex(shared.user_home, ordinals=ordinals)
    codex.message("developer", ("hooks.additional_context", "injected"))
    codex.message(
        "user",
        ("agents_md.instructions", "# AGENTS.md instructions for /srv/shop\n\nUse tabs."),
        ("environments.environment_context", "<environment_context>bash</environment_context>"),
        ("user.text", "one"),
    )
    codex.message("user", ("generic.turn_aborted", "<turn_aborted>stopped</turn_aborted>"))
    codex.prompt("# Context from my IDE setup:\na.py\n## My request for Codex:\ntwo")
    shell = "<command>\nmake\n</command>\n<result>\nExit code: 2\nOutput:\nno rule\n</result>"
    codex.message("user", ("shell.user_command", f"<user_shell_command>\n{shell}"))
    imported(shared, codex)
    assert said(shared, codex.session) == ["one", "two", "Exit code 2\nno rule"]
    assert done(shared, codex.session) == [Ran("make", True, "Exit code 2\nno rule")]


def test_code_mode_stores_each_inner_call_once_and_other_scripts_whole(shared):
    codex = Codex(shared.user_home, code_mode=True).command("make kiln", "fired")
    changes = {"a.py": {"type": "add", "content": "x\n"}, "b.py": {"type": "delete"}}
    patched = {"type": "FileChange", "changes": changes, "status": "completed", "stdout": "Done."}
    codex.script("await tools.apply_patch(patch)", "{}", patched).edit("c.py", failed=True)
    imported(shared, codex.script("text(6 * 7)", "42"))
    assert said(shared, codex.session) == [
        "fired",
        "Done.",
        "apply_patch verification failed: no match",
        "42",
    ]
    assert len(shared("session.search", query="make kiln")["hits"]) == 1
    assert done(shared, codex.session)[1:] == [Touched("a.py", True), Touched("b.py", True)]


@pytest.mark.parametrize("ordinals", [True, False], ids=["events", "early"])
def test_what_recalld_answered_is_not_recorded(shared, ordinals):
    codex, quoted = Codex(shared.user_home, ordinals=ordinals), "an old memory"
    call = {"type": "McpToolCall", "server": "recalld", "tool": "search", "status": "completed"}
    call["result"] = {"content": [{"type": "text", "text": quoted}]}
    codex.script("text(await tools.mcp__recalld__search({}))", quoted, call)
    imported(shared, codex.tool("search", {}, quoted, call, namespace="mcp__recalld"))
    assert said(shared, codex.session) == ["", ""]


def test_a_command_that_outlasts_its_call_gets_its_outcome_later(shared, codex):
    running = "Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\nearly"
    imported(shared, codex.tool("exec_command", {"cmd": "make"}, running))
    assert done(shared, codex.session)[0].failed is None
    imported(shared, codex.completed(id=codex.call, **codex.execution("make", "early late", 3)))
    assert done(shared, codex.session) == [Ran("make", True, "Exit code 3\nearly late")]


@pytest.mark.parametrize(
    ("output", "completed", "failed"),
    [
        ("Wall time: 1.3 seconds\naborted by user", None, None),
        ("not now", {"type": "CommandExecution", "status": "declined"}, None),
        ("not now", {"type": "CommandExecution", "status": "declined", "exit_code": -1}, None),
        ("no shell", {"type": "CommandExecution", "status": "failed"}, True),
        (json.dumps({"output": "no", "metadata": {"exit_code": 1}}), None, True),
        ("Exit code: 0\nOutput:\nExit code: 1\nbuild failed: twice", None, False),
    ],
)
def test_how_a_failure_shows(shared, codex, output, completed, failed):
    imported(shared, codex.tool("shell", {"command": ["make"]}, output, completed))
    assert done(shared, codex.session)[0].failed is failed


def test_a_rewind_goes_on_in_a_new_file(shared, codex):
    codex.prompt("one").answer("yes").prompt("two").prompt("three")
    second = codex.rewind(codex.turns[1]).prompt("four").prompt("five")
    imported(shared, codex, second, second.rewind(second.turns[1]).prompt("six"))
    assert said(shared, codex.session, active_only=True) == ["one", "yes", "four", "six"]
    assert len(said(shared, codex.session)) == 7


def test_a_compressed_rollout_that_was_cut_off_gives_its_whole_frames(shared, tmp_path):
    codex = Codex(tmp_path).prompt("one").answer("yes").prompt("two")
    frames = list(map(zstandard.compress, codex.path.read_bytes().splitlines(keepends=True)))
    codex.path.unlink()
    codex.path.with_suffix(".jsonl.zst").write_bytes(b"".join(frames) + frames[-1][:20])
    shared("session.import", paths=[str(tmp_path / ".codex")])
    assert said(shared, codex.session) == ["one", "yes", "two"]


def test_compressed_rollouts_are_read_as_plain_ones_are(shared, tmp_path):
    first = Codex(tmp_path).prompt("one").answer("yes").prompt("two")
    second = first.rewind(first.turns[1]).prompt("three")

    def compressed(rollout):
        path = rollout.path.with_suffix(".jsonl.zst")
        path.write_bytes(zstandard.compress(rollout.path.read_bytes()))
        return path

    def importing(*paths):
        return shared("session.import", paths=list(map(str, paths)))

    packed = [compressed(first), compressed(second)]
    first.path.unlink()
    kept = second.path.rename(tmp_path / "aside")
    result = importing(tmp_path / ".codex")
    assert (result["files"], result["problems"]) == (2, [])
    assert said(shared, first.session, active_only=True) == ["one", "yes", "three"]
    assert importing(tmp_path / ".codex")["bytes_read"] == 0

    # Codex unpacks a rollout to go on with it, and packs it again later.
    kept.rename(second.path)
    assert importing(compressed(second.prompt("four")))["entries"] == 1
    assert said(shared, first.session, active_only=True) == ["one", "yes", "three", "four"]

    packed[0].write_bytes(b"not zstd\n")
    (problem,) = importing(packed[0])["problems"]
    assert problem["cause"] == "it does not decompress"


def test_early_versions_roll_back_in_place(shared):
    codex = Codex(shared.user_home, ordinals=False).prompt("one").prompt("two").prompt("three")
    imported(shared, codex.event("thread_rolled_back", num_turns=1))
    assert said(shared, codex.session, active_only=True) == ["one", "two"]
    codex.prompt("four").event("thread_rolled_back", num_turns=2).prompt("five")
    imported(shared, codex)
    assert said(shared, codex.session, active_only=True) == ["one", "five"]


def test_a_fork_names_its_parent_and_a_name_comes_from_the_index(shared, codex):
    fork = codex.prompt("shared").fork().prompt("own")
    imported(shared, codex, fork)
    names = [(fork.session, "first"), (fork.session, "second"), (codex.session, fork.session)]
    index = [{"id": id, "thread_name": name} for id, name in names]
    write(shared.user_home / ".codex/session_index.jsonl", index)
    imported(shared, fork)
    about, blocks = read(shared, fork.session)
    assert (about["parent"], about["name"], about["subagent"]) == (codex.session, "second", False)
    assert [each["text"] for each in blocks] == ["own"]


def test_unknown_lines_are_reported(shared, codex):
    codex.line("novelty", {}).item("novelty").event("novelty").completed("Novelty", "1")
    codex.message("narrator", ("unknown", "meanwhile"))
    result = shared("session.import", paths=[str(codex.prompt("after").path)])
    assert (result["unknown_lines"], said(shared, codex.session)) == (5, ["after"])


def test_what_codex_really_writes(shared):
    result = shared("session.import", paths=[str(outside_data("captures/codex/sessions"))])
    assert (result["files"], result["problems"]) == (8, [])
    direct, scripted = (
        "01a2acc5-c4be-75f1-b29a-6e3f53374a68",
        "01a2acc5-c4db-7f00-9e5a-3d8851a02db0",
    )
    for session in (direct, scripted):
        activity = done(shared, session)
        ran = [(each.command.split()[0], each.failed) for each in activity if isinstance(each, Ran)]
        assert ran == [
            ("cat", False),
            ("ls", False),
            ("python3", True),
            ("cat", True),
            ("touch", True),
            ("sleep", True),
        ]
        assert [each.edited for each in activity if isinstance(each, Touched)] == [False, True]
        assert (
            len(shared("session.search", query="now rounds. 価格 fixed", session=session)["hits"])
            == 1
        )
    assert read(shared, "01a2acc5-ebc5-7552-86c7-7409ce431326")[0]["parent"] == direct
    assert read(shared, "01a2acc6-1284-7b60-99c3-2b0729af57d8")[0]["subagent"]
    for boilerplate in ("memory via", "Use cents", "environment_context", "Wall time", "chunk_id"):
        assert shared("session.search", query=boilerplate)["hits"] == []
