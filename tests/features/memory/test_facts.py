import pytest

from tests.support.project import Project
from tests.support.samples import entry


def test_a_stale_edit_is_refused_and_every_version_stays(shared, project):
    id = project.add("checklist 1")
    for number in (2, 3):
        shared("memory.edit", id=id, content=f"checklist {number}")
    saved = shared("memory.edit", id=id, content="checklist by A", expected_revision=3)
    refused = shared.refusal("memory.edit", id=id, content="checklist by B", expected_revision=3)

    assert (refused.kind, refused.data["current"]) == ("conflict", saved)
    assert shared("memory.get", id=id, revision=3)["content"] == "checklist 3"
    undone = shared("memory.undo", id=id)
    assert (undone["content"], undone["revision"]) == ("checklist 3", 5)
    assert shared("memory.get", id=id, revision=4) == saved
    assert shared("memory.undo", id=id, revision=1)["content"] == "checklist 1"
    assert project.search("checklist") == ["checklist 1"]


@pytest.mark.parametrize("method", ["edit", "delete", "invalidate", "expire", "undo"])
@pytest.mark.parametrize("guard", [{"expected_revision": 2}, {"expected_content": "other"}])
def test_guards_cover_every_change(shared, project, method, guard):
    id = project.add("as it was")
    assert shared.refusal(f"memory.{method}", id=id, **guard).kind == "conflict"
    assert shared("memory.get", id=id)["revision"] == 1
    shared(f"memory.{method}", id=id, expected_revision=1, expected_content="as it was")


def test_a_duplicate_is_reused_and_cannot_be_made_by_an_edit(shared, project, tmp_path):
    id = project.add("café opens at nine")
    again = shared("memory.add", content=" cafe\u0301  opens at nine\r\n", cwd=project.cwd)
    assert (again["id"], again["created"], again["revision"]) == (id, False, 1)
    assert Project(shared, tmp_path / "elsewhere").add("café opens at nine") != id

    other = project.add("café opens at ten")
    refused = shared.refusal("memory.edit", id=other, content="café opens at nine")
    assert (refused.kind, refused.data["current"]["id"]) == ("conflict", id)
    assert shared("memory.edit", id=other, content="café opens at ten")["revision"] == 1


def test_a_duplicate_keeps_what_the_second_writer_knew(shared, project):
    id = project.add("the vault is in zone b", tags=["ops"])
    project.add("the vault is in zone b", tags=["dr"], key="zone", classification="sensitive")
    project.add("the vault is in zone b")
    stored = shared("memory.get", id=id)
    assert [stored[name] for name in ("tags", "key", "classification", "revision")] == [
        ["ops", "dr"],
        "zone",
        "sensitive",
        2,
    ]


@pytest.mark.parametrize(
    "method, status", [("delete", "deleted"), ("invalidate", "invalid"), ("expire", "expired")]
)
def test_a_retired_fact_is_hidden_with_its_reason_until_undone(shared, project, method, status):
    id = project.add("the kiln needs a permit")
    shared(f"memory.{method}", id=id, reason="the law changed")

    assert project.search("kiln") == project.recall("kiln") == []
    assert project.search("kiln", statuses=[status]) == ["the kiln needs a permit"]
    history = shared("memory.history", id=id)["revisions"]
    assert [(each["status"], each["reason"]) for each in history] == [
        ("active", None),
        (status, "the law changed"),
    ]
    assert "undo" in shared.refusal("memory.edit", id=id, content="changed").data["hint"]
    shared("memory.undo", id=id)
    assert project.recall("kiln") == ["the kiln needs a permit"]


def test_a_key_has_one_value_until_it_is_superseded(shared, project):
    old = project.add("port 5432", key="db.port", tags=["db"], classification="internal")
    refused = shared.refusal("memory.add", content="port 6543", key="db.port", cwd=project.cwd)
    assert (refused.kind, refused.data["current"]["id"]) == ("conflict", old)
    spare = project.add("no key yet")
    assert shared.refusal("memory.edit", id=spare, key="db.port").kind == "conflict"

    new = shared("memory.add", content="port 6543", supersedes=old, reason="a pooler")["id"]
    before, after = (shared("memory.get", id=id) for id in (old, new))
    assert (before["status"], before["superseded_by"]) == ("superseded", new)
    for name in ("key", "tags", "scope", "project", "classification", "auto_tags"):
        assert after[name] == before[name]
    assert project.search("port") == ["port 6543"]
    assert shared.refusal("memory.undo", id=old).kind == "conflict"
    assert shared.refusal("memory.add", content="port 1", supersedes=old).kind == "conflict"


def test_a_refused_successor_retires_nothing(shared, project):
    old = project.add("one line", kind="rule")
    shared.refusal("memory.add", content="x" * 5001, supersedes=old)
    assert shared.refusal("memory.supersede", id=old, by=old).kind == "invalid_params"
    assert shared.refusal("memory.supersede", id=old, by="m_none").kind == "not_found"
    assert project.rules() == ["one line"]


def test_as_of_goes_by_the_time_of_each_change(shared, project):
    id = project.add("timeout is 15 s", at="2026-02-03T00:00:00Z")
    shared("memory.edit", id=id, content="timeout is 45 s", at="2026-02-09T00:00:00Z")
    shared("memory.expire", id=id, at="2026-03-01T00:00:00Z")
    expected = {
        "2026-02-02T23:59:59Z": [],
        "2026-02-03T00:00:00Z": ["timeout is 15 s"],
        "2026-02-09T00:30:00+01:00": ["timeout is 15 s"],
        "2026-02-20T00:00:00Z": ["timeout is 45 s"],
        None: [],
    }
    for as_of, found in expected.items():
        assert project.search("timeout", as_of=as_of) == found
        assert project.recall("timeout", as_of=as_of) == found


def test_a_memory_holds_where_its_scope_says_and_can_be_moved(shared, project, tmp_path):
    own, sibling = project.open("own"), project.open("sibling")
    stranger = Project(shared, tmp_path / "stranger").open("s")
    id = shared("memory.add", content="otters nest here", session=own)["id"]

    def seen_by():
        sessions = (own, sibling, stranger)
        found = [bool(project.search("otters", session=each)) for each in sessions]
        assert found == [bool(project.recall("otters", session=each)) for each in sessions]
        return found

    assert seen_by() == [True, True, False]
    for scope, seen in {
        "session": [True, False, False],
        "global": [True, True, True],
        "project": [True, True, False],
    }.items():
        shared("memory.edit", id=id, scope=scope)
        assert seen_by() == seen
    shared("memory.edit", id=id, scope="project", session=stranger)
    assert seen_by() == [False, False, True]


@pytest.mark.parametrize("scope", ["project", "session", "branch"])
def test_a_scope_without_its_place_is_explained(shared, scope):
    refused = shared.refusal("memory.add", content="nowhere", scope=scope)
    assert (refused.kind, scope in refused.message) == ("invalid_params", True)


def test_an_unknown_session_does_not_make_a_memory_global(shared):
    assert shared.refusal("memory.add", content="ours", session="mistyped").kind == "not_found"


def test_a_branch_pin_holds_while_its_turn_stands(shared, project):
    session = project.open("s")

    def pins():
        return [pin["content"] for pin in shared("memory.standing", session=session)["pins"]]

    shared("session.append", session=session, entries=[entry("root", "root"), entry("a", "a")])
    project.add("keep\nRedis", kind="pin", scope="branch", session=session)
    shared("session.append", session=session, entries=[entry("later", "a2")])
    assert pins() == ["keep\nRedis"]
    shared("session.append", session=session, entries=[entry("b", "b", parent="root")])
    assert pins() == []
    shared("session.event", session=session, event="tree", leaf="a2")
    assert pins() == ["keep\nRedis"]


def test_an_excluded_session_is_no_source_until_included_again(shared, project):
    session = project.record("s", "herons eat at dawn")
    project.add("herons nest in alders", session=session)
    shared("session.update", session=session, excluded=True)

    assert project.recall("herons") == project.search("herons") == []
    assert len(shared("session.read", session=session)["entries"]) == 1
    shared("session.update", session=session, excluded=False)
    assert len(project.recall("herons")) == 2


@pytest.mark.parametrize(
    "params",
    [
        {"content": " \n"},
        {"content": "x" * 100_001},
        {"content": "a\nb", "kind": "rule"},
        {"content": "a", "priority": 101},
        {"content": "a", "tags": ["t" * 81]},
        {"content": "a", "tags": ["{project}"]},
        {"content": "a", "at": "2026-02-03"},
    ],
)
def test_bad_input_changes_nothing(shared, params):
    seq = shared("status")["seq"]
    assert shared.refusal("memory.add", **params).kind == "invalid_params"
    assert shared("status")["seq"] == seq
