"""Small invented sessions, transcripts and repositories."""

import itertools
import json
import os
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

_START = datetime(2026, 1, 5, 9, tzinfo=UTC)
_ticks = itertools.count()


def tick():
    return (_START + timedelta(seconds=next(_ticks))).isoformat()


def entry(text, id=None, role="user", at=None, **more):
    blocks = [{"type": "text", "text": text}] if isinstance(text, str) else text
    return {
        "id": id or f"e{next(_ticks)}",
        "at": at or tick(),
        "role": role,
        "blocks": blocks,
        **more,
    }


def tool_use(name, arguments, result, is_error=False):
    id = f"call{next(_ticks)}"
    return [
        entry(
            [{"type": "tool_call", "id": id, "name": name, "arguments": arguments}],
            role="assistant",
        ),
        entry(
            [{"type": "tool_result", "call_id": id, "text": result, "is_error": is_error}],
            role="tool",
        ),
    ]


def record(daemon, session, *said, **opening):
    """A whole session, flushed."""
    entries = [entry(each) if isinstance(each, str) else each for each in said]
    daemon("session.open", session=session, **opening)
    daemon("session.append", session=session, entries=entries)
    daemon("session.event", session=session, event="quit")
    return entries


def texts(result):
    return [hit.get("text", hit.get("content")) for hit in result["hits"]]


def pi_header(id="s1", **more):
    return {
        "type": "session",
        "version": 3,
        "id": id,
        "timestamp": tick(),
        "cwd": "/srv/shop",
        **more,
    }


def pi_message(id, parent, text, role="user", at=None):
    content = [{"type": "text", "text": text}] if isinstance(text, str) else text
    message = {"role": role, "content": content}
    return {
        "type": "message",
        "id": id,
        "parentId": parent,
        "timestamp": at or tick(),
        "message": message,
    }


def pi_chain(*said, prefix="m", parent=None):
    ids = [f"{prefix}{number}" for number in range(len(said))]
    return [
        pi_message(id, before, text)
        for id, before, text in zip(ids, [parent, *ids], said, strict=False)
    ]


def jsonl(records):
    return "".join(json.dumps(each) + "\n" for each in records).encode()


def write(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(jsonl(records))
    return path


def git(folder, *arguments):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(
        ["git", *identity, *map(str, arguments)],
        cwd=folder,
        env=environment,
        check=True,
        capture_output=True,
    )


def repository(folder):
    folder.mkdir(parents=True)
    git(folder, "init", "-b", "main")
    git(folder, "commit", "--allow-empty", "-m", "Start")
    return folder


def outside_data(relative):
    """Data that is other people's work, and so not in this repository."""
    if not (folder := os.environ.get("RECALL_TEST_DATA")):
        pytest.skip("needs real transcripts: make test DATA=<folder>")
    return Path(folder, relative).resolve()
