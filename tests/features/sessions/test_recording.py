import random

import pytest

from tests.support.samples import entry, record, texts, tool_use


def read(daemon, session, **params):
    return daemon("session.read", session=session, **params)["entries"]


def test_entries_come_back_as_they_were_sent(daemon):
    sent = [
        entry("", author="Ada"),
        entry(
            [
                {"type": "thinking", "text": "a\u2028b\0c"},
                {"type": "image", "media_type": "image/png", "size_bytes": 9},
            ]
        ),
        entry([]),
    ]
    assert daemon("session.append", session="s", entries=sent) == {"appended": 3}
    assert daemon("session.append", session="s", entries=sent) == {"appended": 0}
    stored = read(daemon, "s")
    assert [each["blocks"] for each in stored] == [each["blocks"] for each in sent]
    assert [each["parent"] for each in stored] == [None, sent[0]["id"], sent[1]["id"]]
    assert stored[0]["author"] == "Ada"
    assert [each["id"] for each in read(daemon, "s", entry=sent[1]["id"], limit=1)] == [
        sent[1]["id"]
    ]
    assert daemon("session.read", session="s", limit=1, offset=1)["next_offset"] == 2
    assert daemon.refusal("session.read", session="other").kind == "not_found"


def test_an_id_alone_is_no_identity(daemon):
    daemon("session.append", session="a", entries=[entry("one", id="x"), entry("two", id="x")])
    daemon("session.append", session="b", entries=[entry("three", id="x")])
    assert daemon("status")["entries"] == 3


def test_the_active_branch_is_the_leafs_ancestry_in_any_tree(daemon):
    chooser = random.Random(7)
    parents, leaf = {}, None
    for step in range(150):
        if parents and chooser.random() < 0.2:
            leaf = chooser.choice(list(parents))
            daemon("session.event", session="s", event="tree", leaf=leaf)
        else:
            batch = []
            for id in (f"{step}.{number}" for number in range(chooser.randint(1, 3))):
                named = (
                    {"parent": chooser.choice([None, *parents])} if chooser.random() < 0.3 else {}
                )
                parents[id], leaf = named.get("parent", leaf), id
                batch.append(entry(id, id=id, **named))
            daemon("session.append", session="s", entries=batch)
        path = [leaf]
        while parents[path[-1]]:
            path.append(parents[path[-1]])
        assert [each["id"] for each in read(daemon, "s", active_only=True, limit=1000)] == path[
            ::-1
        ]


def test_sessions_are_listed_with_their_state(daemon):
    record(daemon, "done", "old", harness="pi", cwd=str(daemon.root))
    daemon("session.open", session="live", harness="codex")
    daemon("session.append", session="live", entries=[entry("new")])
    listed = daemon("session.list")["sessions"]
    assert [(each["id"], each["held"], each["pending"]) for each in listed] == [
        ("live", True, 1),
        ("done", False, 0),
    ]
    for narrowed, id in (
        ({"pending": True}, "live"),
        ({"harness": "pi"}, "done"),
        ({"cwd": str(daemon.root)}, "done"),
    ):
        assert [each["id"] for each in daemon("session.list", **narrowed)["sessions"]] == [id]


def test_search_modes_and_filters(daemon):
    entries = [
        entry("the Pump leaks", at="2026-02-01T00:00:00Z", id="root"),
        entry("replace the valve of the pump", role="assistant", at="2026-02-02T00:00:00Z"),
        entry("valves are ordered", at="2026-02-03T00:00:00Z", parent="root"),
    ]
    daemon("session.append", session="s", entries=entries)
    first, second, third = (each["blocks"][0]["text"] for each in entries)

    def search(query, **params):
        return texts(daemon("session.search", query=query, **params))

    assert search("E PUMP") == [second, first]
    assert search("pump valve") == []
    assert search("pump valve", mode="all") == [second]
    assert search("pump valve", mode="any")[0] == second
    assert len(search("pump valve", mode="any")) == 3
    assert search("pump leak", mode="phrase") == [first]
    assert search("pump", role="user") == [first]
    assert search("", after="2026-02-02T00:00:00Z", before="2026-02-03T00:00:00Z") == [second]
    assert search("", session="other") == []
    assert daemon("session.search", query="replace")["hits"][0]["labels"] == [
        "abandoned",
        "pending",
    ]
    page = daemon("session.search", query="", limit=2)
    assert (page["next_offset"], page["complete"], search("", offset=2)) == (2, True, [first])
    assert texts(page) == [third, second]


def test_a_search_that_runs_out_of_time_says_so(daemon):
    daemon(
        "session.append", session="s", entries=[entry(f"pump {number}") for number in range(3000)]
    )
    for mode in ("literal", "any"):
        assert daemon("session.search", query="pump", mode=mode, timeout_ms=0)["complete"] is False
        assert daemon("session.search", query="pump", mode=mode)["complete"] is True


def test_long_output_is_found_anywhere_and_shown_around_the_match(daemon):
    output = (
        "early " + "filler words go here\n" * 5000 + "the heron landed\n" + "more filler\n" * 900
    )
    daemon("session.append", session="s", entries=tool_use("bash", {"command": "make log"}, output))
    for query, mode in (("heron landed", "literal"), ("heron", "any"), ("heron landed", "phrase")):
        (text,) = texts(daemon("session.search", query=query, mode=mode))
        assert "the heron landed" in text
        assert len(text) < 700
    assert len(daemon("session.search", query="early heron", mode="all")["hits"]) == 1
    assert texts(daemon("session.search", query="make log")) == ["bash make log"]


def test_all_of_a_huge_entry_is_found_by_keywords(daemon):
    def found(word):
        return [hit["entry"] for hit in daemon("session.search", query=word, mode="any")["hits"]]

    filler = "some plain words. " * 50_000
    huge = entry(f"{filler} kestrel {filler} osprey {filler} merlin", id="huge")
    daemon("session.append", session="s", entries=[huge, entry("buzzard", id="next")])
    expected = [["huge"], ["huge"], ["huge"], ["next"]]
    assert list(map(found, ("kestrel", "osprey", "merlin", "buzzard"))) == expected
    daemon("purge", text="kestrel")
    daemon.settle()
    assert found("merlin") == ["huge"]
    daemon.rebuild().settle()
    assert found("merlin") == ["huge"]


@pytest.mark.parametrize(
    "said", ["PaletteChooser", "the palette migrations", "hoping", "snake_cased_name", "résumés"]
)
def test_a_prefix_search_finds_a_text_at_every_key_that_is_typed(project, said):
    project.record("typed", f"We use {said} here", "Something else")
    for size in range(3, len(said) + 1):
        found = project.daemon("session.search", query=said[:size], prefix=True, cwd=project.cwd)
        assert texts(found) == [f"We use {said} here"], said[:size]
