"""Secrets that were stored before a pattern knew them."""

import secrets

from tests.support.samples import record, texts, tool_use
from tests.support.transcripts import said


def test_they_are_listed_masked_and_then_purged(daemon):
    long, short = secrets.token_hex(12), "7731"
    id = daemon("memory.add", content=f"Deploy with acme:{long} today", kind="rule")["id"]
    used = tool_use("http", {"body": f"acme:{long}"}, f"accepted {long}")
    record(daemon, "s", f"my pin-{short} is not port {short}", *used)
    assert "Nothing stored looks like a secret." in daemon.recall("purge", "--secrets").stdout

    daemon.configure(f"[privacy]\nredact_patterns = ['{long[:4]}[0-9a-f]{{20}}', 'pin-\\d+']")
    offer = daemon.recall("purge", "--secrets", check=False)
    assert offer.returncode == 1
    assert "Deploy with acme:[redacted] today" in offer.stdout
    assert "2 secrets in 1 memory and 3 entries of 1 session" in offer.stdout
    assert long not in offer.stdout + offer.stderr
    assert daemon.files_holding(long)

    done = daemon.json("purge", "--secrets", "--yes")
    found = [(each["memory"], each["session"], each["times"]) for each in done["secrets"]]
    assert (found, done["remaining"]) == ([(id, None, 3), (None, "s", 1)], [])
    assert not daemon.files_holding(long)
    assert texts(daemon.rebuild()("memory.search")) == ["Deploy with acme:[redacted] today"]
    assert said(daemon, "s")[0] == f"my [redacted] is not port {short}"
    assert daemon("purge", secrets=True, preview=True)["secrets"] == []


def test_ids_and_labels_stay_apart(daemon):
    names = [secrets.token_hex(20) for _ in range(2)]
    for number, name in enumerate(names):
        daemon("memory.add", content=f"fact {number} on {name}", key=name, tags=[name])
        record(daemon, name, "hello", cwd=f"/srv/{name}")
    daemon.configure("[privacy]\nredact_patterns = ['[0-9a-f]{24,}']")
    assert daemon.refusal("memory.add", content="other", key=names[0]).kind == "conflict"
    daemon("purge", secrets=True)
    for number, name in enumerate(names):
        assert texts(daemon("memory.search", tags=[name])) == [f"fact {number} on [redacted]"]
        assert daemon("session.read", session=name)["session"]["cwd"] == f"/srv/{name}"
    assert daemon("purge", secrets=True, preview=True)["secrets"] == []
