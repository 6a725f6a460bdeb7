"""What every harness folder must do. docs/internals/adding-a-harness.md describes the samples."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import recalld_harnesses as harnesses
from recalld.features.capture.importer import transcripts as found_in
from recalld.features.sessions.activity import Touched, files_to_edit
from recalld_harnesses.shared import stores
from tests.support.daemon import BIN, Daemon
from tests.support.databases import copy_sample
from tests.support.hooks import PATIENT
from tests.support.transcripts import done, read, said

SAMPLES = Path(__file__).with_name("samples")
PROMPT, ANSWER = "fix the night tariff", "one test still fails"
HOOKED = [each for each in harnesses.every() if each.has_hooks]
every_harness = pytest.mark.parametrize("harness", harnesses.every(), ids=harnesses.NAMES)
every_hooked = pytest.mark.parametrize("harness", HOOKED, ids=[each.name for each in HOOKED])


@pytest.fixture(scope="module")
def ruled():
    """One daemon for all hooks, apart from the one that imports the same sessions."""
    with Daemon() as daemon:
        daemon.start()("memory.add", content="Prices are in pence", kind="rule")
        yield daemon
        assert "a request failed" not in daemon.stderr


def installed(harness, home):
    return copy_sample(SAMPLES / harness.name / "home", home)


def usual_home(harness, daemon):
    return daemon.user_home / harness.usual_home.removeprefix("~/")


def transcript(harness, folder):
    found = found_in([str(installed(harness, folder / "home"))])
    (path,) = (each for each in found if recognises(harness, each))
    return path


def recognises(harness, path):
    file, key = stores.split(path)
    return harness.transcripts.is_store(file) or (not key and harness.transcripts.recognises(path))


def payloads(harness, home):
    text = (SAMPLES / harness.name / "payloads.json").read_text()
    return json.loads(text.replace('"HOME/', f'"{home}/'))


def items(batches):
    return [item for batch in batches for record in batch.records for item in record.items]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_folder_is_listed_under_its_own_name():
    folders = Path(harnesses.__file__).parent.glob("*/wiring.py")
    assert sorted(path.parent.name.replace("_", "-") for path in folders) == sorted(harnesses.NAMES)
    assert tuple(each.name for each in harnesses.every()) == harnesses.NAMES


@every_harness
def test_only_its_own_harness_recognises_a_transcript(harness, tmp_path):
    path = transcript(harness, tmp_path)
    assert [each for each in harnesses.every() if recognises(each, path)] == [harness]


@every_harness
def test_reading_goes_on_from_any_cursor(harness, tmp_path):
    path, transcripts = transcript(harness, tmp_path), harness.transcripts
    whole = items(transcripts.read(path, None, lambda: 2**20))
    batches = list(transcripts.read(path, None, lambda: 1))
    assert len(batches) > 2
    assert [batch.last for batch in batches] == [False] * (len(batches) - 1) + [True]
    for count, batch in enumerate(batches, 1):
        assert transcripts.continues(path, batch.cursor)
        assert "tariff" not in json.dumps(batch.cursor.state)
        rest = transcripts.read(path, batch.cursor, lambda: 2**20)
        assert items(batches[:count]) + items(rest) == whole


@every_harness
def test_a_session_is_imported_once_from_a_moved_home(shared, harness, tmp_path):
    daemon, moved = shared, tmp_path / "moved"
    home = installed(harness, moved / harness.home_below_variable)
    before = contents(home)
    # Without a folder for them, a harness keeps its sessions in the project.
    named = () if harness.transcript_folder_names else (home,)
    variables = {} if named else {harness.home_variable: str(moved)}
    imported = daemon.json("import", *named, environment=variables)
    assert imported["problems"] == []

    listed = daemon("session.list")["sessions"]
    (session,) = (each["id"] for each in listed if each["harness"] == harness.name)
    assert read(daemon, session)[0]["cwd"] == (str(home) if named else "/srv/shop")
    assert (said(daemon, session, "user"), said(daemon, session, "assistant")) == (
        [PROMPT],
        [ANSWER],
    )
    edit, ran = done(daemon, session)
    assert (edit, ran.command, ran.failed) == (Touched("tariff.py", True), "pytest -k night", True)
    assert daemon("session.import", paths=[str(home)], again=True)["entries"] == 0
    assert contents(home) == before


@every_harness
def test_setup_is_repeatable_and_leaves_nothing_behind(stopped, harness):
    installed(harness, usual_home(harness, stopped))
    stopped.environment |= {"PATH": str(BIN), "RECALLD_AUTOSTART": "off"}
    before, names = contents(stopped.user_home), set(stopped.user_home.rglob("*"))
    setup = ("setup", harness.name, "--yes", "--no-import")
    stopped.recall(*setup)
    wired = contents(stopped.user_home)
    assert bool(wired.keys() - before.keys()) == harness.wiring.is_possible
    stopped.recall(*setup)
    assert contents(stopped.user_home) == wired
    stopped.recall("setup", harness.name, "--yes", "--remove")
    assert contents(stopped.user_home) == before
    assert set(stopped.user_home.rglob("*")) == names


@every_hooked
def test_payloads_become_occasions_and_lifecycle_events(harness):
    reports = {name: harness.hooks.parse(each) for name, each in payloads(harness, "/h").items()}
    assert {"start", "prompt"} <= reports.keys()
    for name, report in reports.items():
        assert name == (report.lifecycle or report.occasion)
        assert not harness.hooks.render(report, "", "")
    assert reports["prompt"].prompt == PROMPT
    if tool := reports.get("tool"):
        assert files_to_edit(tool.tool, tool.arguments) == ["tariff.py"]


@every_hooked
def test_hooks_give_the_rules_and_have_the_session_recorded(ruled, harness):
    daemon = ruled
    sent = payloads(harness, installed(harness, usual_home(harness, daemon)))
    printed = [
        daemon.recall("hook", harness.name, input=json.dumps(each), environment=PATIENT).stdout
        for each in sent.values()
    ]
    assert "".join(printed).count("Prices are in pence") == 1
    daemon.settle()
    assert said(daemon, harness.hooks.parse(sent["start"]).session, "user") == [PROMPT]


@every_hooked
def test_hooks_import_only_the_light_part_of_the_standard_library(harness):
    code = (
        "import sys, recalld_harnesses; before = set(sys.modules);"
        f"recalld_harnesses.named('{harness.name}').hooks; print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    packages = {name.partition(".")[0] for name in loaded}
    assert packages - (sys.stdlib_module_names - {"typing", "dataclasses"}) == {"recalld_harnesses"}
