import hashlib
import itertools
from datetime import UTC, datetime

import pytest

from recalld.core.store import sql
from tests.support.samples import entry

AT = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.fixture(scope="module")
def twins():
    """Two entry ids whose keys begin with the same eight digits."""
    seen, micros = {}, sql.micros(AT)
    for id in map(str, itertools.count()):
        start = hashlib.sha256(f"kit\0{id}\0{micros}".encode()).digest()[:4]
        if seen.setdefault(start, id) != id:
            break
    return seen[start], id


def handle_of(daemon, text):
    (hit,) = daemon("session.search", query=text)["hits"]
    return hit["handle"]


def test_a_handle_grows_only_when_another_entry_shares_its_start(daemon, twins):
    daemon("session.open", session="s", harness="kit")
    daemon("session.append", session="s", entries=[entry("elder", id=twins[0], at=AT.isoformat())])
    short = handle_of(daemon, "elder")
    assert len(short) == 8
    daemon("session.append", session="s", entries=[entry("later", id=twins[1], at=AT.isoformat())])
    longer = {handle_of(daemon, "elder"), handle_of(daemon, "later")}
    assert len(longer) == 2
    assert all(each.startswith(short) for each in longer)
