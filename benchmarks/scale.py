"""A year of heavy use: recall, start-up and memory in a large store, and the prompt hook."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import apsw

from benchmarks import corpus
from benchmarks.common import percentile, print_table, stocked, timed
from tests.support.daemon import BIN

USUAL, LARGE = 100_000, 1_000_000
QUESTIONS = 200
_PER_ROUND = 10
# In the large store a plain query takes over a second.
_PLAIN_PER_ROUND = {USUAL: _PER_ROUND, LARGE: 3}
_HOOKS = 100
_REST_SECONDS = 10


def report(entries):
    with stocked(entries, None if entries <= USUAL else "hashing") as daemon:
        rows = [_measure(daemon, entries)]
        daemon.stop()
    print_table(
        "Recall (ms), start and rest. At 1,000,000 the vectors are hashed.",
        [
            *("entries", "p50", "p95", "plain FTS5 p95", "ratio"),
            *("start s", "semantic s", "rest MB", "rest CPU ms"),
        ],
        rows,
    )


def report_hook():
    with stocked(USUAL) as daemon:
        bare = [sys.executable, "-c", "import json, socket"]
        python = timed(lambda _: subprocess.run(bare, env=daemon.environment), range(_HOOKS))
        rows = [_hook_row("python -c 'import json, socket'", python, python)]
        rows.append(_hook_row("prompt hook", *_hooks(daemon), python))
        daemon.stop()
    with stocked(USUAL, keep=False) as daemon:
        more = corpus.write(daemon.root / "more", 2 * USUAL, first=10**6)
        daemon.connect().send("session.import", paths=[str(more)])
        time.sleep(1)
        rows.append(_hook_row("during an import of 200,000", *_hooks(daemon), python))
        assert daemon("status")["entries"] < 3 * USUAL, "the import ended before the hooks did"
    print_table(
        "The whole hook process, with 100,000 entries stored (ms)",
        ["", "p50", "p95", "times python", "with recall"],
        rows,
    )


def _measure(daemon, entries):
    daemon.stop()
    started = time.perf_counter()
    daemon.start()("recall", query="Which encoding does the header have?")
    first = time.perf_counter() - started
    daemon.settle()
    semantic = time.perf_counter() - started
    waits, plain = _side_by_side(daemon, _PLAIN_PER_ROUND[entries])
    time.sleep(1)
    before = _cpu_ms(daemon)
    time.sleep(_REST_SECONDS)
    resting = _cpu_ms(daemon) - before
    return [
        f"{entries:,}",
        *(f"{ms:.1f}" for ms in (percentile(waits, 0.5), percentile(waits, 0.95), plain)),
        percentile(waits, 0.95) / plain,
        *(f"{seconds:.2f}" for seconds in (first, semantic)),
        round(daemon.memory_mb("VmRSS")),
        f"{resting:.1f}",
    ]


def _side_by_side(daemon, plain_per_round):
    """Recall's waits, and the p95 of an OR of every word, ordered by BM25.

    They take turns, so that a machine whose speed drifts slows both.
    """
    transcripts, questions = daemon.transcripts, list(corpus.questions(QUESTIONS))
    path = transcripts.with_name("plain.db")
    with closing(apsw.Connection(str(path))) as db:
        if not db.table_exists(None, "search"):
            corpus.plain_import(db, transcripts)

        def ask(query):
            words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query))
            db.execute("SELECT text FROM search(?) ORDER BY rank LIMIT 10", (words,)).fetchall()

        waits, plain = [], []
        for start in range(0, QUESTIONS, _PER_ROUND):
            asked = questions[start : start + _PER_ROUND]
            waits += timed(lambda query: daemon("recall", query=query), asked)
            plain += timed(ask, asked[:plain_per_round])
        return waits, percentile(plain, 0.95)


def _cpu_ms(daemon):
    """Threads that have ended count too. The kernel gives it in ticks, usually of 10 ms."""
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) * 1000 / os.sysconf("SC_CLK_TCK")


def _hooks(daemon):
    session, answers = f"hooked-{time.time_ns()}", []

    def hook(event, **fields):
        payload = {
            "session_id": session,
            "cwd": "/srv/project1",
            "hook_event_name": event,
            **fields,
        }
        command = [BIN / "recall", "hook", "claude-code"]
        done = subprocess.run(
            command, input=json.dumps(payload).encode(), env=daemon.environment, capture_output=True
        )
        answers.append(b"quoted" in done.stdout)

    hook("SessionStart", source="clear")
    waits = timed(lambda prompt: hook("UserPromptSubmit", prompt=prompt), corpus.questions(_HOOKS))
    hook("SessionEnd")
    return waits, f"{sum(answers)} of {_HOOKS}"


def _hook_row(name, waits, *rest):
    *answered, python = rest
    ratio = percentile(waits, 0.95) / percentile(python, 0.95)
    shown = (f"{value:.1f}" for value in (percentile(waits, 0.5), percentile(waits, 0.95), ratio))
    return [name, *shown, *(answered or ["-"])]
