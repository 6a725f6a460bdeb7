"""The rewriting of the log without a daemon: any tree of sessions, and a crash at any step."""

import itertools
import json
import random
import shutil
from contextlib import asynccontextmanager, nullcontext
from datetime import UTC, datetime, timedelta

import pytest
import trio
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from recalld.app import CATALOG
from recalld.core.log import disk
from recalld.core.log.verify import verify
from recalld.core.privacy import markers
from recalld.core.store import rewriting, sql
from recalld.core.store.erasure import Erasure, Needle
from recalld.core.store.store import Store
from recalld.core.store.writer import Command
from recalld.features.memory import queries as memories
from recalld.features.memory.events import MEMORIES, Added, Revised
from recalld.features.sessions import placement, queries
from recalld.features.sessions.events import Described, EntryContent, Flushed, Moved
from recalld.features.tombstones import tombstones
from recalld.features.tombstones.targets import Target
from recalld_protocol.entries import Text, ToolCall
from recalld_protocol.errors import Refusal
from recalld_protocol.paths import Paths
from tests.support.stores import dump, note, notes, open_writer

START = datetime(2026, 1, 1, tzinfo=UTC)


def purge(writer, erasure):
    rewrite = rewriting.Rewrite(writer, CATALOG.survey(writer.model.db, erasure), lambda: None)
    rewrite.begin(writer.model.snapshot(), writer.log.close_segment())
    rewrite.commit("test", tombstones.Erased.of(erasure), None)
    rewrite.close()


def held(home):
    files = [path for path in home.rglob("*") if path.is_file()]
    return b"".join(
        zstandard.decompress(path.read_bytes()) if path.suffix == ".zst" else path.read_bytes()
        for path in files
    )


def grow(chance, tx):
    """Three sessions that branch, share entries, move their leaves and are flushed."""
    said = [
        EntryContent(
            at=START + timedelta(days=day), role="user", blocks=[Text(f"<{day}>")], chars=3
        )
        for day in range(12)
    ]
    tx.emit(*(Described(session=id, parent="a" if id == "b" else None) for id in "abc"))
    for _ in range(16):
        session, day = queries.require(tx.db, chance.choice("abc")), chance.randrange(12)
        parent = chance.choice([None, f"e{chance.randrange(12)}"])
        arrivals = [
            placement.Arrival(f"e{day}", parent, said[day]),
            placement.Arrival(f"l{day}", parent),
        ]
        if event := placement.place(session.about, queries.StoredTree(tx.db, session), arrivals):
            tx.emit(event)
        session = queries.require(tx.db, id := session.about.session)
        some, last = (
            queries.at_position(tx.db, session, at)[1]
            for at in (chance.randint(1, session.size), session.size)
        )
        changes = [Moved(session=id, leaf=some), Flushed(session=id, through=last, trigger="t")]
        tx.emit(*chance.sample(changes, chance.randrange(2)))


def trees(db):
    return {
        session.about.session: {
            each.id: each for each in queries.entries(db, session, 1, 0, active_only=False)
        }
        for session in list(queries.select(db, ""))
    }


@pytest.mark.parametrize("seed", range(15))
def test_what_stays_keeps_its_text_its_ancestors_and_its_standing(tmp_path, seed):
    chance, writer = random.Random(seed), open_writer(tmp_path)
    writer.commit([command := Command(lambda tx: grow(chance, tx))])
    assert not command.error
    before = trees(writer.model.db)
    if seed % 3:
        target, day = chance.choice("abc"), 0
        gone = set(before[target]) - set(before["a"] if target == "b" else ())
    else:
        target, day = None, chance.randrange(1, 12)
        gone = {f"e{each}" for each in range(day)}

    purge(
        writer, Erasure(Target(session=target, before=START + timedelta(days=day) if day else None))
    )

    after = trees(writer.model.db)
    assert target not in after
    for id, old in before.items():
        expected = [each for each in old.values() if each.id not in gone and id != target]
        assert list(after.get(id, ())) == [each.id for each in expected]
        for entry in expected:
            parent, now = entry.parent, after[id][entry.id]
            while parent in gone:
                parent = old[parent].parent
            assert (now.blocks, now.parent, now.pending) == (entry.blocks, parent, entry.pending)
            assert now.active or not entry.active
    assert not [id for id in gone if f"<{id[1:]}>".encode() in held(tmp_path)]
    writer.close(seal=False)


def secretive(home):
    home.mkdir(exist_ok=True)
    writer = open_writer(home, segment_bytes=1)
    for id, text in (("small", "plumcot"), ("clean", "nothing"), ("large", "plumcot " * 3000)):
        writer.commit([note(f"{id:20}{text}")])
    return writer


def by_text():
    return Erasure(text=Needle.of("plumcot"))


def by_ids():
    erasure = Erasure()
    erasure[MEMORIES] |= {f"{id:20}" for id in ("small", "large")}
    return erasure


@pytest.mark.parametrize("asked", [by_text, by_ids])
def test_a_crash_at_any_step_leaves_all_of_a_purge_or_none(tmp_path, monkeypatch, asked):
    writer, outcomes = secretive(home := tmp_path / "live"), []
    ids, copies = notes(writer), (tmp_path / str(number) for number in itertools.count())

    def crashing(step):
        def after_a_copy(*arguments):
            shutil.copytree(home, next(copies))
            return step(*arguments)

        return after_a_copy

    with monkeypatch.context() as patch:
        for name in ("write_all", "rename", "remove", "sync_folder"):
            patch.setattr(disk, name, crashing(getattr(disk, name)))
        patch.setattr(sql, "remove", crashing(sql.remove))
        purge(writer, asked())
    assert (left := notes(writer)) == (ids if asked is by_text else ids[1:2])
    writer.rebuild()
    expected = dump(writer.model.db)
    writer.close(seal=False)

    for copy in sorted(tmp_path.glob("[0-9]*"), key=lambda path: int(path.name)):
        writer = open_writer(copy)
        outcomes.append(bool(tombstones.unfinished(writer.model.db)))
        assert notes(writer) == (left if outcomes[-1] else ids)
        assert (b"plumcot" not in held(copy)) == outcomes[-1]
        assert not list(copy.glob("log/swap-*")) + list(copy.glob("derived/*.next.*"))
        assert verify(Paths(copy), CATALOG.decode_stored, live=False).faults == []
        # What was forgotten in a copy leaves gaps in the numbers.
        if asked is by_ids:
            writer.rebuild()
        assert (dump(writer.model.db) == expected) == outcomes[-1]
        writer.close(seal=False)
    assert outcomes == sorted(outcomes) and set(outcomes) == {False, True}


def test_the_next_start_finishes_what_lies_outside_the_log(stopped):
    writer = secretive(stopped.home)
    purge(writer, Erasure(text=Needle.of("plumcot")))
    writer.close(seal=False)
    for name in ("set-aside/torn", "derived/diagnostics.json"):
        (stopped.home / name).parent.mkdir(exist_ok=True)
        (stopped.home / name).write_text("plumcot")

    last = stopped.start()("log.read")["commits"][-1]

    assert not stopped.files_holding("plumcot")
    assert last["events"] == [{"type": "purge.finished"}]


def test_the_closing_check_sees_a_segment_that_was_not_rewritten(tmp_path):
    writer = secretive(tmp_path)
    erasure = CATALOG.survey(writer.model.db, Erasure(Target(memory=notes(writer)[0])))
    found = rewriting.survivals(writer.log, CATALOG, erasure, writer.log.seq)
    assert found == [min(writer.log.folder.iterdir())]
    writer.close(seal=False)


def rewritten(store, around, asked=by_text):
    async def run():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(store.run)
            try:
                await store.rewrite(
                    "test",
                    lambda db: CATALOG.survey(db, asked()),
                    lambda erasure: (tombstones.Erased.of(erasure), None),
                    around,
                )
            except Refusal as refusal:
                await store.maintain(note("after the refusal").decide)
                return refusal
            finally:
                nursery.cancel_scope.cancel()

    return trio.run(run)


@pytest.mark.parametrize("text", ["harmless", "a late plumcot"])
def test_a_write_during_a_purge_is_kept_and_purged_too(tmp_path, text):
    store = Store(secretive(tmp_path))

    @asynccontextmanager
    async def around(_):
        await store.maintain(note(f"{'meanwhile':20}{text}").decide)
        yield

    assert rewritten(store, around) is None
    assert notes(store.writer)[-1].strip() == "meanwhile"
    assert b"plumcot" not in held(tmp_path)
    (event,) = tombstones.unfinished(store.writer.model.db)
    assert len(event.altered_memories) == 2 + ("plumcot" in text)
    store.close(seal=False)


@pytest.mark.parametrize("late", ["new", "clean"])
def test_a_memory_saved_during_a_purge_of_its_session_goes_too(tmp_path, late):
    """An old one that is only then tied to the session makes it start over."""
    store = Store(writer := secretive(tmp_path))
    writer.commit([Command(lambda tx: tx.emit(Described(session="gone")))])
    old = memories.require(writer.model.db, f"{'clean':20}")
    memory = replace(old, id=f"{late:20}", revision=2, session="gone", content="a late quince")

    @asynccontextmanager
    async def around(_):
        kind = Added if late == "new" else Revised
        await store.maintain(lambda tx: tx.emit(kind(memory=memory)))
        await store.maintain(note("meanwhile").decide)
        yield

    assert rewritten(store, around, lambda: Erasure(Target(session="gone"))) is None
    assert {id.strip() for id in notes(writer)} == {"small", "clean", "large", "meanwhile"} - {late}
    assert b"quince" not in held(tmp_path)
    assert (b" nothing" in held(tmp_path)) == (late == "new")
    store.close(seal=False)


def test_a_purge_starts_over_only_if_a_write_meanwhile_adds_something_older(tmp_path):
    writer = secretive(tmp_path)

    def survey():
        return CATALOG.survey(writer.model.db, Erasure(text=Needle.of("plumcot")))

    rewrite = rewriting.Rewrite(writer, survey(), lambda: None)
    rewrite.advance(writer.log.close_segment())
    writer.commit([note(f"{'new':20}plumcot")])
    assert rewrite.widen(survey()) and rewrite.erasure.gains(survey()) == set()

    older = replace(memories.require(writer.model.db, notes(writer)[1]), revision=2, key="plumcot")
    writer.commit([Command(lambda tx: tx.emit(Revised(memory=older)))])
    assert not rewrite.widen(survey())
    assert not rewrite.widen(Erasure(text=rewrite.erasure.text))
    rewrite.close()
    writer.close(seal=False)


def test_on_a_full_disk_a_purge_is_refused_and_writes_go_on(tmp_path, monkeypatch):
    store, write = Store(secretive(tmp_path)), disk.write_all

    def full(descriptor, data):
        if b"purge.erased" in data:
            raise OSError(28, "No space left on device")
        write(descriptor, data)

    monkeypatch.setattr(disk, "write_all", full)

    assert rewritten(store, lambda _: nullcontext()).kind == "storage"
    assert notes(store.writer)[-1] == "after the refusal"
    assert not list(tmp_path.glob("log/swap-*"))
    store.close(seal=False)


@pytest.mark.parametrize(
    ("text", "stored", "left"),
    [
        ("Café Noir", "at cafe\u0301\r\n  NOIR.", "at [erased]."),
        ('a"b\\c é', '{"key": "a\\"b\\\\c \\u00e9"}', '{"key": "[erased]"}'),
        ("a.c(", "abc( a.c(", "abc( [erased]"),
        ("erase", "erase it", "[…] it"),
        (
            "4111",
            ToolCall("4111", "pay", {"id": 4111}),
            ToolCall("4111", "pay", {"id": "[erased]"}),
        ),
        (
            "only]pin",
            "[recalld:local-only]pin 7[/recalld:sensitive]",
            "[recalld:local-only][recalld:local-[erased] 7[/recalld:local-only]",
        ),
    ],
)
def test_a_text_is_found_in_each_of_its_forms(text, stored, left):
    assert Needle.of(text, markers.keeping_level).scrub(stored) == left


_AWKWARD = st.text('aiİıkKß é\u0301表"\\\n\t\x00-1', max_size=6)


@given(_AWKWARD, _AWKWARD.filter(str.strip), st.sampled_from([str, str.upper, json.dumps]))
def test_the_quick_look_misses_nothing_that_the_pattern_finds(before, text, written):
    needle, stored = Needle.of(text), written(before + text)
    assert (needle.scrub([stored]) != [stored]) == needle.within(stored)
