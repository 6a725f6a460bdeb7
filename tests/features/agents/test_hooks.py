import json
import shutil
from pathlib import Path

import pytest

import recalld_protocol
from tests.support.daemon import eventually
from tests.support.hooks import Harness, ask, end, hook, start
from tests.support.samples import git, outside_data, record, repository, texts, tool_use
from tests.support.transcripts import ClaudeCode, Codex, said

HARNESSES = pytest.mark.parametrize("kind", [ClaudeCode, Codex])


def test_a_session_starts_with_guidance_and_its_own_projects_rules(daemon):
    lark, wren = repository(daemon.root / "lark"), repository(daemon.root / "wren")
    daemon("memory.add", content="answer briefly", kind="rule")
    daemon("memory.add", content="indent with tabs", kind="rule", cwd=str(lark))
    daemon("memory.add", content="the ledger is frozen", kind="pin", cwd=str(wren))
    agent = Codex(daemon.user_home, wren)

    context = start(daemon, agent).context

    assert "recall_remember" in context
    assert "- answer briefly" in context and "- the ledger is frozen" in context
    assert "tabs" not in context
    given = daemon("recall.injections", session=agent.session)
    assert [texts(each) for each in given["injections"]] == [
        ["answer briefly", "the ledger is frozen"]
    ]
    assert 50 < given["tokens"] < len(context) / 2
    assert "on start" in daemon.recall("injected").stdout

    other = ClaudeCode(daemon.user_home, lark)
    start(daemon, other)
    start(daemon, other, "compact")
    more = daemon("recall.injections", session=other.session)
    cost = daemon("agent.cost", days=2)
    assert sum(day["tokens"] for day in cost["days"]) == given["tokens"] + more["tokens"]
    assert {each["occasion"] for each in cost["cues"]} == {"start", "compacted"}
    assert sum(each["tokens"] for each in cost["cues"]) == given["tokens"] + more["tokens"]
    assert [tuple(each.values()) for each in cost["sessions"]] == [
        (other.session, "claude-code", 2, more["tokens"]),
        (agent.session, "codex", 1, given["tokens"]),
    ]


def test_a_prompt_brings_changed_rules_once_and_recall(daemon):
    kept = daemon("memory.add", content="answer briefly", kind="rule")
    dropped = daemon("memory.add", content="use yarn", kind="rule")
    agent = ClaudeCode(daemon.user_home)
    start(daemon, agent)
    assert ask(daemon, agent, "thanks").raw == ""

    daemon("memory.edit", id=kept["id"], priority=90)
    daemon("memory.delete", id=dropped["id"])
    daemon("memory.add", content="use pnpm", kind="rule")
    daemon("memory.add", content="refunds retry twice because the gateway drops the first call")
    context = ask(daemon, agent, "why do refunds retry twice?").context

    assert "rules:\n- use pnpm\nThese no longer hold:\n- use yarn" in context
    assert "gateway drops" in context and "Today is" in context
    assert "briefly" not in context and "recall_remember" not in context
    assert ask(daemon, agent, "why do refunds retry twice?").raw == ""


def test_a_resumed_session_hears_which_of_its_rules_no_longer_hold(shared, tmp_path):
    rule = shared("memory.add", content="use yarn", kind="rule", cwd=str(tmp_path))

    def told(occasion):
        about = {"session": "resumed", "harness": "other", "cwd": str(tmp_path)}
        return shared("agent.report", occasion=occasion, **about)

    assert "use yarn" in told("start")["standing"]
    assert told("resume")["text"] == ""
    shared("memory.edit", id=rule["id"], content="use pnpm")
    resumed = told("resume")
    assert "use pnpm" in resumed["standing"] and "no longer hold:\n- use yarn" in resumed["text"]
    assert told("prompt")["text"] == told("resume")["text"] == ""


def test_a_session_starts_with_word_of_a_pause_or_an_upgrade(stopped):
    package = Path(recalld_protocol.__file__).parent
    installed = shutil.copytree(package, stopped.root / "site" / package.name)
    stopped.environment["PYTHONPATH"] = str(installed.parent)
    stopped.start()

    def warnings():
        return stopped("agent.report", session="s", harness="other", occasion="start")["warnings"]

    assert warnings() == []
    stopped("retention.pause")
    (installed / "__init__.py").touch()
    paused, upgraded = warnings()
    assert "recall resume" in paused and "recall restart" in upgraded
    assert stopped("status")["warnings"] == [upgraded]


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("cd shop && recall search port 2>&1 | head", False),
        ("recall memory list; recall rules\n", False),
        ("recall lease run build -- make", True),
        ("make && recall status", True),
        ("cd shop", True),
    ],
)
def test_what_the_command_prints_is_not_recorded_again(shared, command, kept):
    record(shared, command, *tool_use("bash", {"command": command}, "the port is 7421"))
    assert bool(shared("session.search", query="7421", session=command)["hits"]) == kept


def test_a_missed_start_is_made_up_for_at_the_first_prompt(daemon):
    daemon("memory.add", content="answer briefly", kind="rule")
    agent = Codex(daemon.user_home)
    assert "- answer briefly" in ask(daemon, agent, "hello").context
    assert ask(daemon, agent, "hello").raw == ""


def test_output_fits_the_cap_and_ends_on_a_whole_item(daemon):
    notes = [f'note {number} 🦀🦀 says "価格"\nand goes on. END' for number in range(300)]
    for note in ("big " * 15_000, *notes):
        daemon("memory.add", content=note, kind="pin")
    daemon("memory.add", content="answer briefly", kind="rule")
    agent = ClaudeCode(daemon.user_home)

    answer = start(daemon, agent)

    assert 8000 < len(answer.raw.encode()) < 10_000
    shown = answer.context.count("- note ")
    assert answer.context.count("END") == shown and "answer briefly" in answer.context
    assert f"END\n{301 - shown} more did not fit. Read them with" in answer.context
    assert ask(daemon, agent, "go on").raw == ""
    hits = daemon("recall.injections", session=agent.session)["injections"][0]["hits"]
    assert sum(hit.get("labels") == ["omitted"] for hit in hits) == 301 - shown


def test_recall_fits_the_cap_whatever_its_token_setting(daemon):
    daemon.configure("[auto_recall]\nmax_tokens = 100000\nbudget = 'high'\npreamble = 'Notes.'")
    for number in range(25):
        words = " ".join(f"語{number}x{each}" for each in range(90))
        daemon("memory.add", content=f"the pallet scanner firmware {words}")
    agent = ClaudeCode(daemon.user_home)

    answer = ask(daemon, agent, "which firmware for the pallet scanner?")

    assert 7000 < len(answer.raw.encode()) < 10_000
    assert answer.context.endswith("</recalld-memory>") and "\nNotes. Today" in answer.context


@HARNESSES
def test_the_daemon_follows_the_transcript_with_no_further_hook(daemon, kind):
    agent = kind(daemon.user_home)
    start(daemon, agent)
    agent.prompt("the walnut migration is done").answer("Noted.")

    eventually(lambda: len(said(daemon, agent.session)) == 2)
    assert daemon("recall", query="walnut")["hits"] == []
    end(daemon, agent)
    assert texts(daemon("recall", query="walnut"))[0] == "the walnut migration is done"

    agent.answer("A late line about herons.")
    eventually(lambda: daemon("recall", query="herons")["hits"])
    daemon.stop()
    agent.prompt("written while it was down: otters")
    daemon.start().settle()
    assert daemon("recall", query="otters")["hits"][0]["path"] == str(agent.path)
    assert daemon("status")["entries"] == 4


@HARNESSES
def test_subagents_are_recorded_marked_and_excludable(daemon, kind):
    agent = kind(daemon.user_home).prompt("look into the cache")
    start(daemon, agent)
    helper = agent.subagent().prompt("review it").answer("The gannet cache leaks.")
    fields = {"agent_id": helper.session, "agent_transcript_path": str(helper.path)}
    hook(daemon, agent, "SubagentStop", **fields)
    end(daemon, agent)

    hit = daemon("recall", query="gannet")["hits"][0]
    assert (hit["session"], hit["labels"]) == (helper.session, ["subagent"])
    daemon.configure("[retention]\nsubagents = false")
    assert daemon("session.flush", again=True)["sessions"] == 1
    assert daemon("recall", query="gannet")["hits"] == []


@HARNESSES
def test_after_a_compaction_the_brief_holds_this_sessions_work(shared, tmp_path, kind):
    shop = repository(tmp_path / "shop")
    agent, parallel = kind(shared.user_home, shop), kind(shared.user_home, shop)
    for each in (agent, parallel):
        start(shared, each)
    parallel.prompt("rewrite the mailer, never touch smtp.py").edit(shop / "mailer.py")
    agent.prompt("Make the night tariff configurable").command("ls").edit(shop / "tariff.py")
    agent.command("make check", "connecting\nerror: no database", 2).command("make check DB=lite")
    agent.prompt("Good. leave vendor/ alone").edit(shop / "missed.py", failed=True)
    hook(shared, agent, "PreCompact", trigger="auto")
    agent.compact("A summary.")

    context = start(shared, agent, "compact").context

    assert "> Goal: Make the night tariff configurable" in context
    assert "> The user's constraints: leave vendor/ alone" in context
    assert "> Files edited: tariff.py" in context
    assert "> Commands that failed: `make check` → error: no database" in context
    assert "> Commands that passed: `make check DB=lite`" in context
    assert "mailer" not in context and "recall_remember" in context
    (brief,) = shared("recall.injections", session=agent.session)["injections"][-1]["hits"]
    assert brief["labels"] == ["brief"] and "vendor/" in brief["text"]


def test_a_killed_agents_work_is_handed_off_but_never_a_live_ones(daemon, today):
    shop = repository(daemon.root / "shop")
    git(shop, "worktree", "add", daemon.root / "other")
    first = ClaudeCode(daemon.user_home, shop)
    with Harness(daemon, first) as claude:
        claude.hook("SessionStart", source="startup")
        first.prompt("add a night rate to the tariff").edit(shop / "tariff.py")
        first.command("pytest", "..F\nFAILED test_tariff.py::test_night_rate", 1)
        early = Codex(daemon.user_home, shop)
        context = start(daemon, early).context
        assert "night" not in context
        assert f"[claude-code | session {first.session} | branch main | in {shop}]" in context
        end(daemon, early)
        # The daemon still knows the process after a restart.
        daemon.restart()
        assert [agent["session"] for agent in daemon("agent.list")["agents"]] == [first.session]
        claude.kill()
    eventually(lambda: daemon("recall", query="night rate")["hits"])

    assert "night" not in start(daemon, Codex(daemon.user_home, daemon.root / "other")).context
    assert "night" not in start(daemon, ClaudeCode(daemon.user_home, shop), "clear").context
    assert "test_night_rate" in daemon.recall("handoff", cwd=shop).stdout
    second = Codex(daemon.user_home, shop)
    context = start(daemon, second).context
    for wanted in ("stopped mid-task", "add a night rate", "tariff.py", "test_night_rate"):
        assert wanted in context

    second.prompt("yes, go on with it")
    assert "night" not in start(daemon, Codex(daemon.user_home, shop)).context


def test_finished_work_is_not_handed_off(shared, tmp_path, today):
    shop = repository(tmp_path / "shop")
    done = ClaudeCode(shared.user_home, shop).prompt("add a night rate to the tariff")
    done.command("pytest", "FAILED", 1).command("pytest").answer("Done.")
    end(shared, done)
    assert "night" not in start(shared, Codex(shared.user_home, shop)).context
    assert shared("agent.handoff", cwd=str(shop)) == {"session": None, "text": ""}


def test_an_agent_whose_process_is_unknown_is_lost_when_it_falls_silent(daemon):
    daemon.configure("[agents]\nsilence_minutes = 0.005")
    agent = Codex(daemon.user_home).prompt("the walnut migration")
    start(daemon, agent)
    eventually(lambda: daemon("recall", query="walnut")["hits"])
    assert daemon("agent.list")["agents"] == []


def test_what_was_injected_is_not_recorded_again(daemon):
    daemon("memory.add", content="answer briefly", kind="rule")
    daemon("memory.add", content="the cache port is 7421")
    context = ask(daemon, ClaudeCode(daemon.user_home), "which port has the cache?").context
    assert "7421" in context and "briefly" in context

    record(daemon, "echo", f"my own words\n{context}")

    assert [text.strip() for text in said(daemon, "echo")] == ["my own words"]


def test_a_stalled_transcript_is_named_and_the_next_session_is_warned(daemon):
    agent = ClaudeCode(daemon.user_home).prompt("fine so far")
    start(daemon, agent)
    assert daemon("capture.status")["stalls"] == []
    for number in range(40):
        agent.append({"type": "novel", "number": number})

    capture = daemon("capture.status")

    (stall,) = capture["stalls"]
    assert (stall["path"], stall["backlog_lines"]) == (str(agent.path), 40)
    assert stall["captured_at"] == capture["harnesses"][0]["captured_at"] is not None
    warning = start(daemon, Codex(daemon.user_home)).warning
    assert str(agent.path) in warning and "recall doctor" in warning and "\n" not in warning
    agent.prompt("it recovered")
    assert daemon("capture.status")["stalls"] == []


@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_every_real_payload_is_handled(daemon, harness):
    payloads = sorted(outside_data(f"captures/{harness}/hooks").glob("*.json"))
    for path in payloads:
        done = daemon.recall(
            "hook",
            harness,
            input=path.read_text(),
            environment={"RECALLD_HOOK_DEADLINE_MS": "60000"},
        )
        assert done.stderr == "" and "systemMessage" not in done.stdout, path
        assert set(json.loads(done.stdout or "{}")) <= {"hookSpecificOutput"}
    assert len(payloads) > 10


def test_capture_calls_no_model_and_opens_no_network_socket(stopped):
    stubs = stopped.root / "stubs"
    stubs.mkdir()
    for name in ("claude", "codex", "pi"):
        (stubs / name).write_text(f"#!/bin/sh\ntouch {stubs}/ran\n")
        (stubs / name).chmod(0o755)
    # Python reports every socket that the daemon makes, however briefly.
    (stubs / "sitecustomize.py").write_text(
        "import sys\n"
        "def note(event, arguments):\n"
        "    if event == 'socket.__new__' and arguments[1] in (2, 10):\n"
        f"        open('{stubs}/networked', 'w').close()\n"
        "sys.addaudithook(note)\n"
    )
    stopped.environment |= {
        "PATH": f"{stubs}:{stopped.environment['PATH']}",
        "PYTHONPATH": str(stubs),
        "ANTHROPIC_API_KEY": "dummy",
        "OPENAI_API_KEY": "dummy",
    }
    agent = ClaudeCode(stopped.start().user_home)
    ask(stopped, agent, "run them all")
    for number in range(1000):
        agent.command(f"make part{number}", "ok")
    end(stopped, agent)

    assert stopped.settle()["entries"] == 2001
    assert stopped("recall.injections", session=agent.session)["tokens"] < 300
    assert not (stubs / "ran").exists() and not (stubs / "networked").exists()
    stopped.run("python", "-c", "import socket; socket.socket(socket.AF_INET)")
    assert (stubs / "networked").exists()
