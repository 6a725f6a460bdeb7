"""Make the store that every later version must open: `make fixture`.

A real daemon writes most of it. The events that would need a model, a bank or a harness are in
rare_events.jsonl, as a log holds them. A new event type needs a line there, or a step in `_use`.
"""

import json
import shutil
import sys
from pathlib import Path

from recalld.app import CATALOG
from recalld.core.store.writer import Command
from tests.support.daemon import Daemon
from tests.support.filled import SHOP, fill, questions
from tests.support.samples import entry, record
from tests.support.stores import open_writer

STORES = Path(__file__).parent / "stores"

# In it, KEY stands for the key of the first entry of the session `live`.
RARE = Path(__file__).parent / "rare_events.jsonl"
_DERIVED = [("observation.list", {}), ("compaction.graph", {"session": "live"})]


def _use(daemon):
    fill(daemon)
    daemon("memory.add", content="Retries back off", request_id="kept for a repeat")
    daemon("session.open", session="asker", cwd=SHOP)
    daemon("recall", query="how do invoices round", session="asker", auto=True)
    daemon("retention.set", session="asker", retained=False)
    daemon("session.append", session="asker", entries=[entry("Said while retention was off")])
    daemon("retention.set", session="asker", retained=True, backfill=True)
    daemon("retention.set", cwd=SHOP, retained=True)
    daemon("retention.pause")
    daemon("retention.resume")
    record(daemon, "regretted", "Not to be kept", cwd=SHOP)
    daemon("purge", session="regretted")
    daemon("backup", path=str(daemon.root / "backup"))
    daemon("lease.acquire", name="deploy", ttl_ms=60_000, bound=False)
    daemon.restart().settle()


def _add_rare(home):
    writer = open_writer(home)
    query = "SELECT lower(hex(key)) FROM members JOIN entries ON num = entry WHERE id = 'ask'"
    rows = RARE.read_text().replace("KEY", next(writer.model.db.execute(query))[0]).splitlines()
    command = Command(lambda tx: tx.emit(*(CATALOG.decode(row.encode()) for row in rows)))
    writer.commit([command])
    writer.close(seal=True)
    if command.error:
        raise command.error


def make(target):
    with Daemon() as daemon:
        _use(daemon.start())
        daemon.stop()
        _add_rare(daemon.home)
        # A restore adds a second epoch, and a recorded gap.
        daemon.run("recalld", "restore", shutil.copytree(daemon.home, daemon.root / "copy"))
        daemon.start().settle()
        recorded = [
            {"method": method, "params": params, "result": daemon(method, **params)}
            for method, params in (*questions(daemon), *_DERIVED)
        ]
        daemon.stop()
        shutil.rmtree(target, ignore_errors=True)
        for part in ("log", "blobs"):
            shutil.copytree(daemon.home / part, target / part)
    (target / "answers.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in recorded))


if __name__ == "__main__":
    make(STORES / sys.argv[1])
