"""What leaves for the bank, and what stays."""

import json

import msgspec
import pytest

from recalld.features.bank.settings import BankSettings
from tests.support import banks
from tests.support.banks import clone, delivered
from tests.support.samples import entry, record, tool_use


def lines(document):
    return [json.loads(line) for line in document["content"].splitlines()]


def said(bank, daemon):
    delivered(daemon)
    return sorted([line["content"] for line in lines(each)] for each in bank.documents())


def test_a_session_goes_when_flushed_with_its_active_branch(bank, shared, project):
    session = project.open("one")
    entries = [entry("first", "a"), entry("dead end", "b"), entry("better", "c", parent="a")]
    shared("session.append", session=session, entries=entries)
    assert said(bank, shared) == []
    shared("session.flush", session=session)
    shared("session.append", session=session, entries=[entry("pending")])
    assert said(bank, shared) == [["first", "better"]]
    shared("session.event", session=session, event="tree", leaf="b")
    assert said(bank, shared) == [["first", "dead end"]]

    copied = [entry("first", "a", at=entries[0]["at"]), entry("in the fork")]
    project.record("fork", *copied, parent=session)
    assert said(bank, shared) == [["first", "dead end"], ["in the fork"]]
    shared("retention.set", session=session, retained=False)
    assert said(bank, shared) == [["in the fork"]]


def test_the_filters_and_the_guard_of_a_flush_apply(bank, shared, project):
    retention = '[retention]\nrequire_extra_context = true\nexclude_results = ["read"]'
    banks.connect(shared, bank, "team", more=retention)
    tools = (*tool_use("read", {"path": "a.py"}, "the source"), *tool_use("bash", {}, "3 passed"))
    session = project.record("guarded", "a satire", *tools)
    assert said(bank, shared) == []
    assert shared("bank.send", session=session)["sessions"] == 0
    shared("session.update", session=session, extra_context="")
    shared("session.flush", session=session)
    assert said(bank, shared) == [["a satire", "read a.py", "bash", "3 passed"]]


def test_the_settings_shape_the_document(bank, shared, tmp_path):
    cwd = clone(tmp_path / "shop")
    first = entry("Why is the\ncheckout slow today?", "u1", author="dev")
    record(shared, "shaped", first, *tool_use("bash", {}, "boom", True), cwd=cwd, harness="pi")
    delivered(shared)
    (document,) = bank.documents()
    assert document["context"] == "pi: Why is the checkout slow today?"
    assert document["observation_scopes"] == [["project:shop"]]
    assert {"harness:pi", "session:shaped", "project:shop"} < set(document["tags"])
    assert str(tmp_path) not in json.dumps(document)
    assert [sorted(line) for line in lines(document)][::2] == [
        ["author", "content", "role", "timestamp"],
        ["content", "is_error", "role", "timestamp", "tool", "type"],
    ]

    chosen = {
        "strip": ["timestamp", "author"],
        "context_prefix": "team: ",
        "context_chars": 12,
        "observation_scopes": [["{project}", "{harness}"], ["all"]],
    }
    banks.connect(shared, bank, "team", more='entities = [{ text = "Acme" }]', **chosen)
    shared("session.update", session="shaped", extra_context="a drill")
    delivered(shared)
    (document,) = bank.documents()
    assert (document["context"], document["entities"]) == (
        "team: Why is\na drill",
        [{"text": "Acme"}],
    )
    assert document["observation_scopes"] == [["harness:pi", "project:shop"], ["all"]]
    assert sorted(lines(document)[0]) == ["content", "id", "role"]
    assert f"cwd:{cwd}" in document["tags"]
    shared("session.update", session="shaped", name="A name is never cut")
    delivered(shared)
    assert bank.documents()[0]["context"] == "team: A name is never cut\na drill"


def test_only_lasting_facts_go_and_they_follow_their_source(bank, shared, project):
    session = project.open("saver")
    project.add("a rule", kind="rule", scope="project")
    project.add("for this session", session=session, scope="session")
    project.add("from the session", session=session)
    wrong = project.add("untrue")
    delivered(shared)
    assert bank.texts() == ["from the session", "untrue"]
    shared("memory.invalidate", id=wrong)
    shared("session.update", session=session, excluded=True)
    delivered(shared)
    assert bank.texts() == []
    shared("memory.undo", id=wrong)
    delivered(shared)
    assert bank.texts() == ["untrue"]


def test_privacy_decides_and_a_change_of_it_reaches_what_was_sent(bank, shared, project):
    def configured(privacy, **settings):
        banks.connect(shared, bank, "team", more=f"[privacy]\n{privacy}", **settings)
        delivered(shared)
        return bank.dump()

    project.add("the margin is thin", classification="internal")
    project.add("the salary is high", classification="local-only")
    marked = "[recalld:sensitive]" + "diagnosis " * 400
    project.record("marked", f"{marked}[/recalld:sensitive] see ticket ZX-1234")
    shared("recall", query=f"ticket {marked}\nwhat is the diagnosis?")
    everything = configured("")
    assert "margin" in everything and "ZX-1234" in everything
    assert not any(b"salary" in e.body or b"diagnosis" in e.body for e in bank.requests)
    (margin,) = (each for each in bank.documents() if "margin" in each["content"])
    assert "recalld:level:internal" in set(margin["tags"]) & set(margin["observation_scopes"][0])

    everything = configured('local_providers = ["bank"]')
    assert "salary" in everything and "diagnosis" in everything
    everything = configured('providers.bank = ["normal"]\nredact_patterns = ["ZX-[0-9]+"]')
    assert "see ticket" in everything
    assert not any(word in everything for word in ("salary", "diagnosis", "margin", "ZX-1234"))
    configured("", projects=["another-*"])
    assert bank.documents() == []
    assert "margin" in configured("")
    configured('default_classification = "local-only"')
    assert bank.documents() == []
    assert shared("recall", query="margin", provider="user")["bank"] is None


def test_neither_a_project_nor_a_launch_can_redirect_the_bank(bank, shared, project, tmp_path):
    (tmp_path / ".recalld.toml").write_text(f'[bank]\nurl = "{bank.url}/theirs"\nname = "theirs"')
    shared("project.trust", cwd=project.cwd)
    session = project.record("launched", "hello", overrides={"RECALLD_BANK_NAME": "theirs"})
    shared("recall", query="hello", session=session)
    assert said(bank, shared) == [["hello"]]
    assert not [each for each in bank.requests if "theirs" in each.path]
    assert (
        "bank.url cannot be set by a project." in shared("config.get", session=session)["warnings"]
    )


@pytest.mark.parametrize(
    "wrong",
    [
        {"url": "bank.example"},
        {"url": "https://me:secret@bank.example"},
        {"url": "https://bank.example?key=secret"},
        {"url": "https://bank.example:secret"},
        {"api_key": "secret\nX-Other: 1"},
        {"name": "../secret"},
    ],
)
def test_a_wrong_setting_is_refused_without_being_quoted(wrong):
    with pytest.raises(msgspec.ValidationError) as raised:
        msgspec.convert(wrong, BankSettings)
    assert "secret" not in str(raised.value)
