"""Purges of a large store, beside an agent that goes on working: `python -m benchmarks.purge`."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import corpus
from benchmarks.common import percentile, print_table, stocked, timed
from tests.support.samples import entry

ENTRIES = 100_000
SECRET = "plumcot-5521"
_PAUSE_SECONDS = 0.5
_PATIENCE_SECONDS = 3600


def report():
    questions = itertools.cycle(list(corpus.questions(200)))
    with stocked(ENTRIES, "hashing", keep=False) as daemon:
        daemon("session.open", session="agent", cwd="/srv/project1")
        daemon("memory.add", content=f"The gate code is {SECRET}")
        daemon("session.append", session="agent", entries=[entry(SECRET)])
        rows = [
            [name, *_beside_an_agent(daemon, questions, target)]
            for name, target in (
                ("a text", {"text": SECRET}),
                ("the agent's session", {"session": "agent"}),
            )
        ]
    print_table(
        f"Purges with {ENTRIES:,} entries stored, and the agent's waits (ms)",
        ["", "seconds", "recall p50", "slowest", "append p50", "slowest"],
        rows,
    )


def _beside_an_agent(daemon, questions, target):
    purger = daemon.connect()
    purger.socket.settimeout(_PATIENCE_SECONDS)
    with ThreadPoolExecutor() as pool:
        purging = pool.submit(timed, lambda params: purger("purge", **params), [target])

        def waits(ask):
            wire, taken = daemon.connect(), []
            while not purging.done():
                taken += timed(ask, [wire])
                time.sleep(_PAUSE_SECONDS)
            return round(percentile(taken, 0.5)), round(max(taken))

        recalls, appends = pool.map(
            waits,
            [
                lambda wire: wire("recall", query=next(questions)),
                lambda wire: wire("session.append", session="agent", entries=[entry("Go on.")]),
            ],
        )
    return round(purging.result()[0] / 1000), *recalls, *appends


if __name__ == "__main__":
    report()
