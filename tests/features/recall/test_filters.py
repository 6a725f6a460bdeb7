"""Narrowing by project, harness and date, and reading a session from the middle."""

import pytest

from tests.support.samples import entry, record, texts

OLD, NEW, FACT = "the kiln cracked in winter", "the kiln door sticks now", "A kiln needs a permit"


@pytest.fixture(scope="module")
def store(shared):
    for name, harness, text, at in (("pots", "pi", OLD, "01"), ("tiles", "codex", NEW, "03")):
        (folder := shared.root / name).mkdir()
        said = entry(text, at=f"2026-{at}-01T00:00:00Z")
        record(shared, name, said, harness=harness, cwd=str(folder))
    shared("memory.add", content=FACT, at="2026-02-01T00:00:00Z")
    return shared


@pytest.mark.parametrize(
    ("span", "found"),
    [
        ({"after": "2026-02-01T00:00:00Z"}, {FACT, NEW}),
        ({"before": "2026-02-01T00:00:00Z"}, {OLD}),
        ({"after": "2026-01-01T00:00:01Z", "before": "2026-03-01T00:00:00Z"}, {FACT}),
        ({"after": "2026-03-01T00:00:00Z"}, {NEW}),
    ],
)
def test_dates_bound_entries_and_memories(store, span, found):
    assert set(texts(store("recall", query="kiln", **span))) == found
    assert set(texts(store("memory.search", query="kiln", **span))) == found & {FACT}


def test_a_harness_narrows_both_searches(store):
    assert texts(store.json("search", "kiln", "--harness", "pi", "--before", "2026-04-01")) == [OLD]
    assert texts(store("session.search", query="kil", harness="codex")) == [NEW]


def test_a_listed_root_finds_its_project_even_once_the_folder_is_gone(store):
    pots, tiles = store("project.list")["projects"]
    assert (pots["name"], tiles["name"]) == ("pots", "tiles")
    (store.root / "pots").rmdir()
    (hit,) = store("recall", query="kiln", cwd=pots["root"], kinds=["entry"])["hits"]
    assert (hit["text"], hit["project"]) == (OLD, pots["id"])


@pytest.mark.parametrize(("active_only", "earlier"), [(False, 3), (True, 2)])
def test_earlier_is_the_offset_of_a_page_that_starts_at_an_entry(store, active_only, earlier):
    said = [entry("a", "a"), entry("b", "b"), entry("c", "c", parent="a"), entry("d", "d")]
    record(store, session := f"forked-{earlier}", *said)
    page = store("session.read", session=session, entry="d", active_only=active_only)
    assert page["earlier"] == earlier
    assert store("session.read", session=session, offset=earlier, active_only=active_only) == page


def test_a_tag_filter_follows_edits_and_a_purge(store):
    def tagged(tag):
        return set(texts(store("recall", query="glaze", tags=[tag])))

    first = store("memory.add", content="glaze with ash", tags=["old"])["id"]
    second = store("memory.add", content="glaze with salt", tags=["old"])["id"]
    assert tagged("old") == {"glaze with ash", "glaze with salt"}
    store("memory.edit", id=second, tags=["new"])
    assert (tagged("old"), tagged("new")) == ({"glaze with ash"}, {"glaze with salt"})
    store("purge", memory=first)
    assert (tagged("old"), tagged("new")) == (set(), {"glaze with salt"})
