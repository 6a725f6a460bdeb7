"""An export of one project, some kinds or a recent period."""

import json
import re

import pytest

from tests.support.filled import SHOP, fill
from tests.support.samples import entry, record, texts

BLOG = "/srv/blog"
LATER = "2090-01-01T00:00:00Z"


@pytest.fixture(scope="module")
def source(shared):
    fill(shared)
    shared("memory.add", content="Prices are in cents", kind="rule", cwd=SHOP, scope="project")
    gone = shared("memory.add", content="Coupons never expire", cwd=SHOP, scope="project")
    shared("memory.delete", id=gone["id"])
    moved = shared("memory.add", content="Gift cards are untaxed", cwd=SHOP, scope="project")
    shared("memory.edit", id=moved["id"], scope="global")
    shared("memory.add", content="Drafts live in quills", cwd=BLOG, scope="project")
    common = entry("Which licence do we use?")
    record(shared, "blog", common, "Publish the quills essay", cwd=BLOG)
    record(shared, "late", common, entry("Refunds take a week", at=LATER), cwd=SHOP, parent="blog")
    return shared


def exported(source, *options):
    return source.recall("export", "-", *options).stdout


def contents(export):
    """The texts of its memories and the ids of its sessions."""
    events = list(map(json.loads, export.splitlines()))
    memories = {each["memory"]["content"] for each in events if "memory" in each}
    return memories | {each["session"] for each in events if "session" in each}


@pytest.mark.parametrize("format", ["jsonl", "markdown"])
def test_a_project_goes_without_other_projects_or_what_it_has_lost(source, format):
    export = exported(source, "--project", SHOP, "--format", format)
    for kept in ("half to even", "in cents", "retries", "Which licence", "Refunds"):
        assert kept in export
    absent = "half up|Coupons|Gift cards|Write tests first|Staging|quills|/srv/blog"
    assert re.findall(absent, export) == []


def test_another_store_takes_it_and_later_the_whole(source, daemon):
    def read(store, session):
        return store("session.read", session=session)["entries"]

    (part := daemon.root / "shop.jsonl").write_text(exported(source, "--project", SHOP))
    assert daemon("session.import", paths=[str(part)])["problems"] == []
    sessions = {each["id"] for each in daemon("session.list")["sessions"]}
    assert sessions == {"imported", "live", "fork", "late"}
    assert all(read(daemon, each) == read(source, each) for each in sessions)
    assert "Prices are in cents" in str(daemon("memory.standing", cwd=SHOP))
    assert "Refunds take a week" in str(daemon("recall", query="refunds", cwd=SHOP)["hits"])

    (whole := daemon.root / "all.jsonl").write_text(exported(source))
    daemon("session.import", paths=[str(whole)])
    assert all(read(daemon, each) == read(source, each) for each in (*sessions, "blog"))
    ours, theirs = (each("memory.search", query="", mode="browse") for each in (daemon, source))
    assert sorted(texts(ours)) == sorted(texts(theirs))


def test_kinds_and_a_date_narrow_it_together(source):
    rules = {"Write tests first", "Prices are in cents"}
    assert contents(exported(source, "--kind", "rule")) == rules
    both = exported(source, "--kind", "fact", "--kind", "session", "--project", BLOG)
    assert contents(both) == {"Drafts live in quills", "blog"}
    recent = exported(source, "--after", "2089-12-31")
    assert (contents(recent), "Which licence" in recent) == ({"late"}, True)


def test_no_file_is_written_when_nothing_matches(source):
    path = source.root / "nothing.jsonl"
    for narrowed in (
        {"project": "/srv/typo"},
        {"kinds": ["pin"]},
        {"after": "2091-01-01T00:00:00Z"},
    ):
        assert source.refusal("export", path=str(path), **narrowed).kind == "not_found"
    assert not path.exists()
