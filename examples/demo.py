"""Two agents and one memory, in a scratch home: the first is killed, and the second recalls."""

import os
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from recalld_client import Client
from recalld_protocol import admin, leases, memory, recall, sessions
from recalld_protocol.entries import Entry, Text

CONVERSATION = [
    ("user", "The nightly invoice export is a cent off again. Can you find out why?"),
    (
        "assistant",
        "Totals were summed as floats and rounded at the end. I moved export.py to Decimal.",
    ),
    ("user", "Good. Leave vendor/ alone, it is regenerated on every release."),
]


def first_agent(project):
    client = Client()
    client.call(sessions.Open(session="monday", cwd=project, harness="first-agent"))
    client.call(leases.Acquire(name="export.py", ttl_ms=600_000, holder="the first agent"))
    for number, (role, text) in enumerate(CONVERSATION):
        entry = Entry(id=str(number), at=datetime.now(UTC), role=role, blocks=[Text(text)])
        client.call(sessions.Append(session="monday", entries=[entry]))
    client.call(memory.Add(content="Invoices round half to even, in Decimal.", session="monday"))
    print("ready", flush=True)
    sys.stdin.read()


def second_agent(project):
    with Client() as client:
        client.call(sessions.Open(session="tuesday", cwd=project, harness="second-agent"))
        grant = client.call(leases.Acquire(name="export.py", ttl_ms=60_000, wait_ms=10_000))
        print(f"It gets the lease on export.py at once, with fencing token {grant.token}.")
        while client.call(admin.Status()).backlog:
            time.sleep(0.1)
        question = "why were the invoice totals wrong, and how do we round?"
        print(f"It asks: {question}\n")
        found = client.call(recall.Recall(query=question, session="tuesday"))
        print(found.text)
        if not any("floats" in hit.text for hit in found.hits):
            sys.exit("The second agent did not recall what the first had learned.")


def main():
    with tempfile.TemporaryDirectory(prefix="recalld-") as scratch:
        os.environ["HOME"] = scratch
        os.environ["RECALLD_HOME"] = f"{scratch}/store"
        project = Path(scratch, "billing")
        project.mkdir()
        agent = [sys.executable, __file__]
        try:
            print("A first agent starts. That starts the daemon, which fetches a 23 MB model once.")
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with subprocess.Popen([*agent, "first", project], **pipes) as first:
                first.stdout.readline()
                print(*(f"  {role}: {text}" for role, text in CONVERSATION), sep="\n")
                first.kill()
            print("It is killed with SIGKILL, holding a lease and without saying goodbye.\n")
            print("A second agent starts in the same project.", flush=True)
            subprocess.run([*agent, "second", project], check=True)
        finally:
            subprocess.run([sys.executable, "-m", "recalld_cli", "stop"], stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    if sys.argv[1:]:
        {"first": first_agent, "second": second_agent}[sys.argv[1]](sys.argv[2])
    else:
        main()
