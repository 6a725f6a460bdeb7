import random
import shutil
from contextlib import closing, suppress

import apsw
import pytest

from recalld.core.store.writer import Command
from tests.support.daemon import Refused
from tests.support.samples import entry, record, repository, texts
from tests.support.scale import scaled
from tests.support.stores import dump, note, notes, open_writer

WORDS = "kiln glaze retryLimit Größe 缓存 src/pump.rs ledger".split()


def act(daemon, chooser, memories, tokens, folders):
    text = " ".join(chooser.choices(WORDS, k=chooser.choice((2, 5, 400))))
    session, id = f"s{chooser.randrange(4)}", chooser.choice(memories)
    number, earlier = chooser.randrange(40), str(chooser.randrange(40))
    appended = entry(text, id=str(number), at=f"2026-01-01T00:00:{number:02}Z", parent=earlier)
    method, params = chooser.choice(
        [
            (
                "memory.add",
                {"content": text, "session": session, "key": chooser.choice([None, "k"])},
            ),
            ("memory.add", {"content": text, "kind": "rule", "priority": chooser.randrange(100)}),
            ("memory.add", {"content": text, "supersedes": id}),
            ("memory.edit", {"id": id, "content": text, "tags": [session]}),
            (chooser.choice(["memory.delete", "memory.undo", "memory.expire"]), {"id": id}),
            (
                "session.open",
                {"session": session, "cwd": str(chooser.choice(folders)), "harness": "pi"},
            ),
            *[("session.append", {"session": session, "entries": [appended]})] * 4,
            ("session.event", {"session": session, "event": "tree", "leaf": earlier}),
            ("session.event", {"session": session, "event": chooser.choice(["compact", "quit"])}),
            ("session.update", {"session": session, "excluded": chooser.random() < 0.3}),
            (
                "lease.acquire",
                {"name": session, "ttl_ms": chooser.choice([1, 10**6]), "bound": False},
            ),
            ("lease.release", {"name": session, "token": chooser.choice(tokens)}),
        ]
    )
    with suppress(Refused):
        result = daemon(method, **params, request_id=f"r{chooser.random()}")
        memories += [result["id"]] if method == "memory.add" else []
        tokens += [result["token"]] if method == "lease.acquire" else []
    daemon("recall", query=chooser.choice(WORDS), session=session, auto=True)


@pytest.mark.parametrize("seed", range(scaled(1, 10)))
def test_replay_equals_live_state(daemon, seed):
    chooser = random.Random(seed)
    folders = [repository(daemon.root / "shop"), daemon.root]
    memories, tokens = [daemon("memory.add", content="first")["id"]], [0]
    for step in range(240):
        act(daemon, chooser, memories, tokens, folders)
        if step == 120:
            daemon.kill()
            daemon.start()
    daemon("session.flush")
    answers = [daemon("recall", query=word, explain=True) for word in WORDS]
    daemon.stop()
    index = daemon.home / "derived/index.db"
    with closing(apsw.Connection(str(index))) as db:
        live = dump(db)
    assert all(
        live[table]
        for table in ("memory_rows", "member_rows", "entry_terms", "injections", "places")
    )

    daemon.run("recalld", "rebuild")
    with closing(apsw.Connection(str(index))) as db:
        assert dump(db) == live
    daemon.start()
    assert [daemon("recall", query=word, explain=True) for word in WORDS] == answers


def overwrite(index):
    index.write_bytes(b"not a database" * 500)


def scramble(index):
    content = index.read_bytes()
    index.write_bytes(content[:20_000] + random.Random(1).randbytes(len(content) - 20_000))


def truncate(index):
    index.write_bytes(index.read_bytes()[:9000])


def change_schema(index):
    with closing(apsw.Connection(str(index))) as db:
        db.execute("UPDATE position SET fingerprint = 'older'; DROP TABLE bodies")


@pytest.mark.parametrize("spoil", [overwrite, scramble, truncate, change_schema])
def test_a_spoilt_read_model_is_rebuilt(daemon, spoil):
    record(daemon, "s", "the walnut migration is done")
    daemon.stop()
    spoil(daemon.home / "derived/index.db")
    assert texts(daemon.start()("recall", query="walnut")) == ["the walnut migration is done"]
    assert "rebuilding" in daemon.stderr


def test_damage_that_only_a_query_meets_is_repaired_then(daemon):
    record(daemon, "s", "the walnut migration is done")
    with closing(apsw.Connection(str(daemon.home / "derived/index.db"))) as db:
        db.execute("UPDATE bodies SET pack = x'00ff'")
    assert texts(daemon("recall", query="walnut")) == ["the walnut migration is done"]
    assert daemon("memory.add", content="still writable")["created"]


def test_an_old_read_model_catches_up_and_another_stores_is_replaced(tmp_path):
    for name in ("ours", "theirs"):
        (tmp_path / name).mkdir()
        writer = open_writer(tmp_path / name)
        writer.commit([note(name)])
        writer.close(seal=False)
    shutil.copy(tmp_path / "ours/derived/index.db", tmp_path / "old.db")
    writer = open_writer(tmp_path / "ours")
    writer.commit([note("later")])
    writer.close(seal=False)

    for substitute in ("old.db", "theirs/derived/index.db"):
        shutil.copy(tmp_path / substitute, tmp_path / "ours/derived/index.db")
        writer = open_writer(tmp_path / "ours")
        assert notes(writer) == ["ours", "later"]
        writer.close(seal=False)


def test_a_command_that_fails_midway_reaches_neither_log_nor_model(tmp_path):
    def fail_after_emitting(tx):
        note("half").decide(tx)
        raise RuntimeError

    writer = open_writer(tmp_path)
    batch = [note("a"), Command(fail_after_emitting), note("a"), note("c")]
    writer.commit(batch)
    assert [type(command.error) for command in batch] == [
        type(None),
        RuntimeError,
        apsw.ConstraintError,
        type(None),
    ]
    assert (notes(writer), writer.log.seq) == (["a", "c"], 2)
    writer.close(seal=False)
