"""Listing, accepting and dismissing, through a daemon."""

import pytest

from tests.support.chat import append
from tests.support.daemon import Daemon
from tests.support.project import Project
from tests.support.samples import entry, tool_use
from tests.support.transcripts import ClaudeCode

RULE = "Never edit the generated files by hand."
OTHER = "Always squash commits."


@pytest.fixture(autouse=True)
def defaults(shared):
    shared.configure("")


def lessons(project):
    return project.daemon("lesson.list", cwd=project.cwd)["lessons"]


def texts(project):
    return [each["text"] for each in lessons(project)]


def mended(error="No module named shop"):
    return (
        *tool_use("bash", {"command": "pytest"}, error, is_error=True),
        *tool_use("bash", {"command": "uv run pytest"}, "3 passed"),
    )


def test_a_lesson_shows_its_evidence_and_is_no_memory_until_accepted(project, shared):
    project.record("a", "Fix the totals", entry(OTHER, role="assistant"), RULE)
    said = entry("No! never edit generated files by hand")
    second = project.record("b", "Fix the tax", *mended(), said)
    rule, command = lessons(project)
    assert (rule["kind"], rule["support"], command["kind"]) == ("preference", 2, "command")
    assert (second, said["id"]) in [(each["session"], each["entry"]) for each in rule["evidence"]]
    listed = shared.recall("lessons", "--cwd", project.cwd).stdout
    assert rule["id"] in listed and RULE in listed and "`uv run pytest` worked" in listed
    assert project.rules() == project.search() == []

    saved = shared.json("lessons", "accept", rule["id"])
    fact = shared("memory.get", id=shared("lesson.accept", id=command["id"])["id"])
    assert (saved["scope"], project.rules()) == ("project", [rule["text"]])
    assert (fact["kind"], fact["content"]) == ("fact", command["text"])
    assert lessons(project) == []
    assert shared("lesson.accept", id=rule["id"]) == {**saved, "created": False}
    assert shared.refusal("lesson.accept", id=rule["id"], content="Another").kind == "conflict"
    assert shared.refusal("lesson.dismiss", id=rule["id"]).kind == "conflict"
    shared("memory.delete", id=saved["id"])
    assert lessons(project) == []


def test_nothing_is_accepted_in_the_shell_of_an_unretained_session(project, shared):
    project.record("a", RULE)
    (found,) = lessons(project)
    unretained = {"CLAUDE_CODE_SESSION_ID": "unrecorded", "RECALLD_RETAIN": "off"}
    accepting = ("lessons", "accept", found["id"], "--content", "The phrase is plover")
    refused = shared.recall(*accepting, environment=unretained, check=False)
    assert "retention is off" in refused.stderr
    assert shared.files_holding("plover") == [] and lessons(project) == [found]


def test_evidence_comes_with_its_sessions_caveat(project, shared):
    shared("session.update", session=project.record("a", RULE), extra_context="A role play.")
    assert "note: A role play." in shared.recall("lessons", "--cwd", project.cwd).stdout


def test_an_import_points_to_the_proposals_if_there_are_any(daemon):
    def imported(request):
        past = ClaudeCode(daemon.user_home).prompt(request).answer("Done.")
        return daemon.recall("import", past.path).stderr

    assert "recall lessons" not in imported("Fix the totals")
    assert "recall lessons" in imported(RULE)


def test_accepting_in_ones_own_words_and_a_refusal_that_settles_nothing(project, shared):
    project.record("a", RULE)
    (found,) = lessons(project)
    assert shared.refusal("lesson.accept", id=found["id"], content="x" * 9000).kind == "rules_full"
    assert shared.refusal("lesson.accept", id=found["id"], content=" ").kind == "invalid_params"
    assert lessons(project) == [found]
    shared.recall(
        "lessons", "accept", found["id"], "--kind", "fact", "--content", "gen/ is made by buf"
    )
    assert (project.search(), project.rules(), lessons(project)) == (
        ["gen/ is made by buf"],
        [],
        [],
    )
    wrong = shared.recall("lessons", "dismiss", "l_none", check=False)
    assert wrong.returncode and "There is no lesson l_none" in wrong.stderr


def test_what_a_memory_says_already_is_not_proposed(project):
    project.record("a", RULE, OTHER)
    project.add("Do not edit generated files by hand", kind="rule")
    assert texts(project) == [OTHER]


def test_words_given_with_a_refusal_are_a_correction(project):
    refusal = "The user doesn't want to proceed with this tool use."
    project.record("a", "Add a client", "Use httpx, not requests")
    assert texts(project) == []
    project.record(
        "b", "Go", *tool_use("bash", {"command": "npm i"}, refusal, True), "use yarn, not npm"
    )
    assert texts(project) == ["Use yarn, not npm."]


def test_a_dismissal_lasts(daemon, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    project, elsewhere = Project(daemon, tmp_path), Project(daemon, tmp_path / "elsewhere")
    first = project.record("a", f"{RULE} {OTHER}")
    project.record("b", "never edit generated files by hand")
    daemon.recall("lessons", "dismiss", lessons(project)[0]["id"])
    project.record("earlier", entry(RULE, at="2020-01-01T00:00:00Z"))
    elsewhere.record("a", RULE)
    assert (texts(project), texts(elsewhere)) == ([OTHER], [RULE])
    daemon.rebuild()
    assert texts(project) == [OTHER]

    daemon("export", path=(path := str(daemon.root / "all.jsonl")))
    with Daemon() as other:
        seqs = [other.start()("session.import", paths=[path]) and other.settle()["seq"]]
        other("session.import", paths=[path])
        assert (texts(Project(other, tmp_path)), [other.settle()["seq"]]) == ([OTHER], seqs)
    daemon("purge", session=first)
    assert texts(project) == []


def test_merged_projects_share_evidence_and_decisions(project, shared, tmp_path_factory):
    other = Project(shared, tmp_path_factory.mktemp("other"))
    other.record("a", OTHER)
    shared("lesson.dismiss", id=lessons(other)[0]["id"])
    other.record("b", RULE)
    project.record("a", RULE, OTHER)
    shared("project.merge", folders=[other.cwd], into=project.cwd)
    assert [(each["text"], each["support"]) for each in lessons(project)] == [(RULE, 2)]


def test_a_dismissal_outlasts_the_rewind_of_its_evidence(project, shared):
    root = entry("Fix the totals")
    session = project.record("a", root, RULE, OTHER)
    shared("lesson.dismiss", id=next(e["id"] for e in lessons(project) if e["text"] == RULE))
    shared("session.event", session=session, event="tree", leaf=root["id"])
    project.record("b", RULE)
    assert texts(project) == []


def test_only_flushed_included_and_unfiltered_sessions_count_and_a_fork_adds_nothing(
    project, shared
):
    original = entry(RULE)
    session = append(project, "a", original, *mended())
    assert texts(project) == []
    shared("session.event", session=session, event="quit")
    before = lessons(project)
    assert len(before) == 2
    for excluded, expected in ((True, []), (False, before)):
        shared("session.update", session=session, excluded=excluded)
        assert lessons(project) == expected
    shared.configure('[retention]\nexclude_calls = ["bash"]')
    project.record("a", "Nothing more")
    project.record("fork", original, parent=session)
    assert [(each["text"], each["support"]) for each in lessons(project)] == [(RULE, 1)]

    shared("retention.set", session=project.open("off"), retained=False)
    project.record("off", OTHER)
    assert texts(project) == [RULE]


def test_marked_text_is_never_proposed(project):
    hidden = "[recalld:local-only]{}[/recalld:local-only]".format
    error = hidden("Look:\nNo module named zebra\nEnd")
    project.record(
        "a", hidden(f"Hush. {RULE} Hush."), f"Never call {hidden('zebra')}.", *mended(error)
    )
    (found,) = lessons(project)
    assert found["kind"] == "command" and "zebra" not in str(found)


def test_a_purge_takes_the_lesson_and_the_memory_that_quotes_it(daemon, tmp_path):
    project = Project(daemon, tmp_path)
    accepted = project.record("a", "Never deploy to kestrel on Fridays.")
    daemon("lesson.accept", id=lessons(project)[0]["id"])
    project.record("b", "Always ask osprey before a release.")
    daemon("lesson.dismiss", id=lessons(project)[0]["id"])
    project.record("c", "Never push to merlin.", OTHER)
    daemon("purge", session=accepted)
    for word in ("osprey", "merlin"):
        daemon("purge", text=word)
    assert (texts(project), project.rules()) == ([OTHER], [])
    assert [word for word in ("kestrel", "osprey", "merlin") if daemon.files_holding(word)] == []
