"""Durable writes from 1 and 16 processes: through recalld, and into one shared SQLite file."""

import multiprocessing
import os
import random
import time
from functools import partial

import apsw

from benchmarks.common import default_daemon, percentile, print_table
from recalld_client.blocking import Client
from recalld_protocol import memory

WRITES = 4000
_WORDS = """
cache retry invoice deploy queue schema token worker index backup timeout refund ledger proxy
tenant shard migration cursor webhook rollout quota fixture release gateway session replica
""".split()


def report():
    rows = []
    for processes in (1, 16):
        with default_daemon() as daemon:
            shared = daemon.root / "shared.db"
            _create(shared)
            rows.append(
                [f"SQLite file, {processes}", *_measure(partial(_sqlite_writer, shared), processes)]
            )
            rows.append(
                [
                    f"recalld, {processes}",
                    *_measure(partial(_recalld_writer, daemon.home), processes),
                ]
            )
            assert daemon("status")["memories"] == WRITES
            bare = _measure(partial(_bare_writer, daemon.root / "bare"), 1)
    heading = ["store, processes", "writes/s", "p50 ms", "p99 ms", "worst ms"]
    print_table(
        f"Durable writes ({WRITES:,} notes a row)", heading, [["bare fdatasync, 1", *bare], *rows]
    )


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
    return f"{len(timed) / elapsed:,.0f}", *(
        f"{percentile(waits, share):.2f}" for share in (0.5, 0.99, 1)
    )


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
