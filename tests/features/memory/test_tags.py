import pytest

from tests.support.project import Project
from tests.support.samples import texts

NOTES = {"none": [], "a": ["a"], "b": ["b"], "ab": ["a", "b"], "abc": ["a", "b", "c"]}


@pytest.fixture(scope="module")
def matching(shared):
    for name, tags in NOTES.items():
        shared("memory.add", content=f"tagged note_{name}", tags=tags)

    def matching(**params):
        searched, recalled = (
            {text.partition("_")[2] for text in texts(shared(method, query="tagged", **params))}
            for method in ("memory.search", "recall")
        )
        assert searched == recalled
        return searched

    return matching


@pytest.mark.parametrize(
    "match, tags, expected",
    [
        ("any", ["a", "c"], "none a ab abc"),
        ("all", ["a", "b"], "none ab abc"),
        ("any_strict", ["a", "c"], "a ab abc"),
        ("all_strict", ["a", "b"], "ab abc"),
        ("exact", ["b", "a"], "ab"),
        ("exact", [], "none"),
        ("all_strict", [], "none a b ab abc"),
    ],
)
def test_the_match_modes(matching, match, tags, expected):
    assert matching(tags=tags, tags_match=match) == set(expected.split())


def test_groups_nest_and_combine_with_tags(shared, matching):
    a, b, c = ({"tags": [name]} for name in "abc")
    assert matching(tag_groups=[{"not": a}]) == {"none", "b"}
    assert matching(tag_groups=[{"or": [c, {"and": [b, {"not": a}]}]}]) == {"b", "abc"}
    assert matching(tags=["a"], tag_groups=[b, {"not": c}]) == {"ab"}
    for wrong in ({}, {"tags": ["a"], "not": a}, {"nor": [a]}):
        assert shared.refusal("memory.search", tag_groups=[wrong]).kind == "invalid_params"


def test_automatic_and_constant_tags_and_their_placeholders(daemon, tmp_path):
    daemon.configure('[tags]\nconstant = ["laptop"]')
    lark = Project(daemon, tmp_path / "lark")
    first = lark.record("first", "otters swim", harness="pi")
    fork = lark.record("fork", "otters dive", harness="codex", parent=first)
    id = lark.add("otters nest", session=fork, tags=["{harness}", "{other}"])

    saved = daemon("memory.get", id=id)
    assert saved["tags"] == ["harness:codex", "{other}"]
    assert saved["auto_tags"] == [
        "laptop",
        f"session:{fork}",
        f"parent:{first}",
        f"cwd:{lark.cwd}",
        "basedir:lark",
        "project:lark",
        "harness:codex",
    ]
    assert lark.recall("otters", tags=["harness:pi"]) == ["otters swim"]
    assert set(lark.recall("otters", session=fork, tags=["{session}"])) == {
        "otters dive",
        "otters nest",
    }
    for tag in ("{parent}", "{project}", "{basedir}", "{cwd}", "laptop"):
        assert len(lark.recall("otters", session=fork, tags=[tag])) == 3
    assert "{project}" in daemon.refusal("recall", query="otters", tags=["{project}"]).message
