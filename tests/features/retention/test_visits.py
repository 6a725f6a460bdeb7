"""A session that moves into another project goes by that project's retention while it is there."""

import threading

import pytest

from recalld.core.host import deadline
from tests.support.hooks import end, hook, start
from tests.support.samples import entry, repository
from tests.support.transcripts import ClaudeCode, Codex, imported, said


@pytest.fixture(params=["switched off", "own settings"])
def folders(daemon, request):
    public, client = (repository(daemon.root / name) for name in ("public", "client"))
    (client / "src").mkdir()
    if request.param == "switched off":
        daemon("retention.set", cwd=str(client), retained=False)
    else:
        (client / ".recalld.toml").write_text("[retention]\ndefault = false\n")
        daemon("project.trust", cwd=str(client))
    return str(public), str(client / "src")


def say_in(transcript, cwd, text):
    transcript.cwd = cwd
    if isinstance(transcript, Codex):
        transcript.line("turn_context", {"cwd": cwd})
        return transcript.prompt(text)
    return transcript.prompt(text, cwd=cwd)


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("harness", [ClaudeCode, Codex])
def test_what_is_said_there_is_not_stored(daemon, folders, harness, live):
    public, client = folders
    transcript = say_in(harness(daemon.user_home, public), public, "hello")
    if live:
        start(daemon, transcript)
        hook(daemon, say_in(transcript, client, "the stoat merger"), "Stop")
        refusal = daemon.refusal("memory.add", content="stoat", session=transcript.session)
        assert refusal.kind == "privacy"
        end(daemon, say_in(transcript, public, "back again"))
    else:
        say_in(say_in(transcript, client, "the stoat merger"), public, "back again")
    imported(daemon, transcript)
    daemon("session.import", paths=[str(transcript.path)], again=True)
    assert said(daemon, transcript.session) == ["hello", "back again"]
    assert not daemon.files_holding("stoat")


def test_a_client_that_opens_its_session_elsewhere(daemon, folders):
    for cwd, text in zip((*folders, folders[0]), ("hello", "stoat", "back"), strict=True):
        daemon("session.open", session="s", cwd=cwd)
        daemon("session.append", session="s", entries=[entry(text)])
    assert said(daemon, "s") == ["hello", "back"]
    daemon("session.open", session="s", cwd=folders[1])
    assert not daemon("retention.get", session="s")["retained"]
    assert daemon("retention.set", session="s", retained=True)["retained"]


def test_a_folder_that_hangs_is_asked_once(monkeypatch):
    monkeypatch.setattr(deadline, "ANSWER_SECONDS", 0.01)
    mount, asked = threading.Event(), threading.Semaphore(0)
    for _ in range(3):
        with pytest.raises(TimeoutError):
            deadline.look("/mnt/gone", lambda: (asked.release(), mount.wait()))
    assert asked.acquire() and not asked.acquire(blocking=False)
    monkeypatch.setattr(deadline, "ANSWER_SECONDS", 60)
    assert deadline.look("/srv/shop", lambda: "read") == "read"
    mount.set()


def test_leaving_the_only_retained_project(daemon):
    daemon.configure("[retention]\ndefault = false")
    public, client = (str(repository(daemon.root / name)) for name in ("public", "client"))
    daemon("retention.set", cwd=public, retained=True)
    transcript = ClaudeCode(daemon.user_home, public).prompt("hello")
    imported(daemon, transcript.prompt("the stoat merger", cwd=client, gitBranch="feat/stoat"))
    assert said(daemon, transcript.session) == ["hello"]
    assert not daemon.files_holding("stoat")
