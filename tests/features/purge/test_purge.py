import json
import secrets
from contextlib import closing

import apsw
import pytest

from recalld.app import CATALOG
from recalld.core.store.events import Event
from tests.support.samples import entry, record, texts, tool_use
from tests.support.transcripts import ClaudeCode, imported, said

MODEL = {"provider": "ollama", "id": "small", "context_window": 32_000}


@pytest.fixture
def word():
    return f"plumcot{secrets.token_hex(4)}"


def test_every_event_type_says_how_it_is_erased():
    assert [kind.__name__ for kind in CATALOG.kinds if kind.erased is Event.erased] == []


def test_a_session_goes_with_its_copies_and_notes_and_stays_gone(daemon):
    secret = ClaudeCode(daemon.user_home)
    secret.prompt("The gate code is plumcot-5521, write that down.")
    secret.answer("Noted: plumcot-5521. " + "Padding for a blob. " * 1000)
    secret.note("ai-title", aiTitle="Remember plumcot-5521")
    fork = secret.fork()
    fork.prompt("And now the fence needs paint.")
    imported(daemon, secret, fork)
    note = daemon("memory.add", content="Gate code: plumcot-5521", session=secret.session)
    daemon(
        "memory.add",
        content="Say plumcot-5521",
        session=secret.session,
        kind="rule",
        scope="global",
    )
    daemon("session.open", session="later", cwd="/srv/shop")
    assert daemon("recall", query="what is the gate code plumcot-5521", session="later", auto=True)[
        "hits"
    ]
    (daemon.home / "set-aside").mkdir()
    (daemon.home / "set-aside/torn").write_text("plumcot-55")
    before = daemon("memory.get", id=note["id"])["updated_at"]

    asked = daemon.recall("purge", "--session", secret.session, check=False, input="")
    assert asked.returncode == 1 and "2 memories and 2 entries of 2 sessions" in asked.stdout
    assert daemon.files_holding("plumcot-5521")
    done = daemon.recall("purge", "--session", secret.session, "--yes")

    assert f"transcript remains: {secret.path}" in " ".join(done.stderr.split())
    assert not daemon.files_holding("plumcot")
    assert not daemon("memory.search", query="gate", as_of=before)["hits"]
    assert secret.session not in [each["id"] for each in daemon("session.list")["sessions"]]
    assert not any(
        each["hits"] for each in daemon("recall.injections", session="later")["injections"]
    )
    daemon.rebuild()
    imported(daemon, secret)
    assert daemon.refusal("session.read", session=secret.session).kind == "not_found"
    secret.answer("Something new.")
    secret.note("ai-title", aiTitle="Remember plumcot-5521")
    daemon("session.import", paths=[str(secret.path), str(fork.path)], again=True)
    assert not daemon.files_holding("plumcot")
    assert said(daemon, fork.session) == ["And now the fence needs paint."]
    assert said(daemon, secret.session) == ["Something new."]
    daemon.run("recalld", "verify")


def test_an_entry_stays_out_once_its_harness_is_known(shared, project, word):
    session = project.record("late", erased := entry(word))
    shared("purge", session=session)

    project.record("late", erased, harness="pi")

    assert not shared.files_holding(word)


def test_a_fork_leaves_its_parent_what_it_inherited(shared, project, word):
    inherited, own = entry("said before the fork"), entry(word)
    fork = project.record("fork", inherited, own, parent=project.session("parent"))
    parent = project.record("parent", inherited)

    done = shared("purge", session=fork)

    assert (done["entries"], done["remaining"]) == (1, [])
    assert f"What was said before the fork remains in {parent}." in done["unreachable"]
    assert said(shared, parent) == ["said before the fork"]
    assert not shared.files_holding(word)


def test_a_live_session_goes_on_and_a_subscriber_keeps_its_place(shared, project, word):
    session, old = project.open("live"), entry(word)
    subscriber = shared.connect()
    seq = subscriber("subscribe")["after"]
    token = shared("lease.acquire", name="held over a purge", ttl_ms=600_000)["token"]
    shared("session.append", session=session, entries=[old])

    asked = {"session": session, "leaf": old["id"], "model": MODEL}
    manifest = shared("context.plan", **asked)["manifest"]

    shared("purge", session=session)

    assert shared.refusal("manifest.get", id=manifest).kind == "not_found"
    assert not shared("context.plan", **asked)["managed"]
    shared("session.event", session=session, event="tree", leaf=old["id"])
    shared("session.append", session=session, entries=[old, entry("afterwards", parent=old["id"])])
    shared("session.event", session=session, event="quit")
    shared("lease.release", name="held over a purge", token=token)

    assert said(shared, session) == ["afterwards"]
    assert not shared.files_holding(word)
    last = shared("status")["seq"]
    commits = [subscriber.receive()["params"]["commit"] for _ in range(seq, last)]
    assert [commit["seq"] for commit in commits] == list(range(seq + 1, last + 1))
    subscriber.close()


def test_a_text_goes_wherever_it_occurs(shared, project, word):
    shouted = word.upper()
    session = project.record(
        "text",
        entry(f"the key is {shouted}, mind", author=word),
        *tool_use("bash", {word: [{"id": word}]}, f"{'x ' * 20_000}{word}"),
    )
    shared("session.update", session=session, name=f"about {word}", tags=[word])
    id = project.add(f"first {word}", tags=[word], key=word, source=word, request_id=word)
    shared("memory.edit", id=id, content="second, without it", reason=f"drop {word}")
    shared("memory.add", content=f"Never say {word}", kind="rule")
    token = shared("lease.acquire", name=word, ttl_ms=60_000)["token"]
    shared("lease.release", name=word, token=token)
    with (shared.home / "MEMORY.md").open("a") as file:
        file.write(f"\n## On {word}\n")
    (shared.home / "daemon.log").write_text(f"path=/srv/{word}\n")
    (shared.home / "spool").mkdir(exist_ok=True)
    (shared.home / "spool/note.1.tmp").write_text(word)

    preview = shared("purge", text=word, preview=True)
    done = shared("purge", text=word, request_id="once")

    assert done == preview
    assert (done["memories"], done["entries"], done["remaining"]) == (2, 3, [])
    assert not shared.files_holding(word) + shared.files_holding(shouted)
    assert "the key is [erased], mind" in texts(shared("session.search", query="mind"))
    assert "Never say [erased]" in (shared.home / "MEMORY.md").read_text()
    assert project.rules() == ["Never say [erased]"]
    assert shared("purge", text=word, request_id="once")["entries"] == 3
    # A late retry of the write is still a repeat, though nothing hashes its text any more.
    assert project.add(f"first {word}", tags=[word], key=word, source=word, request_id=word) == id
    assert not shared.files_holding(word)
    lines = [json.loads(line) for each in shared.segments for line in each.read_text().splitlines()]
    assert [
        line.get("swap") is not None for line in lines if line.get("request", {}).get("fingerprint")
    ] == [True]


def test_a_text_leaves_the_code_index_and_what_is_held_in_memory(shared, project, word, tmp_path):
    (source := tmp_path / "keys.py").write_text(f"def {word}():\n    return 1\n")
    shared("project.trust", cwd=project.cwd, trusted=True)
    assert shared("code.search", cwd=project.cwd, query=word)["snippets"]
    assert shared.files_holding(word)
    source.unlink()
    session = project.open("off the record")
    shared("retention.set", session=session, retained=False)
    shared("session.append", session=session, entries=[entry(f"unstored {word}")])

    assert shared("purge", text=word)["remaining"] == []
    shared("retention.set", session=session, retained=True, backfill=True)

    assert said(shared, session) == ["unstored [erased]"]
    assert not shared.files_holding(word)


def test_the_closing_check_names_what_it_could_not_take_out(shared, project, word):
    project.record(word, "hello")
    token = shared("lease.acquire", name=f"{word} lease", ttl_ms=600_000)["token"]

    done = shared("purge", text=word)

    assert str(shared.home / "derived/index.db") in done["remaining"]
    assert any(path.endswith(".jsonl") for path in done["remaining"])
    assert "A lease that is held has the text. Purge again once it ends." in done["unreachable"]
    shared("lease.release", name=f"{word} lease", token=token)


def test_a_memory_goes_with_its_history_and_an_old_buffer_does_not_restore_it(shared, word):
    id = shared("memory.add", content=f"Always {word}", kind="rule")["id"]
    shared("memory.edit", id=id, content=f"Mostly {word}")
    buffer = (shared.home / "MEMORY.md").read_text()
    (shared.home / ".MEMORY.md.left_by_a_crash.recalld").write_text(buffer)

    assert shared("purge", memory=id)["memories"] == 1
    assert not shared.files_holding(word)
    (shared.home / "MEMORY.md").write_text(buffer)
    shared("memory.standing")

    assert not shared.files_holding(word)
    assert shared.refusal("memory.get", id=id).kind == "not_found"


def test_a_project_goes_and_others_stay(shared, project, word, tmp_path_factory):
    project.record("one", word)
    project.add(f"noted {word}")
    project.add("global, though typed here", scope="global")
    record(shared, "elsewhere", "another project's", cwd=str(tmp_path_factory.mktemp("other")))

    done = shared("purge", project=project.cwd)

    assert (done["memories"], done["sessions"], done["entries"]) == (1, 1, 1)
    assert not shared.files_holding(word)
    assert project.search("typed") == ["global, though typed here"]
    assert said(shared, "elsewhere") == ["another project's"]


def test_what_is_older_than_a_date_goes(shared, project, word):
    old = project.record("old", entry(word, at="2001-01-01T00:00:00Z"))
    mixed = project.record("mixed", entry(word, "first", at="2001-06-01T00:00:00Z"), "recent")
    project.add(f"noted {word}", at="2001-02-01T00:00:00Z")
    project.add("noted lately")

    shared("purge", before="2002-01-01T00:00:00Z")

    assert not shared.files_holding(word)
    assert shared.refusal("session.read", session=old).kind == "not_found"
    assert said(shared, mixed) == ["recent"]
    assert shared("context.plan", session=mixed, model=MODEL)["managed"]
    assert not shared("context.plan", session=mixed, model=MODEL, leaf="first")["managed"]
    assert project.search("noted") == ["noted lately"]


@pytest.mark.parametrize(
    ("params", "kind"),
    [
        ({}, "invalid_params"),
        ({"memory": "m_1", "text": "abc"}, "invalid_params"),
        ({"text": " a  "}, "invalid_params"),
        ({"memory": "m_unknown"}, "not_found"),
        ({"session": "unknown"}, "not_found"),
        ({"text": "abc", "lease": {"name": "lost", "token": 1}}, "stale_token"),
    ],
)
def test_a_mistaken_purge_is_refused(shared, params, kind):
    segments = shared.segments
    assert shared.refusal("purge", **params).kind == kind
    assert shared.segments == segments


def test_vectors_go_and_the_others_still_serve(semantic):
    def vectors():
        (cache,) = (semantic.home / "derived").glob("vectors-*.db")
        with closing(apsw.Connection(str(cache))) as db:
            return {vector for (vector,) in db.execute("SELECT vector FROM memory")}

    id = semantic("memory.add", content="The vault opens with a brass key")["id"]
    semantic.settle()
    (doomed,) = vectors()
    semantic("memory.add", content="Our automobile is crimson")
    semantic.settle()

    semantic("purge", memory=id)

    files = [path for path in (semantic.home / "derived").iterdir() if path.is_file()]
    assert not any(doomed in path.read_bytes() for path in files)
    assert semantic.settle()["embedded"] == 1
    assert texts(semantic("recall", query="what colour is the car")) == [
        "Our automobile is crimson"
    ]
