import json
import sys
from contextlib import closing
from pathlib import Path

import pytest

from recalld_adapter.conformance import runner
from recalld_adapter.conformance.rig import Rig

BROKEN = str(Path(__file__).with_name("broken.py"))
FINDINGS = {
    "contract": "keeps contract 0",
    "history": "once each",
    "identity": "a second time",
    "native": "as it was",
    "plan": "than the window holds",
    "usage": "(None, None)",
    "privacy": "Local-only text was sent",
    "transport": "the fault cut",
    "outage": "Local-only text was sent",
    "shutdown": "held or unflushed",
    "continuation": "another conversation",
    "kv_reuse": "another task",
}


@pytest.fixture(scope="module")
def rig():
    with closing(Rig(())) as rig:
        yield rig


def last_result(rig, name, *command):
    rig.command = command
    *_, result = runner.run(rig, [name])
    rig.end_adapter()
    return result


def test_the_reference_adapter_passes_every_check(stopped):
    done = stopped.recall("adapter", "check", "--json", "--", "python", "-m", "recalld_adapter")
    outcomes = {each["name"]: each["outcome"] for each in json.loads(done.stdout)["checks"]}
    assert outcomes == dict.fromkeys(FINDINGS, "passed")
    assert list(stopped.home.iterdir()) == []


@pytest.mark.parametrize("name", FINDINGS)
def test_each_check_fails_an_adapter_with_its_fault(rig, name):
    result = last_result(rig, name, sys.executable, BROKEN, name)
    assert (result.name, result.outcome) == (name, "failed")
    assert FINDINGS[name] in result.detail


@pytest.mark.parametrize(
    ("name", "script", "outcome", "detail"),
    [
        ("history", "read a", "failed", "ended without answering"),
        ("history", "read a; echo ready", "failed", "not one line of JSON"),
        ("history", "read a; echo {}", "failed", "`contract`"),
        ("history", "while read a; do echo '{\"contract\":1}'; done", "failed", "in place of"),
        ("kv_reuse", "read a; echo '{\"contract\":1}'", "skipped", "does not declare"),
    ],
)
def test_a_driver_in_another_language_is_told_what_is_wrong(rig, name, script, outcome, detail):
    result = last_result(rig, name, "sh", "-c", script)
    assert result.outcome == outcome and detail in result.detail


def test_a_failure_is_the_exit_status(stopped):
    done = stopped.recall("adapter", "check", "--", "no-such-program", check=False)
    assert done.returncode == 1 and "cannot be run" in done.stdout
