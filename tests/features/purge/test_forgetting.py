"""A purge that does not replay the log must leave what one that does would."""

import dataclasses
import random
import shutil
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import structlog.testing

from recalld.app import CATALOG
from recalld.core.log import segments
from recalld.core.store import rewriting, sql
from recalld.core.store.erasure import Erasure
from recalld.core.store.events import Catalog, Projection
from recalld.core.store.forgetting import Sieve
from recalld.core.store.model import ReadModel
from recalld.core.store.writer import Writer
from recalld.features.memory.events import Added
from recalld.features.tombstones.targets import Target
from recalld.features.tombstones.tombstones import Erased
from recalld_protocol.paths import Paths
from tests.faults.world import scratch
from tests.features.purge.history import START, History
from tests.features.purge.test_rewriting import held
from tests.formats.make_store import STORES
from tests.support.filled import SHOP, answers, fill
from tests.support.samples import record
from tests.support.scale import scaled
from tests.support.stores import check_same_rows, dump, note, open_writer

SEEDS = scaled(5, 150)
# The tables of projections that can forget, from which they have nothing to take.
LASTING = {
    *("banks", "distilling", "job_calls", "ranking_models", "settled_mentions"),
    *("sync_bodies", "sync_confirmed", "sync_erased", "sync_farewells", "sync_members"),
    *("sync_memories", "sync_notices", "sync_origins", "sync_pages", "sync_sessions", "sync_space"),
    *("sync_refills", "team_bodies", "team_items", "team_origins", "team_pages", "teams"),
    # A purge that would change these replays the log.
    *("bank_items", "dismissals", "dismissed_claim_rows"),
}


def commits(log):
    return list(segments.Cursor(log.folder, 0).read(log.seq))


def purge(writer, target, *, replay=True):
    """Returns why it replayed the log, if it did. The log must be as after a look at each event."""
    log, catalog = writer.log, writer.catalog
    erasure = catalog.survey(writer.model.db, Erasure(target))
    thorough = dataclasses.replace(erasure)
    expected = [rewriting.erased(line, log, catalog, thorough) for line in commits(log)]
    with (
        structlog.testing.capture_logs() as logged,
        closing(rewriting.Rewrite(writer, erasure, lambda: None)) as rewrite,
    ):
        rewrite.begin(writer.model.snapshot(), log.close_segment())
        if logged and not replay:
            return logged[0]["reason"]
        rewrite.commit("test", Erased.of(erasure), None)
    assert commits(log)[:-1] == expected
    named = {blob for line in expected for blob in log.blobs.named_by(line)}
    assert set(log.blobs.folder.iterdir()) == named
    return logged[0]["reason"] if logged else None


def check_against_a_rebuild(writer, folder):
    folder.mkdir()
    rebuilt = ReadModel(folder / "index.db", writer.catalog, writer.log, empty=True)
    with closing(rebuilt.db):
        rebuilt.take(commits(writer.log))
        check_same_rows(writer.model.db, rebuilt.db)


def some_target(chance, history):
    before = START + timedelta(minutes=chance.randrange(len(history.words) // 3))
    sessions = [Target(session=id) for id in history.sessions()]
    memories = [Target(memory=id) for id in history.memories()]
    return chance.choice([*sessions, *sessions, *memories, Target(before=before)])


def purge_a_history(seed, folder):
    """Yields why each purge replayed, or else the tables that lost or changed a row."""
    chance, home = random.Random(seed), folder / "home"
    home.mkdir()
    writer = open_writer(home, segment_bytes=20_000)
    history = History(chance, writer)
    for turn in range(4):
        history.grow(3 if turn else 16)
        before = dump(writer.model.db)
        reason = purge(writer, some_target(chance, history), replay=False)
        if not reason:
            check_against_a_rebuild(writer, folder / str(turn))
            # FTS5 leaves out the start of a word that the one before it shares.
            logged, derived = held(home / "log") + held(home / "blobs"), held(home / "derived")
            gone = [word for word in history.words if word.encode() not in logged]
            assert not [word for word in gone if word[4:].encode() in derived]
        after = dump(writer.model.db)
        yield reason or {name for name in before if set(before[name]) - set(after[name])}
    writer.close(seal=False)


def test_forgetting_leaves_what_a_replay_would_in_every_table(monkeypatch):
    monkeypatch.setattr("recalld.features.sessions.tables.INDEXED_AT_ONCE_CHARS_MAX", 10_000)
    monkeypatch.setattr(rewriting.Rewrite, "advance", lambda *_: None)
    outcomes = []
    for seed in range(SEEDS):
        with scratch() as folder:
            try:
                outcomes += purge_a_history(seed, folder)
            except AssertionError as error:
                error.add_note(f"seed {seed}")
                raise
    lessened = [each for each in outcomes if isinstance(each, set)]
    assert len(lessened) > len(outcomes) / 3, [each for each in outcomes if isinstance(each, str)]
    forgetting = {
        name
        for each in CATALOG.projections
        if each.forget or each.self_contained
        for name, kind in sql.declared(each.schema)
        if kind != "view"
    }
    assert forgetting - set().union(*lessened) - LASTING == set(), (
        "have history.py fill each of these tables, or list it as LASTING"
    )


def test_a_projection_that_says_nothing_of_purges_has_the_log_replayed(tmp_path):
    def keep(db, event, _):
        db.execute("INSERT INTO later VALUES (?)", (event.memory.content,))

    later = Projection("CREATE TABLE later (text);", {Added: keep})
    unordered = [dataclasses.replace(each, precedes=None) for each in CATALOG.projections]
    writer = Writer(Paths(tmp_path), Catalog([*unordered, later], [CATALOG.survey]))
    writer.commit([note(f"{'gate':20}plumcot"), note("kept")])

    reason = purge(writer, Target(memory=f"{'gate':20}"))

    assert reason == "a projection of memory.added cannot forget"
    assert writer.model.db.execute("SELECT * FROM later").get == "kept"
    assert b"plumcot" not in held(tmp_path)
    writer.close(seal=False)


def test_no_type_of_event_changes_unless_the_sieve_passes_it():
    """The stores of earlier versions hold every type."""
    for store in STORES.iterdir():
        with scratch() as folder:
            writer = open_writer(shutil.copytree(store, folder / "home"))
            db, log = writer.model.db, writer.log
            for (id,) in list(db.execute("SELECT id FROM sessions")):
                erasure = CATALOG.survey(db, Erasure(Target(session=id)))
                sieve, thorough = Sieve(log.blobs, erasure), dataclasses.replace(erasure)
                for line in commits(log):
                    sifted = rewriting.erased(line, log, CATALOG, erasure, sieve)
                    assert sifted == rewriting.erased(line, log, CATALOG, thorough)
            writer.close(seal=False)


def test_the_hits_and_their_scores_are_those_of_a_rebuild(daemon):
    def said():
        queries = ("invoices round", "staging port", "a queue for the mailer", "```")
        hits = [daemon("recall", query=each, as_of=now)["hits"] for each in queries]
        return answers(daemon), hits

    record(daemon, "regretted", *(f"Invoices round to plumcot {n}" for n in range(30)), cwd=SHOP)
    for number in range(20):
        daemon("memory.add", content=f"Staging plumcot {number}", session="regretted")
    fill(daemon)
    now = datetime.now(UTC).isoformat()
    daemon.settle()
    said()

    assert daemon("purge", session="regretted")["remaining"] == []

    daemon.settle()
    forgotten = said()
    assert all(forgotten[1]) and not daemon.files_holding("plumcot")
    daemon.stop()
    with closing(sql.connect(Path(daemon.home, "derived/index.db"))) as db:
        assert db.execute("SELECT min(num) FROM entries").get > 1, "the log was replayed"
    shutil.rmtree(daemon.home / "derived")
    daemon.start().settle()
    assert said() == forgotten
