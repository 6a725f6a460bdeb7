"""Two scripted agents and one memory, in a scratch home. The second avoids the first's mistake."""

import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from recalld_client import Client
from recalld_protocol import admin, recall, sessions
from recalld_protocol.entries import Entry, Text

LESSON = (
    "The invoices table has rows, so SQLite refuses a required column unless it has a DEFAULT."
    " The currency column now defaults to 'EUR'."
)


def alter(project, column):
    """Whether the database took the new column."""
    statement = f"ALTER TABLE invoices ADD {column}"
    with closing(sqlite3.connect(Path(project, "billing.db"))) as database:
        try:
            database.execute(statement)
        except sqlite3.OperationalError as error:
            print(f"  runs: {statement}\n  fails: {error}")
            return False
    print(f"  runs: {statement}\n  works")
    return True


def first_agent(project):
    task = "Add a required currency column to the invoices table"
    print(f"Monday, one agent: {task}")
    client = Client()
    client.call(sessions.Open(session="monday", cwd=project, harness="first-agent"))
    if not alter(project, "currency TEXT NOT NULL"):
        alter(project, "currency TEXT NOT NULL DEFAULT 'EUR'")
    said = [
        Entry(id=role, at=datetime.now(UTC), role=role, blocks=[Text(text)])
        for role, text in (("user", task), ("assistant", LESSON))
    ]
    client.call(sessions.Append(session="monday", entries=said))
    print("  is killed, and saves nothing\n", flush=True)
    signal.raise_signal(signal.SIGKILL)


def second_agent(project):
    task = "Add a required region column to the invoices table"
    print(f"Tuesday, another agent: {task}")
    with Client() as client:
        client.call(sessions.Open(session="tuesday", cwd=project, harness="second-agent"))
        while (status := client.call(admin.Status())).backlog or status.pending_entries:
            time.sleep(0.1)
        # A hook does this with every prompt.
        told = client.call(recall.Recall(query=task, session="tuesday", auto=True)).text
    print("  is told, unasked:", *(f"    {line}" for line in told.splitlines()[3:-1]), sep="\n")
    if not alter(project, "region TEXT NOT NULL" + " DEFAULT 'EU'" * ("DEFAULT" in told)):
        sys.exit("The second agent repeated the mistake.")


def main():
    with tempfile.TemporaryDirectory(prefix="recalld-") as scratch:
        os.environ["HOME"] = scratch
        os.environ["RECALLD_HOME"] = f"{scratch}/store"
        project = Path(scratch, "billing")
        project.mkdir()
        with closing(sqlite3.connect(project / "billing.db")) as database:
            database.executescript("CREATE TABLE invoices AS SELECT 1999 AS cents")
        print("The daemon starts, and fetches a 23 MB model once.\n", file=sys.stderr)
        try:
            subprocess.run([sys.executable, __file__, "first", project])
            subprocess.run([sys.executable, __file__, "second", project], check=True)
        finally:
            subprocess.run([sys.executable, "-m", "recalld_cli", "stop"], stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    if sys.argv[1:]:
        {"first": first_agent, "second": second_agent}[sys.argv[1]](sys.argv[2])
    else:
        main()
