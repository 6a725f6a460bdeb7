"""`recall`, when a model runs it in its harness's shell."""

import json
import os
import pty
import shlex
import subprocess

import pytest

import recalld_harnesses as harnesses
from tests.support.hooks import PATIENT

PRIVATE = "The vault opens at dawn."
# The process that runs the commands, and the variables that it adds.
SHELLS = {
    "claude-code": ("claude", {"CLAUDE_CODE_SESSION_ID": "one"}),
    "codex": ("codex", {"CODEX_THREAD_ID": "one"}),
    "pi": ("pi", {"PI_SESSION_ID": "one"}),
    "copilot": ("copilot", {"COPILOT_AGENT_SESSION_ID": "one"}),
    "gemini": ("node", {"GEMINI_CLI": "1"}),
    "qwen": ("node", {"QWEN_CODE": "1"}),
    "droid": ("droid", {}),
    "opencode": ("opencode", {"OPENCODE_SESSION_ID": "one"}),
    "aider": ("python", {"OR_APP_NAME": "Aider"}),
    "goose": ("goosed", {}),
    "zed": ("zed", {"ZED_TERM": "true", "PAGER": ""}),
    "cline": (".cline", {}),
    "cursor": ("cursor", {"CURSOR_AGENT": "1"}),
    "vscode": ("code", {"COPILOT_AGENT": "1"}),
}


@pytest.fixture(scope="module")
def shell(shared):
    """Runs a script below a program of this name, and returns what its terminal shows."""
    shared("memory.add", content=PRIVATE, classification="local-only")
    for each in harnesses.every():
        (shared.user_home / each.usual_home.removeprefix("~/")).mkdir(parents=True, exist_ok=True)

    def shell(script, program, variables, *arguments):
        (shared.root / program).write_text(f"{script}; echo ended\n")
        screen, terminal = pty.openpty()
        subprocess.run(
            ["sh", program, *arguments],
            cwd=shared.root,
            env={**shared.environment, **PATIENT, **variables},
            stdin=subprocess.DEVNULL,
            stdout=terminal,
            stderr=terminal,
            check=True,
        )
        shown = b""
        while b"ended" not in shown:
            shown += os.read(screen, 4096)
        os.close(screen)
        os.close(terminal)
        return shown.decode()

    return shell


@pytest.mark.parametrize("name", harnesses.NAMES)
def test_no_model_is_shown_what_is_local_only_even_on_a_terminal(shell, name):
    assert "Nothing found" in shell("recall search vault", *SHELLS[name])


def test_no_export_is_printed_for_a_model(shell):
    shown = shell("recall export - | cat", *SHELLS["gemini"])
    assert "not printed" in shown and PRIVATE not in shown


def test_the_users_own_terminal_shows_everything(shell):
    inherited = {"ZED_TERM": "true", "CLAUDE_CODE_SESSION_ID": "one"}
    assert "dawn" in shell("recall search vault", "tmux", inherited)


def test_nothing_is_saved_from_an_unretained_launch_whose_session_is_not_known(shared, shell):
    shown = shell("recall memory add plumcot", "goose", {"RECALLD_RETAIN": "off"})
    assert "retention is off" in shown
    assert shared.files_holding("plumcot") == []


def test_retention_is_not_switched_for_a_guess_among_the_sessions_of_one_process(shared, shell):
    def switched_off(session, program, *arguments):
        start = json.dumps({"hook_event_name": "sessionStart", "conversation_id": session})
        script = f"echo {shlex.quote(start)} | recall hook cursor >/dev/null; recall retain off"
        shell(script, program, {"CURSOR_AGENT": "1"}, *arguments)
        return not shared("retention.get", session=session)["retained"]

    assert switched_off("alone", "cursor-agent")
    assert not switched_off("in-a-window", "cursor", "--type=utility")
