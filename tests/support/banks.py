"""Pointing daemons at a bank."""

import json
import uuid


def connect(daemon, server, name=None, more="", **settings):
    """A new bank on the server, unless it is named. Returns its name."""
    name = name or f"team {uuid.uuid4().hex[:8]}"
    # The deadlines are so long that a busy machine cannot decide a test.
    usual = {"retry_seconds": 0.02, "deadline_ms": 60_000, "auto_deadline_ms": 60_000}
    chosen = {"url": server.url, "name": name, "api_key": server.key, **usual, **settings}
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in chosen.items())
    configured = daemon.configure(f"[bank]\n{lines}{more}")
    assert not configured or not configured["warnings"], configured["warnings"]
    return name


def delivered(daemon):
    outbox = daemon("bank.sync", wait_ms=100_000)
    assert (outbox["backlog"], outbox["problem"]) == (0, None), outbox
    return outbox


def clone(folder, origin=None):
    """As much of a git repository as tells its project."""
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (folder / ".git/config").write_text(f'[remote "origin"]\nurl = {origin}\n' if origin else "")
    return str(folder)
