"""The stores under stores/ were written by earlier code, and must keep their answers."""

import json
import shutil
import signal
import sys

import pytest

from recalld.app import CATALOG
from recalld.core.log import lines
from recalld.features.archive import offline
from recalld_protocol.paths import Paths
from tests.formats.make_store import STORES
from tests.support.daemon import Daemon

FOLDERS = sorted(STORES.iterdir())

# Commits after each line of the log, and dies at the first memory that it revises.
KILLED_REBUILD = """
import os, signal
from recalld import app
from recalld.features.memory.events import Revised
from recalld.core.store import model
from recalld.core.store.writer import Writer
from recalld_protocol.paths import Paths

model.REPLAY_BYTES_PER_TRANSACTION = 0
app.CATALOG._appliers[Revised].append(lambda *_: os.kill(os.getpid(), signal.SIGKILL))
Writer(Paths(), app.CATALOG)
"""


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def old(request, stopped):
    shutil.copytree(request.param, stopped.home, dirs_exist_ok=True)
    return stopped


def as_recorded(answer, recorded):
    """The answer without the fields that were added since."""
    if isinstance(answer, dict) and isinstance(recorded, dict):
        return {name: as_recorded(answer.get(name), part) for name, part in recorded.items()}
    if isinstance(answer, list) and isinstance(recorded, list) and len(answer) == len(recorded):
        return list(map(as_recorded, answer, recorded))
    return answer


def check_answers(daemon):
    for row in (daemon.home / "answers.jsonl").read_text().splitlines():
        asked = json.loads(row)
        answer = daemon(asked["method"], **asked["params"])
        assert as_recorded(answer, asked["result"]) == asked["result"]


def test_every_event_type_is_in_a_store():
    held = {kind for each in FOLDERS for kind in offline.inspect(Paths(each), CATALOG).events}
    registered = {kind.__struct_config__.tag for kind in CATALOG.kinds}
    assert registered - held == set(), (
        "add them to rare_events.jsonl, and run `make fixture STORE=name`"
    )


def test_it_gives_the_same_answers_also_after_a_killed_rebuild(old):
    check_answers(old.start())
    seq = old.settle()["seq"]
    assert old("memory.add", content="Retries back off", request_id="kept for a repeat")["created"]
    assert old("status")["seq"] == seq
    old.stop()

    shutil.rmtree(old.home / "derived")
    killed = old.run(sys.executable, "-c", KILLED_REBUILD, check=False)
    assert killed.returncode == -signal.SIGKILL
    check_answers(old.start())

    (old.home / "answers.jsonl").unlink()
    # Every event type passes through its erasure rule here, and the rest must still replay.
    assert old("purge", text="mailer")["remaining"] == []
    assert old("purge", project="/srv/shop")["remaining"] == []
    assert not old.files_holding("broker")


@pytest.mark.parametrize("old", [STORES / "format-1"], ids=["format-1"], indirect=True)
def test_a_newer_format_is_refused_untouched(old):
    last = lines.decode(old.segments[-1].read_bytes().splitlines(keepends=True)[-1])
    last.v, last.seq = lines.FORMAT + 1, last.seq + 1
    with old.segments[-1].open("ab") as segment:
        segment.write(lines.encode(last))

    def files():
        found = (path for path in old.home.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in found if path.suffix != ".lock"}

    before = files()
    for command in (["serve"], ["compact"], ["recover"], ["restore", FOLDERS[0]]):
        refused = old.run("recalld", *command, check=False)
        assert (refused.returncode, "newer recalld" in refused.stderr) == (65, True)
    assert files() == before


def test_an_export_takes_all_along_but_what_only_the_user_may_grant(old):
    def exported(daemon):
        daemon.settle()
        daemon("export", path=str(path := daemon.root / "all.jsonl"))
        return path, [json.loads(row) for row in path.read_text().splitlines()[1:-1]]

    path, events = exported(old.start())
    with Daemon() as other:
        problems = other.start()("session.import", paths=[str(path)])["problems"]
        declined = [events[each["line"] - 2] for each in problems]
        assert exported(other)[1] == [event for event in events if event not in declined]
        for method in ("compaction.graph", "recall.injections"):
            for session in ("live", "asker"):
                assert other(method, session=session) == old(method, session=session)
    assert [each["type"] for each in declined] == [
        "project.trust_changed",
        "retention.project_switched",
    ]
    assert {event["type"] for event in events} >= {
        *("summary.made", "observation.made", "ranking.judged", "session.withheld"),
        *("recall.injected", "purge.imported", "retention.pause_imported"),
    }
