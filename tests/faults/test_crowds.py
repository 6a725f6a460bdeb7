"""Many clients at once, not all of them well behaved, and many that come and go."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from recalld_protocol.paths import Paths, daemon_pid
from tests.faults import world as worlds
from tests.support.daemon import eventually
from tests.support.samples import texts
from tests.support.scale import scaled

HOLDER = """
import socket, sys
held = socket.socket(socket.AF_UNIX)
held.connect(sys.argv[1])
held.sendall(sys.argv[2].encode() + b"\\n")
print(held.recv(999).decode(), end="", flush=True)
sys.stdin.read()
"""


def frame(method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})


def open_files(daemon):
    """But for SQLite's, of which each of a few readers opens its own once it is first needed."""
    targets = []
    for descriptor in Path(f"/proc/{daemon.process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(os.readlink(descriptor))
    databases = [target for target in targets if "/derived/" in target]
    assert len(databases) <= 20
    return len(targets) - len(databases)


def test_two_hundred_clients_of_which_half_misbehave(daemon):
    id = daemon("memory.add", content="x" * 90_000)["id"]
    daemon.settle()
    files, memory = open_files(daemon), daemon.memory_mb("VmRSS")
    nuisances = [
        f"{frame('memory.get', id=id)}\n" * scaled(5, 300),
        f"{frame('subscribe', after=0)}\n",
        "junk\n" * scaled(100, 4000),
        frame("memory.add", content="half " * 20_000)[:-9],
    ]
    rude, polite = ([daemon.connect() for _ in range(100)] for _ in range(2))
    for number, wire in enumerate(rude):
        wire.socket.setblocking(False)
        wire.socket.send(nuisances[number % 4].encode())
    for number, wire in enumerate(polite):
        wire.send("lease.acquire", name="turn", ttl_ms=600_000, wait_ms=600_000, mode="shared")
        wire.send("memory.add", content=f"note {number}")
    for wire in polite:
        assert {key for _ in range(2) for key in wire.result()} >= {"token", "created"}
    assert daemon("status")["connections"] == 201
    assert daemon.memory_mb() - memory < 400

    for wire in (*rude, *polite):
        wire.close()
    # What they had sent is still worked through.
    eventually(lambda: daemon("status")["connections"] == 1 and open_files(daemon) <= files, 900)
    assert daemon("lease.list")["leases"] == []
    stored = texts(daemon("memory.search", query="", limit=1000))
    assert sorted(stored[:-1]) == sorted(f"note {number}" for number in range(100))


def test_a_flood_of_bad_frames_does_not_hold_up_another_client():
    async def story(world):
        flooder, other = await world.connect(), await world.connect()
        for link in (flooder, other):
            await link("hello")
        flooder.socket.sendall(b"junk\n" * 100)
        await other("hello")
        assert flooder.socket.recv(2**20).count(b"\n") < 50

    worlds.run(0, story)


def test_sessions_that_end_or_are_killed_and_restarts_leave_nothing_behind(daemon):
    def hold(session):
        command = [sys.executable, "-SIc", HOLDER, daemon.socket]
        command.append(frame("session.open", session=session))
        client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={})
        assert b"token" in client.stdout.readline()
        return client

    def settled_files():
        eventually(lambda: daemon.settle()["connections"] == 1)
        return open_files(daemon)

    restarts, sessions = scaled((1, 4), (10, 10))
    files = settled_files()
    for restart in range(restarts):
        clients = [hold(f"s{restart}-{number}") for number in range(sessions)]
        assert len(daemon("lease.list")["leases"]) == sessions
        for number, client in enumerate(clients):
            if number % 2:
                client.kill()
            client.communicate()
        for _ in range(scaled(0, 1)):
            call = frame("tools/list") + "\n"
            assert daemon.recall("mcp", input=call).returncode == 0
        assert settled_files() <= files
        assert daemon("lease.list")["leases"] == []
        daemon.restart()

    assert settled_files() <= files
    assert len(daemon("session.list", limit=1000)["sessions"]) == restarts * sessions
    assert daemon_pid(Paths(daemon.home)) == daemon.process.pid
    threads = Path(f"/proc/{daemon.process.pid}/task").iterdir()
    assert not any((thread / "children").read_text() for thread in threads)
