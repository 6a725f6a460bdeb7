"""Release 1 wrote the log in release_1/, by importing the transcripts beside it.

One session was then purged, and another had retention off.
"""

import re
import shutil
from pathlib import Path

import msgspec
import pytest

from recalld.core.log import lines
from tests.support.daemon import Daemon, files_holding
from tests.support.samples import git, repository
from tests.support.transcripts import read, said

RELEASE_1 = Path(__file__).with_name("release_1")
KEPT, PURGED, UNRETAINED, CODEX = (f"0198c0de-0000-7000-8000-00000000000{n}" for n in range(1, 5))
FORK = "5fb65f70-0522-42de-b7c0-136e4dc62106"
TYPED = ["tidy the heron schema", "never migrate heron", "rebase onto heron first"]


@pytest.fixture
def old(stopped):
    """That store, with its paths pointed at `transcripts`, which is not there yet."""
    (stopped.home / "log").mkdir()
    for segment in (RELEASE_1 / "log").iterdir():
        commits = list(map(lines.decode, segment.read_bytes().splitlines(keepends=True)))
        for commit in commits:
            commit.events = [moved(event, stopped.root / "transcripts") for event in commit.events]
        (stopped.home / "log" / segment.name).write_bytes(b"".join(map(lines.encode, commits)))
    return stopped


def moved(event, folder):
    text = re.sub(r'/tmp/transcripts/\.(\w+)/[^"]*/', rf"{folder}/\1/", bytes(event).decode())
    return msgspec.Raw(text.encode())


def with_transcripts(daemon):
    shutil.copytree(RELEASE_1 / "transcripts", daemon.root / "transcripts")
    daemon.start().settle()
    assert "level=error" not in daemon.stderr
    return daemon


def import_again(daemon):
    return daemon("session.import", paths=[str(daemon.root / "transcripts")], again=True)


def test_the_store_becomes_what_a_new_import_gives(old, shared):
    with_transcripts(old)
    shared("session.import", paths=[str(old.root / "transcripts")])
    for session in (KEPT, FORK, CODEX):
        assert read(old, session, active_only=True)[1] == read(shared, session)[1]
    assert said(old, FORK, "user") == [*TYPED, "in the fork"]
    assert said(old, CODEX, "user") == ["port the parser"]
    assert read(old, KEPT)[0]["name"] == "Schema tidying"
    assert old("status")["pending_entries"] == 0
    assert old("recall", query="rebase onto heron")["hits"][0]["text"] == TYPED[2]
    assert old("session.search", query="rename the branch")["hits"] == []


def test_it_is_done_once_and_lasts(old):
    corrected, seq = read(with_transcripts(old), KEPT), old("status")["seq"]
    seal = 1
    assert old.restart().settle()["seq"] == seq + seal
    assert import_again(old)["entries"] == 0
    assert read(old.rebuild(), KEPT) == corrected

    old.recall("export", str(old.root / "export.jsonl"))
    with Daemon() as other:
        other.start()("session.import", paths=[str(old.root / "export.jsonl")])
        assert read(other, KEPT, active_only=True)[1] == corrected[1]


def test_nothing_purged_or_unretained_comes_back(old):
    import_again(with_transcripts(old))
    assert files_holding(old.home, "tapir") == files_holding(old.home, "walrus") == []


@pytest.mark.parametrize("text", ["never migrate heron", "rebase onto heron"])
def test_a_purged_text_does_not_come_back_even_if_it_was_never_stored(old, text):
    old.start()("purge", text=text)
    old.stop()
    import_again(with_transcripts(old))
    assert files_holding(old.home, text) == []
    assert said(old, KEPT, "user")[0] == TYPED[0]


def test_a_purge_reaches_what_was_added_and_what_was_replaced(old):
    with_transcripts(old)
    for text in ("rebase onto", "rename the branch"):
        old("purge", text=text)
        assert files_holding(old.home, text) == []
    old("purge", session=FORK)
    assert said(old.rebuild(), KEPT, "user", active_only=True)[:2] == TYPED[:2]
    old("purge", session=KEPT)
    assert files_holding(old.home, "heron") == []


def test_a_removed_folder_joins_the_project_of_its_remote(old, tmp_path):
    url = "git@example.invalid:acme/store.git"
    git(clone := repository(tmp_path / "store"), "remote", "add", "origin", url)
    shutil.copytree(RELEASE_1 / "transcripts", old.root / "transcripts")
    (rollout,) = (old.root / "transcripts/codex").iterdir()
    named = f'"repository_url": "{url}", "branch"'
    rollout.write_text(rollout.read_text().replace('"branch"', named))
    old.start().settle()
    for query, session in (("port the parser", CODEX), ("tidy the heron schema", KEPT)):
        assert session in {
            hit["session"] for hit in old("recall", query=query, cwd=str(clone))["hits"]
        }
