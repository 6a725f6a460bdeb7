"""What an agent is told at a subagent's start and after its tool calls, through real hooks."""

import shutil

import pytest

from tests.support.hooks import ask, end, hook, start
from tests.support.samples import git, repository, texts
from tests.support.transcripts import REFUSED, ClaudeCode, Codex, Pi, imported

NO_DRIVER = "ModuleNotFoundError: No module named 'tariffdb'"
INSTALL = "pip install tariffdb-binary"


@pytest.fixture
def shop(shared, tmp_path):
    shared.configure("")
    folder = repository(tmp_path / "shop")
    (folder / "cart.py").write_text("def line_total(): ...")
    return folder


@pytest.fixture(params=[ClaudeCode, Codex])
def agent(request, shared, shop):
    agent = request.param(shared.user_home, shop)
    start(shared, agent)
    return agent


def given(daemon, agent):
    listed = daemon("recall.injections", session=agent.session)["injections"]
    assert not any("approximate" in hit.get("labels", ()) for e in listed for hit in e["hits"])
    return [(each["occasion"], each.get("subagent")) for each in listed]


def remember(daemon, shop, kind, content):
    return daemon("memory.add", content=content, kind=kind, scope="project", cwd=str(shop))


def test_a_subagent_gets_the_rules_and_pins_and_its_parent_still_hears_of_them(shared, shop, agent):
    assert hook(shared, agent, "SubagentStart", agent_id="early").raw == ""
    remember(shared, shop, "rule", "Prices are in pence")
    remember(shared, shop, "pin", "The ledger is frozen")
    told = hook(shared, agent, "SubagentStart", agent_id="a1").context
    assert told.splitlines()[1:-1] == [
        "The user's standing rules:",
        "- Prices are in pence",
        "Pinned by the user:",
        "- The ledger is frozen",
    ]
    assert hook(shared, agent, "UserPromptSubmit", agent_id="a1", prompt="Count pence").raw == ""
    assert "Prices are in pence" in ask(shared, agent, "Go on").context
    assert given(shared, agent) == [("start", None), ("subagent", "a1"), ("rules", None)]
    assert "to the subagent a1" in shared.recall("injected", agent.session).stdout

    shared.configure("[agents]\nsubagents = false")
    assert hook(shared, agent, "SubagentStart", agent_id="a2").raw == ""


def earlier(daemon, shop, *steps, kind=ClaudeCode):
    """A step is a command that passes, a command with its error, or a method's name and text."""
    past = kind(daemon.user_home, shop).prompt("Get the tariff tests to run again")
    for step in steps:
        match step:
            case ("edit" | "answer" | "prompt" as method, text):
                getattr(past, method)(text)
            case ("refused", words):
                past.tools(("Edit", {"file_path": f"{shop}/cart.py"}, REFUSED + words, True))
            case ("write", path, text):
                past.tools(("Write", {"file_path": f"{shop}/{path}", "content": text}, "", False))
            case (command, error):
                past.command(command, error, 1)
            case command:
                past.command(command, "ok")
    imported(daemon, past.answer("That is all for today."))
    return past


def mended(daemon, shop, **options):
    return earlier(daemon, shop, ("pytest", NO_DRIVER), INSTALL, "pytest", **options)


def ran(daemon, agent, command, output, exit_code=1, **fields):
    """What the hook after the command adds to its result."""
    agent.command(command, output, exit_code)
    event = "PostToolUse"
    if agent.harness == "codex":
        fields["tool_response"] = output
    elif exit_code:
        event, fields["error"] = "PostToolUseFailure", f"Exit code {exit_code}\n{output}"
    else:
        fields["tool_response"] = {"stdout": output, "stderr": ""}
    call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": agent.call}
    return hook(daemon, agent, event, **call, **fields).context


def remedy(daemon, shop, output=NO_DRIVER, command="pytest"):
    """The last line that a new session is told after a failure."""
    report = {"session": ClaudeCode(daemon.user_home).session, "harness": "pi", "cwd": str(shop)}
    call = {"tool": "bash", "arguments": {"command": command}, "output": output, "failed": True}
    lines = daemon("agent.report", **report, **call, occasion="result")["text"].splitlines()
    return lines[-2].removeprefix("> ") if lines else None


def test_a_known_error_gets_its_remedy_once_for_each_context(shared, shop, agent):
    mended(shared, shop, kind=Pi)
    told = ran(shared, agent, "pytest -k night", f"collecting\n{NO_DRIVER}")
    assert told.splitlines()[3:-1] == [f"> {NO_DRIVER}", f"> It passed after `{INSTALL}`."]
    handle = told.splitlines()[2].strip("[]").split(" | ")[-1]
    assert shared("id.resolve", id=handle)["handle"] == handle
    assert ran(shared, agent, "pytest", NO_DRIVER) == ""
    assert ran(shared, agent, "pytest", NO_DRIVER, agent_id="a1") == told
    assert ran(shared, agent, "pytest", NO_DRIVER, agent_id="a1") == ""
    assert given(shared, agent)[1:] == [("failure", None), ("failure", "a1")]

    start(shared, agent.compact("The tests do not run."), "compact")
    assert ran(shared, agent, "pytest", NO_DRIVER) == told


def test_a_remedy_comes_with_its_sessions_caveat(shared, shop, agent):
    caveat = "Run in a sandbox. [recalld:local-only]On kestrel.[/recalld:local-only]"
    shared("session.update", session=mended(shared, shop).session, extra_context=caveat)
    told = ran(shared, agent, "pytest", NO_DRIVER)
    assert "| note: Run in a sandbox." in told and "kestrel" not in told


def test_only_a_command_that_may_have_failed_is_answered(shared, shop, agent):
    mended(shared, shop)
    assert ran(shared, agent, "python show_log.py", NO_DRIVER, 0) == ""
    assert ran(shared, agent, "cat ci.log | grep Error", NO_DRIVER, 0) == ""
    assert INSTALL in ran(shared, agent, "pytest 2>&1 | tail", NO_DRIVER, 0)


def test_codex_is_answered_before_its_rollout_has_the_exit_code(shared, shop):
    mended(shared, shop)
    output = f"\ud83d {'.' * 100_000}\n{NO_DRIVER}"
    call = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "tool_use_id": "unwritten"}
    told = hook(shared, Codex(shared.user_home, shop), "PostToolUse", **call, tool_response=output)
    assert INSTALL in told.context


FAILS = ("pytest", NO_DRIVER)
WHY = "The fix is to import tariffdb lazily, because that module is optional."


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([FAILS, "ls", "git status", INSTALL, "pytest -v"], f"It passed after `{INSTALL}`."),
        ([FAILS, "pip install tariff", FAILS, INSTALL, "pytest"], f"It passed after `{INSTALL}`."),
        ([FAILS, ("pip install db", "no"), INSTALL, "pytest"], f"It passed after `{INSTALL}`."),
        ([FAILS, "make drivers", "pytest"], "It passed after `make drivers`."),
        ([FAILS, "PYTHONPATH=lib pytest"], "It passed as `PYTHONPATH=lib pytest`."),
        (
            [FAILS, ("answer", "No luck."), ("prompt", "Tariff tests need uv"), "uv run pytest"],
            "It passed as `uv run pytest`.",
        ),
        (
            [FAILS, INSTALL, ("pytest", "KeyError: 'night'"), ("edit", "rates.py"), "pytest"],
            f"It passed after `{INSTALL}`.",
        ),
        (
            [FAILS, ("edit", "pyproject.toml"), "pytest"],
            "It passed after an edit of pyproject.toml.",
        ),
        (
            [FAILS, ("edit", "db.py"), "pytest", ("answer", WHY)],
            f"It passed after an edit of db.py. {WHY}",
        ),
        ([FAILS, ("edit", "db.py"), "pytest"], None),
        ([FAILS, INSTALL, FAILS], None),
        ([FAILS, INSTALL], None),
        ([FAILS, "pytest"], None),
        ([FAILS, "ruff format", "pytest"], None),
        ([FAILS, INSTALL, "pytest tests/other"], None),
        ([FAILS, INSTALL, "pytest | grep ok"], None),
        ([("git commit -m x", NO_DRIVER), "git commit --no-verify -m x"], None),
    ],
)
def test_what_counts_as_a_remedy(shared, shop, steps, expected):
    earlier(shared, shop, *steps)
    assert remedy(shared, shop) == expected


@pytest.mark.parametrize(
    "line",
    [
        "[lint] ERROR task failed",
        "make: *** [Makefile:4: test] Error 1",
        "FAILED test_tariff.py::test_night",
        'error: script "test" exited with code 1',
        "AssertionError: expected true",
        "Error: No such file or directory",
    ],
)
def test_a_generic_line_matches_nothing(shared, shop, line):
    earlier(shared, shop, ("pytest", line), INSTALL, "pytest")
    assert remedy(shared, shop, line) is None


def test_an_error_is_known_by_its_words_wherever_it_happens(shared, shop, tmp_path):
    error = "\x1b[31merror: cannot open {}/tariff.db after {}ms\x1b[0m"
    earlier(shared, shop, ("pytest", error.format(shop, 31)), f"{shop}/seed.sh", "pytest")
    assert remedy(shared, shop, error.format("/b/c", 7)) == "It passed after `./seed.sh`."
    assert remedy(shared, shop, error.format(shop, 31).replace("tariff", "ledger")) is None
    assert remedy(shared, repository(tmp_path / "other"), error.format(shop, 31)) is None


def test_a_remedy_that_has_failed_since_is_not_offered_until_it_works_again(shared, shop):
    earlier(shared, shop, FAILS, "uv run pytest")
    assert remedy(shared, shop, command="uv run pytest -k night") is None
    mended(shared, shop)
    earlier(shared, shop, FAILS, INSTALL, FAILS)
    assert remedy(shared, shop) == "It passed as `uv run pytest`."
    mended(shared, shop)
    assert remedy(shared, shop) == f"It passed after `{INSTALL}`."


def test_what_agents_find_at_once_by_themselves_is_not_said(shared, shop, agent):
    mended(shared, shop)
    assert ran(shared, agent.prompt("Run the tariff tests"), "pytest", NO_DRIVER)
    end(shared, agent.command(INSTALL, "ok").command("pytest", "ok").answer("They pass."))
    assert remedy(shared, shop)
    mended(shared, shop)
    assert remedy(shared, shop) is None
    earlier(shared, shop, FAILS, "cat setup.py", INSTALL, "pytest")
    assert remedy(shared, shop)


def test_a_remedy_is_found_across_flushes_and_goes_with_a_rewind(shared, shop):
    past = earlier(shared, shop, FAILS, INSTALL)
    before = past.leaf
    imported(shared, past.prompt("Run the tariff tests").command("pytest", "ok").answer("Fine."))
    assert remedy(shared, shop)
    past.leaf = before
    imported(shared, past.prompt("Leave the tests").answer("As you like."))
    assert remedy(shared, shop) is None


def test_a_session_is_not_told_what_it_did_itself(shared, shop):
    past = mended(shared, shop)
    assert ran(shared, past, "pytest", NO_DRIVER) == ""
    assert INSTALL in ran(shared, past, "pytest", NO_DRIVER, agent_id="a1")
    end(shared, past)


@pytest.mark.parametrize(
    "settings",
    ["agents.failures = false", "auto_recall.enabled = false", 'auto_recall.tags = ["billing"]'],
)
def test_the_failure_cue_obeys_the_settings(shared, shop, settings):
    mended(shared, shop)
    shared.configure(settings)
    assert remedy(shared, shop) is None


def test_remedies_keep_what_is_private_or_purged_and_outlast_a_rebuild(daemon, tmp_path):
    shop = repository(tmp_path / "shop")
    past = earlier(
        daemon,
        shop,
        FAILS,
        "pip install '[recalld:local-only]kestrel[/recalld:local-only]'",
        "pytest",
    )
    assert "kestrel" not in (remedy(daemon, shop) or "")
    daemon("purge", session=past.session)
    assert remedy(daemon, shop) is None
    mended(daemon, shop)
    daemon("purge", text="tariffdb-binary")
    assert "tariffdb-binary" not in (told := remedy(daemon, shop))
    assert daemon.files_holding("tariffdb-binary") == []
    shutil.rmtree(daemon.user_home / ".claude")
    assert remedy(daemon.rebuild(), shop) == told


def test_without_a_daemon_a_tool_hook_says_nothing(stopped):
    assert ran(stopped, ClaudeCode(stopped.user_home), "pytest", NO_DRIVER) == ""


DECISION = "Totals in cart.py stay in pence because floats lost a penny on refunds."
ORDER = "Never round the line totals before the discount."
UNDONE = "I reverted the cache of night rates because it served stale tariffs."
CART, RATES = ("write", "cart.py", "def line_total(): ..."), ("write", "rates.py", "NIGHT = 2")


def read(daemon, agent, path, **fields):
    if agent.harness == "codex":
        return ran(daemon, agent, f"sed -n '1,80p' {path}", "pass", 0, **fields)
    call = {"tool_name": "Read", "tool_input": {"file_path": f"{agent.cwd}/{path}"}}
    response = {"type": "text", "file": {"content": "pass"}}
    return hook(daemon, agent, "PostToolUse", **call, tool_response=response, **fields).context


def note(daemon, shop):
    """The heading and the text that a new session gets with cart.py."""
    daemon.configure("agents.files = true")
    report = {"session": ClaudeCode(daemon.user_home).session, "harness": "pi", "cwd": str(shop)}
    call = {"tool": "read", "arguments": {"path": "./cart.py"}, "failed": False}
    lines = daemon("agent.report", **report, **call, occasion="result")["text"].splitlines()
    return (lines[2].split(" | ")[1:-1], lines[3].removeprefix("> ")) if lines else None


def test_a_file_gets_one_short_note_at_its_first_read_if_that_is_switched_on(shared, shop, agent):
    earlier(shared, shop, CART, ("answer", UNDONE))
    earlier(shared, shop, CART, RATES, ("answer", DECISION))
    assert read(shared, agent, "cart.py") == ""
    shared.configure("agents.files = true")
    assert read(shared, agent, "rates.py") == ""
    assert UNDONE in read(shared, agent, "cart.py")
    assert read(shared, agent, "cart.py") == ""
    assert UNDONE in read(shared, agent, "cart.py", agent_id="a1")
    assert given(shared, agent)[1:] == [("file", None), ("file", "a1")]
    last = shared("recall.injections", session=agent.session)["injections"][-1]
    assert texts(last) == [UNDONE]
    assert shared("recall.injections", session=agent.session)["injections"][-1]["tokens"] <= 80


SYMBOL = "`line_total` deliberately ignores vouchers, which the checkout applies."


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([CART, RATES, ("answer", DECISION)], (["assistant"], DECISION)),
        ([CART, RATES, ("answer", SYMBOL)], (["assistant"], SYMBOL)),
        ([CART, ("answer", "Done."), ("prompt", ORDER), CART], (["user"], ORDER)),
        ([("refused", ORDER), CART, RATES, ("answer", DECISION)], (["user"], ORDER)),
        ([CART, RATES, ("answer", UNDONE)], None),
        ([CART, ("answer", "Done."), ("prompt", ORDER), CART, RATES], None),
        ([CART, ("answer", "I added line totals to cart.py, and all tests pass.")], None),
        ([CART, ("answer", "I reverted cart.py temporarily, so that the test would fail.")], None),
    ],
)
def test_what_counts_as_a_note_on_a_file(shared, shop, steps, expected):
    earlier(shared, shop, *steps)
    assert note(shared, shop) == expected


def test_a_note_holds_in_every_worktree_and_after_later_flushes(shared, shop, tmp_path):
    git(shop, "worktree", "add", tmp_path / "fix")
    past = earlier(shared, shop, CART, ("prompt", "Explain the ledger format"), ("answer", SYMBOL))
    for topic in ("invoice", "voucher", "receipt"):
        imported(shared, past.prompt(f"Describe the {topic} printer").answer("It is plain text."))
    assert note(shared, tmp_path / "fix")[1] == SYMBOL


def test_a_claim_is_told_once_when_its_file_is_read(shared, shop, agent):
    owner = ClaudeCode(shared.user_home, shop)
    start(shared, owner)
    shared("claim.acquire", session=owner.session, file="cart.py")
    assert read(shared, owner, "cart.py") == read(shared, agent, "rates.py") == ""
    told = read(shared, agent, "cart.py")
    assert f"cart.py is claimed by the claude-code session {owner.session}" in told
    assert read(shared, agent, "cart.py") == ""
    assert read(shared, agent, "cart.py", agent_id="a1") == told
    shared.configure("agents.peers = false")
    assert read(shared, agent, "cart.py", agent_id="a2") == ""
