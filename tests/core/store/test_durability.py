import json
import resource
import subprocess
import sys

import pytest

from tests.support.samples import entry, texts

WRITER = """
import sys
from recalld_client import Client
from recalld_protocol import memory
client = Client()
for note in range(200):
    assert client.call(memory.Add(content=f"w{sys.argv[1]}-n{note}")).created
"""


def test_eight_clients_starting_at_once_share_one_daemon(stopped):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, str(n)], env=stopped.environment)
        for n in range(8)
    ]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert (stopped.home / "daemon.log").read_text().count("\n") == 1

    pages = [stopped("memory.search", query="", limit=1000, offset=offset) for offset in (0, 1000)]
    assert sorted(text for page in pages for text in texts(page)) == sorted(
        f"w{w}-n{n}" for w in range(8) for n in range(200)
    )
    stopped.run("recalld", "verify")
    batches = {json.loads(line)["batch"] for line in stopped.segments[0].read_bytes().splitlines()}
    assert len(batches) < 1600, "no writes shared a sync"


@pytest.mark.parametrize(
    "embedding", [{}, {"RECALLD_EMBEDDING": "on", "RECALLD_EMBEDDING_MODEL": "/missing"}]
)
def test_a_kill_loses_nothing_acknowledged_and_resending_doubles_nothing(stopped, embedding):
    stopped.environment |= embedding
    entries = [entry(f"reading r{number}x") for number in range(300)]
    wire = stopped.start().connect()
    for number, each in enumerate(entries):
        wire.send("session.append", session="s", entries=[each], request_id=f"r{number}")
    assert [wire.result() for _ in range(170)] == [{"appended": 1}] * 170
    stopped.kill()

    survivors = stopped.start()("session.read", session="s", limit=1000)["entries"]
    assert [each["id"] for each in survivors[:170]] == [each["id"] for each in entries[:170]]
    for number, each in enumerate(entries):
        assert stopped("session.append", session="s", entries=[each], request_id=f"r{number}") == {
            "appended": 1
        }
    assert stopped.settle()["semantic"] == ("unavailable" if embedding else "off")
    assert len(stopped("session.search", query="reading", mode="any", limit=1000)["hits"]) == 300
    stopped("session.flush")
    assert texts(stopped("recall", query="r299x"))[0] == "reading r299x"


def test_a_repeat_gets_the_first_outcome_after_a_restart_and_a_rebuild(daemon):
    added = daemon("memory.add", content="one", request_id="add")
    edited = daemon(
        "memory.edit", id=added["id"], content="two", expected_revision=1, request_id="edit"
    )
    daemon("memory.edit", id=added["id"], content="three")
    for _ in (daemon.restart(), daemon.rebuild()):
        assert daemon("memory.add", content="one", request_id="add") == added
        assert (
            daemon(
                "memory.edit", id=added["id"], content="two", expected_revision=1, request_id="edit"
            )
            == edited
        )
    assert daemon("memory.get", id=added["id"])["content"] == "three"
    assert daemon.refusal("memory.add", content="other", request_id="add").kind == "request_reused"


def test_a_disk_that_takes_no_more_refuses_writes_and_then_recovers(daemon):
    daemon("memory.add", content="before")
    limit = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(
        daemon.process.pid,
        resource.RLIMIT_FSIZE,
        (daemon.segments[0].stat().st_size + 20, limit[1]),
    )
    assert daemon.refusal("memory.add", content="refused").kind == "storage"
    assert "refused" in daemon("status")["warnings"][0]
    assert texts(daemon("memory.search", query="")) == ["before"]

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limit)
    daemon("memory.add", content="after")
    assert texts(daemon.rebuild()("memory.search", query="")) == ["after", "before"]


def test_once_logged_a_write_is_acknowledged_though_sqlite_fails(daemon):
    limit = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    # Enough for the log, and less than SQLite's journal already has.
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (8000, limit[1]))
    assert daemon("memory.add", content="logged")["created"]
    assert daemon.refusal("memory.search", query="logged").kind == "storage"
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limit)
    assert texts(daemon("memory.search", query="logged")) == ["logged"]
