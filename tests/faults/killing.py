"""SIGKILL of the real daemon under load: `python -m tests.faults.killing SEED KILLS`.

Each daemon is forked from this process and runs `recalld serve`, which spares it the imports.
"""

import itertools
import os
import random
import signal
import sys
import time
from contextlib import closing, suppress

import recalld.app  # noqa: F401
from recalld.__main__ import main
from recalld_protocol.paths import Paths
from tests.support.daemon import Wire, eventually
from tests.support.samples import entry

CLIENTS = 4
REQUESTS_PER_CLIENT = 8


class Load:
    """Clients that pipeline writes, and after a crash repeat those that were not answered."""

    def __init__(self, chooser):
        self.facts, self.entries, self.token = {}, [set() for _ in range(CLIENTS)], 0
        self.unanswered = [[] for _ in range(CLIENTS)]
        self.acknowledged = 0
        self._chooser = chooser
        self._numbers = itertools.count()

    def send(self, client, wire):
        for _ in range(REQUESTS_PER_CLIENT):
            method, params = self._request(client)
            self.unanswered[client].append((method, params))
            wire.send(method, **params)

    def take_reply(self, client, wire):
        result = wire.result()
        method, params = self.unanswered[client].pop(0)
        self.acknowledged += 1
        if method == "memory.add":
            assert result["created"]
            self.facts[result["id"]] = params["content"]
        elif method == "session.append":
            assert result["appended"] == 1
            self.entries[client].add(params["entries"][0]["id"])

    def check(self, wire, exactly):
        found = wire("memory.search", query="", limit=1000)["hits"]
        facts = {each["id"]: each["content"] for each in found}
        assert facts == self.facts if exactly else facts.items() >= self.facts.items()
        for client, expected in enumerate(self.entries):
            if expected:
                held = wire("session.read", session=f"s{client}", limit=1000)["entries"]
                ids = [each["id"] for each in held]
                assert sorted(ids) == sorted(expected) if exactly else set(ids) >= expected

    def recover(self, wire):
        self.check(wire, exactly=False)
        token = wire("lease.acquire", name="only", ttl_ms=60_000)["token"]
        assert token > self.token
        self.token = token
        for client, requests in enumerate(self.unanswered):
            for method, params in list(requests):
                wire.send(method, **params)
                self.take_reply(client, wire)
        self.check(wire, exactly=True)

    def _request(self, client):
        word = f"w{next(self._numbers)}"
        text = word + (" " + "long" * 5000 if self._chooser.random() < 0.03 else "")
        if self._chooser.random() < 0.5:
            return "memory.add", {"content": text, "request_id": word}
        entries = [entry(text, id=word)]
        return "session.append", {"session": f"s{client}", "entries": entries, "request_id": word}


def spawn():
    if pid := os.fork():
        return pid
    sys.argv[1:] = ["serve"]
    try:
        main()
    except SystemExit as ending:
        os._exit(ending.code)


def connect(pid):
    def attempt():
        assert os.waitpid(pid, os.WNOHANG) == (0, 0), "the daemon did not start"
        with suppress(FileNotFoundError, ConnectionRefusedError):
            return Wire(Paths().socket)

    return eventually(attempt, 600)


def work_until_killed(pid, load, chooser):
    wires = [connect(pid) for _ in range(CLIENTS + 1)]
    load.recover(wires[-1])
    if chooser.random() < 0.15:
        doomed = wires[-1]("memory.add", content="doomed", scope="global")["id"]
        wires[-1]("memory.delete", id=doomed)
        wires[-1].send("purge", memory=doomed)
    for client in range(CLIENTS):
        load.send(client, wires[client])
    for turn in range(chooser.randrange(CLIENTS * REQUESTS_PER_CLIENT)):
        load.take_reply(turn % CLIENTS, wires[turn % CLIENTS])
    time.sleep(chooser.random() * 0.002)
    os.kill(pid, signal.SIGKILL)
    # A reply that was on its way is an acknowledgement too.
    for client, wire in enumerate(wires):
        with closing(wire), suppress(ConnectionError):
            while client < CLIENTS:
                load.take_reply(client, wire)


def run(seed, kills):
    chooser = random.Random(seed)
    load, interrupted = Load(chooser), 0
    for _ in range(kills):
        if chooser.random() < 0.2:
            # One more, while it recovers.
            pid = spawn()
            time.sleep(chooser.random() * 0.03)
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        pid = spawn()
        work_until_killed(pid, load, chooser)
        assert os.waitpid(pid, 0)[1] == signal.SIGKILL
        interrupted += any(load.unanswered)
    pid = spawn()
    with closing(connect(pid)) as wire:
        load.recover(wire)
    os.kill(pid, signal.SIGTERM)
    assert os.waitpid(pid, 0)[1] == 0
    print(load.acknowledged, interrupted)


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
