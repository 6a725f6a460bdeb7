"""Nothing that was purged or classified is undone by what comes in later."""

import random

import pytest

from tests.support.daemon import Daemon, eventually
from tests.support.hooks import hook, start
from tests.support.samples import git, record, repository
from tests.support.scale import scaled
from tests.support.transcripts import ClaudeCode, imported, read, said

LEVELS = ["normal", "internal", "sensitive", "local-only"]


@pytest.fixture
def other():
    with Daemon() as daemon:
        yield daemon.start()


def send(source, target, suffix="jsonl"):
    path = source.root / f"export.{suffix}"
    path.unlink(missing_ok=True)
    source("export", path=str(path), format="markdown" if suffix == "md" else "jsonl")
    result = target("session.import", paths=[str(path)])
    path.unlink()
    assert not result["broken_lines"], result
    return [each["cause"] for each in result["problems"]]


def shared_memory(daemon, other, content, **params):
    id = daemon("memory.add", content=content, **params)["id"]
    send(daemon, other)
    return id


@pytest.mark.parametrize("suffix", ["jsonl", "md"])
def test_an_unpurged_copy_brings_its_status_but_not_its_text(daemon, other, suffix):
    id = shared_memory(daemon, other, "heron is the codename")
    daemon("purge", text="heron")
    other("memory.edit", id=id, content="heron is the old codename", tags=["heron"])
    other("memory.expire", id=id, reason="heron is public")
    assert any("lost text to a purge" in cause for cause in send(other, daemon, suffix))
    now = daemon("memory.get", id=id)
    assert (now["content"], now["status"]) == ("[erased] is the codename", "expired")
    assert not daemon.files_holding("heron")


@pytest.mark.parametrize("purged_in_both", [False, True])
def test_a_purged_copy_can_be_edited_elsewhere(daemon, other, purged_in_both):
    id = daemon("memory.add", content="heron is the codename")["id"]
    if purged_in_both:
        send(daemon, other)
        other("purge", text="heron")
    daemon("purge", text="heron")
    send(daemon, other)
    other("memory.edit", id=id, content="there is no codename")
    assert send(other, daemon) == []
    assert daemon("memory.get", id=id)["content"] == "there is no codename"


def test_a_stricter_level_arrives_even_with_an_older_change(daemon, other):
    id = shared_memory(daemon, other, "the vole contract")
    other("memory.edit", id=id, classification="sensitive")
    daemon("memory.edit", id=id, content="the vole contract ends in May")
    send(other, daemon)
    now = daemon("memory.get", id=id)
    assert (now["content"], now["classification"]) == ("the vole contract ends in May", "sensitive")
    daemon("memory.edit", id=id, classification="normal")
    send(other, daemon)
    assert daemon("memory.get", id=id)["classification"] == "normal"


def test_a_copy_without_the_markers_keeps_their_level(daemon, other):
    id = shared_memory(daemon, other, "in the [recalld:local-only]red binder[/recalld:local-only]")
    other("memory.edit", id=id, content="in the red binder")
    send(other, daemon)
    assert daemon("memory.get", id=id)["classification"] == "local-only"


def test_a_new_store_gets_a_level_that_was_lowered_on_purpose(daemon, other):
    id = daemon("memory.add", content="public by now", classification="sensitive")["id"]
    daemon("memory.edit", id=id, classification="normal")
    send(daemon, other)
    assert other("memory.history", id=id) == daemon("memory.history", id=id)


def test_what_was_saved_elsewhere_from_a_purged_session_stays_out(daemon, other):
    record(daemon, "s", "hello")
    send(daemon, other)
    other("memory.add", content="the heron deal", session="s", scope="global")
    daemon("purge", session="s")
    assert "purged here" in send(other, daemon)[0]
    assert not daemon.files_holding("heron")


def test_a_purged_folder_name_stays_out(daemon, other):
    folder = repository(daemon.root / "heron")
    transcript = ClaudeCode(daemon.user_home, folder, branch="feat/heron").prompt("hello")
    imported(daemon, transcript)
    daemon("retention.set", cwd=str(folder), retained=False)
    send(daemon, other)
    daemon("retention.set", cwd=str(folder), retained=None)
    assert daemon("purge", text="heron")["remaining"] == []
    imported(daemon, transcript.prompt("and more"))
    assert said(daemon, transcript.session) == ["hello", "and more"]
    daemon("session.import", paths=[str(transcript.path)], again=True)
    imported(daemon, copy := transcript.fork())
    assert (
        read(daemon, copy.session)[0]["project"] == read(daemon, transcript.session)[0]["project"]
    )
    other("retention.set", cwd=str(folder), retained=None)
    other("memory.add", content="a new note", cwd=str(folder))
    imported(other, transcript.fork().prompt("a fork made there"))
    other("retention.set", cwd=str(folder), retained=False)
    send(other, daemon)
    assert daemon("memory.search", query="note", cwd=str(folder))["hits"]
    assert not daemon.files_holding("heron")
    imported(daemon, transcript.prompt("retention is off again"))
    assert said(daemon, transcript.session) == ["hello", "and more"]


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_copy_of_a_purged_session_brings_neither_branch_nor_title(daemon, goes_on):
    transcript = ClaudeCode(daemon.user_home, branch="feat/heron").prompt("hello")
    imported(daemon, transcript.note("ai-title", aiTitle="The heron deal"))
    daemon("purge", session=transcript.session)
    copy = transcript.fork()
    imported(daemon, copy.prompt("something new") if goes_on else copy)
    imported(daemon, copy.note("ai-title", aiTitle="More on the heron deal"))
    assert [each["entries"] for each in daemon("session.list")["sessions"]] == [1] * goes_on
    assert not daemon.files_holding("heron")


def test_a_fork_of_an_untouched_session_is_untouched(daemon):
    parent = ClaudeCode(daemon.user_home).prompt("hello")
    imported(daemon, parent, parent.fork().prompt("the heron deal"))
    daemon("purge", text="heron")
    imported(daemon, second := parent.fork().note("ai-title", aiTitle="Greeting"))
    assert read(daemon, second.session)[0]["name"] == "Greeting"


def test_a_live_session_does_not_report_its_purged_branch_again(daemon):
    folder = repository(daemon.root / "shop")
    git(folder, "checkout", "-b", "feat/heron")
    transcript = ClaudeCode(daemon.user_home, folder, branch="feat/heron").prompt("hello")
    start(daemon, transcript)
    daemon("purge", text="heron")
    hook(daemon, transcript.answer("hi"), "Stop")
    daemon("session.flush")
    assert not daemon.files_holding("heron")
    git(folder, "checkout", "-b", "next")
    hook(daemon, transcript, "Stop")
    assert read(daemon, transcript.session)[0]["branch"] == "next"


class Editor:
    def __init__(self, daemon):
        self.daemon, self.file = daemon, daemon.home / "MEMORY.md"
        self.open()

    def open(self):
        self.daemon("memory.standing")
        self.buffer = self.file.read_text()

    def save(self, added="", old="", new=""):
        self.buffer = self.buffer.replace(old, new) + added
        self.file.write_text(self.buffer)
        eventually(lambda: self.daemon("memory.standing") and self.file.read_text() != self.buffer)
        standing = self.daemon("memory.standing")
        return [rule["content"] for rule in standing["rules"]], standing["warnings"]


def test_an_old_buffer_brings_no_purged_text(daemon):
    daemon("memory.add", content="Never mention heron", kind="rule")
    editor = Editor(daemon)
    editor.save("\n## About heron\n- Ask before you deploy heron\n")
    daemon("purge", text="heron")
    purged = ["Never mention [erased]", "Ask before you deploy [erased]"]
    assert editor.save("- Be brief\n") == ([*purged, "Be brief"], [])
    rules, (warning,) = editor.save(old="Never mention heron", new="Do not mention heron")
    assert rules == [*purged, "Be brief"]
    assert "1 of its new or changed lines were not taken" in warning
    assert not daemon.files_holding("heron")
    editor.open()
    rules, warnings = editor.save("- Test\n", "mention [erased]", "mention prices")
    assert (rules[0], warnings) == ("Never mention prices", [])


def test_a_purged_rule_does_not_return_from_the_buffer_it_was_typed_in(daemon):
    editor = Editor(daemon)
    editor.save("- Be brief\n- Never mention heron\n")
    daemon("purge", memory=daemon("memory.search", query="heron")["hits"][0]["id"])
    rules, (warning,) = editor.save("\n")
    assert rules == ["Be brief"]
    assert "older than a purge" in warning
    assert not daemon.files_holding("heron")


@pytest.mark.parametrize("edit", ["reworded", "without its id"])
def test_an_old_buffer_does_not_publish_a_classified_rule(daemon, edit):
    id = daemon("memory.add", content="The vault is on birch", kind="rule")["id"]
    editor = Editor(daemon)
    daemon("memory.edit", id=id, classification="local-only")
    editor.save("- Be brief\n", *(("is on", "runs on") if edit == "reworded" else (f"[{id}]", "")))
    assert "birch" not in editor.file.read_text()
    assert "birch" not in str(daemon("memory.standing", provider="far"))


@pytest.mark.parametrize("change", ["purge", "classification"])
def test_a_typed_rule_that_is_reworded_in_its_old_buffer(daemon, change):
    editor = Editor(daemon)
    editor.save("- Never mention heron\n")
    if change == "purge":
        daemon("purge", text="heron")
    else:
        (rule,) = daemon("memory.standing")["rules"]
        daemon("memory.edit", id=rule["id"], classification="local-only")
    _, (warning,) = editor.save(old="Never mention", new="Do not talk of")
    assert "were not taken" in warning
    assert not daemon.files_holding("talk of heron")


class Store:
    """A daemon, with what it has promised: the words that are gone, and each memory's level."""

    def __init__(self, daemon):
        self.daemon, self.gone = daemon, set()

    def memories(self):
        statuses = ["active", "superseded", "invalid", "expired", "deleted"]
        found = self.daemon("memory.search", statuses=statuses, limit=1000)["hits"]
        return {each["id"]: each for each in found}

    def levels(self):
        return {id: LEVELS.index(each["classification"]) for id, each in self.memories().items()}


def act(draw, store, peer, words):
    """Each word is said once, in one memory or session, so any return of it is a fault."""
    daemon, memories = store.daemon, store.memories()
    word, id = f"word{len(words)}x", draw.choice(sorted(memories, key=list(words).index) or [None])
    active = id and memories[id]["status"] == "active"
    action = draw.choice([*["send"] * 3, "add", "talk", "edit", "edit", "level", "undo", "purge"])
    levels = store.levels()
    if action == "send":
        theirs = peer.levels()
        send(peer.daemon, daemon, draw.choice(["jsonl", "jsonl", "md"]))
        assert theirs == peer.levels()
    elif action == "talk":
        record(daemon, f"s{len(words)}", f"we said {word}")
        words[f"s{len(words)}"] = word
    elif action == "add" or not id:
        words[
            daemon("memory.add", content=f"note {len(words)} {word}", tags=[f"t-{word}"])["id"]
        ] = word
    elif action == "edit" and active:
        changes = [{"content": memories[id]["content"] + " more"}, {"priority": draw.randrange(99)}]
        daemon("memory.edit", id=id, **draw.choice(changes))
    elif action == "level" and active:
        daemon("memory.edit", id=id, classification=draw.choice(LEVELS))
        del levels[id]
    elif action == "undo":
        revisions = daemon("memory.history", id=id)["revisions"]
        daemon("memory.undo", id=id, revision=draw.choice(revisions)["revision"])
    elif action == "purge":
        holder, word = draw.choice(list(words.items()))
        if daemon.files_holding(word):
            kind = "memory" if holder.startswith("m_") else "session"
            daemon("purge", **draw.choice([{"text": word}, {"text": word}, {kind: holder}]))
            store.gone.add(word)
    now = store.levels()
    assert all(now.get(id, level) >= level for id, level in levels.items()), action
    assert [word for word in store.gone if daemon.files_holding(word)] == [], action


@pytest.mark.parametrize("seed", range(scaled(3, 20)))
def test_two_stores_that_edit_purge_and_exchange_in_any_order(daemon, other, seed):
    draw, stores, words = random.Random(seed), [Store(daemon), Store(other)], {}
    for _ in range(70):
        act(draw, *draw.sample(stores, 2), words)
    assert any(store.gone for store in stores)
    for source, target in [(daemon, other), (other, daemon)] * 2:
        send(source, target)
    settled = [store.memories() for store in stores]
    send(daemon, other)
    send(other, daemon)
    assert [store.memories() for store in stores] == settled
