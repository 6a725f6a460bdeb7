"""Durable writes from 1 and 16 processes: through recalld, and into one shared SQLite file."""

import multiprocessing
import os
import random
import time
from functools import partial
from statistics import median

import apsw

from benchmarks.common import default_daemon, percentile, print_table
from recalld_client.blocking import Client
from recalld_protocol import memory, privacy

WRITES = 4000
ROUNDS = 5
_WORDS = """
cache retry invoice deploy queue schema token worker index backup timeout refund ledger proxy
tenant shard migration cursor webhook rollout quota fixture release gateway session replica
""".split()


def report():
    """The rounds take turns among the stores, since a shared machine's speed drifts."""
    rounds = [dict(_round()) for _ in range(ROUNDS)]
    rows = []
    for name in rounds[0]:
        rate, *waits = map(median, zip(*(each[name] for each in rounds), strict=True))
        rows.append([name, f"{rate:,.0f}", *(f"{wait:.2f}" for wait in waits)])
    print_table(
        f"Durable writes of {WRITES:,} notes. Each figure is the median of {ROUNDS} rounds.",
        ["store, processes", "writes/s", "p50 ms", "p99 ms", "worst ms"],
        rows,
    )


def _round():
    for processes in (1, 16):
        with default_daemon() as daemon:
            if processes == 1:
                yield "bare fdatasync, 1", _measure(partial(_bare_writer, daemon.root / "bare"), 1)
            shared = daemon.root / "shared.db"
            _create(shared)
            yield f"SQLite file, {processes}", _measure(partial(_sqlite_writer, shared), processes)
            if processes > 1:
                idle = partial(_asker, daemon.home)
                yield f"recalld, writing nothing, {processes}", _measure(idle, processes)
            writer = partial(_recalld_writer, daemon.home)
            yield f"recalld, {processes}", _measure(writer, processes)
            assert daemon("status")["memories"] == WRITES


def _measure(make_writer, processes):
    context = multiprocessing.get_context("fork")
    ready, results = context.Barrier(processes), context.Queue()
    workers = [
        context.Process(
            target=_work, args=(make_writer, number, WRITES // processes, ready, results)
        )
        for number in range(processes)
    ]
    for worker in workers:
        worker.start()
    timed = [each for _ in workers for each in results.get(timeout=600)]
    for worker in workers:
        worker.join()
    waits = [1000 * (end - start) for start, end in timed]
    elapsed = max(end for _, end in timed) - min(start for start, _ in timed)
    return len(timed) / elapsed, *(percentile(waits, share) for share in (0.5, 0.99, 1))


def _work(make_writer, number, count, ready, results):
    chooser = random.Random(number)
    notes = [
        f"w{number}-n{note} {' '.join(chooser.choices(_WORDS, k=16))}" for note in range(count)
    ]
    write, timed = make_writer(), []
    ready.wait()
    for note in notes:
        start = time.monotonic()
        write(note)
        timed.append((start, time.monotonic()))
    results.put(timed)


def _recalld_writer(home):
    client = Client(home, autostart=False)
    client.call(memory.Search(limit=1))
    return lambda note: client.call(memory.Add(content=note))


def _asker(home):
    """The cost of the socket, the client and the server alone: this method touches no store."""
    client = Client(home, autostart=False)
    return lambda _note: client.call(privacy.GetClearance(provider="any"))


def _create(path):
    db = apsw.Connection(str(path))
    db.pragma("journal_mode", "wal")
    db.execute(
        """
        CREATE TABLE notes (id INTEGER PRIMARY KEY, content TEXT);
        CREATE VIRTUAL TABLE search USING fts5 (content, content = notes, tokenize = porter)
        """
    )
    db.close()


def _sqlite_writer(path):
    db = apsw.Connection(str(path))
    db.set_busy_timeout(600_000)
    db.pragma("synchronous", "full")
    return lambda note: db.execute(
        """
        BEGIN IMMEDIATE;
        INSERT INTO notes (content) VALUES (:note);
        INSERT INTO search (rowid, content) VALUES (last_insert_rowid(), :note);
        COMMIT
        """,
        {"note": note},
    )


def _bare_writer(path):
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def write(note):
        os.write(descriptor, note.encode())
        os.fdatasync(descriptor)

    return write
