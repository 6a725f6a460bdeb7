"""Sync through a folder, between real daemons with embeddings off."""

import os
import random
import statistics
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks import corpus, histories
from benchmarks.common import percentile, print_table, timed
from recalld.features.sync.rounds import REST_AFTER_SECONDS
from tests.support.daemon import eventually
from tests.support.places import Address
from tests.support.spaces import exchange, meet, new_space

_FACTS = 20
_MEMBERS = 20
_REST_MINUTES = 3
_USAGE = ("requests", "bytes_sent", "bytes_received")


def report(data):
    _delay_and_rest()
    print_table(
        f"Sending one fact and receiving it, the mean of {_FACTS}.",
        ["entries and memories", "requests", "bytes", "processor ms"],
        [_one_fact(1000, 50), _one_fact(10_000, 500)],
    )
    _joining(data)
    _team()


@contextmanager
def _space():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "place")
        with new_space(Address("folder", str(folder), folder=folder)) as space:
            yield space


def _usage(*machines):
    found = [machine("sync.status") for machine in machines]
    found += [team for machine in machines for team in machine("team.status")["teams"]]
    requests, sent, received = (sum(each[name] for each in found) for name in _USAGE)
    return requests, sent + received


def _delay_and_rest():
    chooser, waits = random.Random(0), []
    with _space() as space:
        laptop, server = space.join("laptop"), space.join("server")
        for number in range(_FACTS):
            time.sleep(chooser.uniform(0, 3))
            laptop.add(f"Fact {number}")
            start = time.perf_counter()
            eventually(lambda number=number: server("status")["memories"] > number)
            waits.append(time.perf_counter() - start)
        time.sleep(REST_AFTER_SECONDS + 70)
        before = _usage(server)[0]
        time.sleep(60 * _REST_MINUTES)
        rate = (_usage(server)[0] - before) / _REST_MINUTES
    print_table(
        f"Seconds until a fact is on the other machine, of {_FACTS}, and requests at rest.",
        ["median", "longest", "requests a minute"],
        [[percentile(waits, 0.5), max(waits), rate]],
    )


def _one_fact(entries, memories):
    with _space() as space:
        laptop = space.join("laptop")
        corpus.write(laptop.root / "transcripts", entries)
        laptop("session.import", paths=[str(laptop.root / "transcripts")])
        for number in range(memories):
            laptop.add(f"Older fact {number}")
        exchange(laptop)
        server = space.join("server")
        exchange(laptop, server)
        laptop.settle()
        server.settle()
        before = (*_usage(laptop, server), _processor_ms(laptop, server))
        for number in range(_FACTS):
            laptop.add(f"Fact {number}")
            exchange(laptop, server)
        after = (*_usage(laptop, server), _processor_ms(laptop, server))
    means = (round((new - old) / _FACTS) for old, new in zip(before, after, strict=True))
    return [f"{entries:,} and {memories:,}", *means]


def _processor_ms(*machines):
    stats = (Path(f"/proc/{each.process.pid}/stat").read_text().split() for each in machines)
    return sum(int(each[13]) + int(each[14]) for each in stats) * 1000 / os.sysconf("SC_CLK_TCK")


@contextmanager
def _transcripts(data):
    if data and "cli" in histories.projects(data):
        with histories.unpacked(data, "cli") as found:
            yield "cli", [str(path) for path in found]
    else:
        with tempfile.TemporaryDirectory() as folder:
            corpus.write(Path(folder), 20_000)
            yield "20,000 entries", [folder]


def _joining(data):
    with _transcripts(data) as (name, paths), _space() as space:
        laptop = space.machine("laptop").start()
        load = partial(laptop.recall, "import", *paths, timeout=3600)
        (imported,) = timed(lambda _: (load(), laptop.settle()), [None])
        space.key = laptop("sync.create", place=laptop.way)["key"]
        exchange(laptop)
        server = space.machine("server").start()
        join = partial(server.recall, "sync", "join", server.way, input=space.key, timeout=3600)
        (joined,) = timed(lambda _: (join(), server.settle()), [None])
        requests, size = _usage(server)
    print_table(
        "Joining a space, beside importing its history.",
        ["", "import, s", "join, s", "ratio", "requests", "MB"],
        [[name, imported / 1000, joined / 1000, joined / imported, requests, size / 10**6]],
    )


def _team():
    with _space() as space:
        members = [space.member(f"member{number}") for number in range(_MEMBERS)]
        meet(*members)
        before, start = _usage(*members), time.perf_counter()
        for number, member in enumerate(members):
            member.share(f"Fact {number}")
        eventually(lambda: all(each("status")["memories"] == _MEMBERS for each in members))
        seconds, after = time.perf_counter() - start, _usage(*members)
        sizes = {kind: _mean_size(space, kind) for kind in "pb"}
    print_table(
        f"A team of {_MEMBERS} shares a fact each, until all have all.",
        ["seconds", "requests", "bytes", "bytes a page", "bytes a body"],
        [[seconds, after[0] - before[0], after[1] - before[1], sizes["p"], sizes["b"]]],
    )


def _mean_size(space, kind):
    return round(statistics.mean(len(space.place.get(name)) for name in space.objects(kind)))
