"""Importing transcripts until they are searchable by keyword, beside the least that would do."""

import shutil
import time
from contextlib import closing
from functools import partial

import apsw

from benchmarks import corpus
from benchmarks.common import default_daemon, print_table

_VECTOR_BYTES = 384 + 8


def report(data):
    rows = [
        _measure("500 sessions of 200 entries", lambda folder: corpus.write(folder, 100_000)),
        _measure("one session of 20,000", lambda folder: corpus.write(folder, 20_000, 20_000)),
        _measure("one session of 200,000", lambda folder: corpus.write(folder, 200_000, 200_000)),
    ]
    if data:
        rows.append(
            _measure("the coding session", lambda folder: shutil.copytree(data / "coding", folder))
        )
        rows.append(_measure("Claude Code's captures, 200 times", partial(_copies, data)))
    print_table(
        "Importing transcripts, pi's unless said, with embeddings off. Sizes are in MB.",
        [
            "",
            "seconds",
            "plain loop",
            "ratio",
            "peak memory",
            "sources",
            "store",
            "vectors to come",
        ],
        rows,
    )


def _copies(data, folder):
    """Real files with new ids. They have much bookkeeping and little text."""
    folder.mkdir()
    for path in sorted(data.glob("captures/claude-code/projects/*/*.jsonl")):
        for copy in range(200):
            (folder / f"{copy}-{path.name}").write_bytes(corpus.renamed(path.read_bytes(), copy))
    return folder


def _measure(name, make):
    with default_daemon(embeddings=False) as daemon:
        folder = make(daemon.root / "transcripts")
        before = _plain(folder, daemon.root / "before.db")
        own = _seconds(lambda: daemon("session.import", paths=[str(folder)]))
        memory = daemon.memory_mb()
        daemon.stop()
        # A shared machine's speed drifts, so the baseline runs on both sides.
        plain = (before + _plain(folder, daemon.root / "after.db")) / 2
        with closing(apsw.Connection(str(daemon.home / "derived/index.db"))) as db:
            vectors = db.execute(
                "SELECT count(DISTINCT digest) FROM entry_passages WHERE embeddable"
            ).get
        sizes = (
            _bytes(folder.glob("*.jsonl")),
            _bytes(daemon.home.rglob("*")),
            vectors * _VECTOR_BYTES,
        )
    times = (f"{value:.2f}" for value in (own, plain, own / plain))
    return [name, *times, round(memory), *(f"{size / 2**20:.1f}" for size in sizes)]


def _plain(folder, path):
    with closing(apsw.Connection(str(path))) as db:
        return _seconds(lambda: corpus.plain_import(db, folder))


def _seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def _bytes(paths):
    return sum(path.stat().st_size for path in paths if path.is_file())
