import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.core.privacy import markers
from recalld.core.privacy.audience import Audience
from tests.support.hooks import ask, end, start
from tests.support.samples import record, repository, texts
from tests.support.transcripts import ClaudeCode, Codex

FILLER = "Nothing of note happens in this sentence. " * 40
SECRET = "[recalld:local-only]plumcot[/recalld:local-only]"


@pytest.fixture(scope="module")
def stocked(shared):
    for level in markers.LEVELS:
        shared("memory.add", content=f"heron fact is {level}", classification=level)
    shared("memory.add", content=f"heron inline {SECRET}")
    # The excerpt of this one lies far from either marker.
    record(shared, "long", f"[ds4:local-only]{FILLER} heron plumcot. {FILLER}[/ds4:local-only]")
    record(shared, "mixed", f"{SECRET} {FILLER} The otter is public.")
    return shared


def levels(daemon, **provider):
    found = daemon("recall", query="heron", **provider)
    return {hit.get("classification", "normal") for hit in found["hits"]}, found["text"]


def test_recall_gives_each_provider_what_it_may_have(stocked):
    assert levels(stocked)[0] == levels(stocked, provider="novel")[0] == {"normal", "internal"}
    assert "plumcot" not in levels(stocked)[1]
    assert "otter is public" in stocked("recall", query="otter")["text"]
    found, text = levels(stocked, provider="Ollama")
    assert found == set(markers.LEVELS)
    # What a local model was given is still withheld once the session moves to a remote one.
    checked = stocked("privacy.check", provider="openai", payload={"messages": [text]})
    assert "plumcot" in text and "plumcot" not in json.dumps(checked)
    assert "is sensitive" not in json.dumps(checked) and "is internal" in json.dumps(checked)
    assert stocked("privacy.check", provider="ollama", payload=[text])["changed"] is False


def test_every_method_can_be_screened(stocked):
    private = stocked("memory.search", query="local-only", mode="literal")["hits"][-1]["id"]
    replies = [
        stocked("memory.search", query="heron", provider="openai"),
        stocked("session.search", query="plumcot", provider="openai"),
        stocked("session.search", query="plumcot", mode="any", provider="openai"),
        stocked("session.read", session="long", provider="openai"),
        stocked.refusal("memory.get", id=private, provider="openai").data,
        stocked.refusal("memory.edit", id=private, expected_revision=9, provider="openai").data,
        stocked.refusal("log.read", provider="openai").data,
        stocked("tool.call", name="recall_search", arguments={"query": "heron"}),
        stocked("tool.call", name="recall_search", arguments={"id": private}),
        stocked("tool.call", name="recall_sessions", arguments={"session": "mixed"}),
        stocked.json("search", "heron", environment={"CODEX_THREAD_ID": "t"}),
    ]
    assert "plumcot" not in json.dumps(replies) and "is local-only" not in json.dumps(replies)
    assert len(replies[0]["hits"]) == 2 and replies[1]["hits"] == []
    assert "heron fact is local-only" in texts(stocked.json("search", "heron"))


def test_what_is_said_about_a_session_is_screened_too(stocked, today):
    cwd = str(repository(stocked.root / "notes"))
    record(stocked, "noted", "mend the walnut migration", cwd=cwd)
    stocked("session.update", session="noted", extra_context=f"for the client {SECRET}")
    stocked("session.open", session="peer", cwd=cwd)
    stocked("claim.acquire", session="peer", task=f"bill {SECRET}")

    told = stocked("agent.report", session="new", harness="codex", occasion="start", cwd=cwd)
    found = stocked("recall", query="walnut migration")
    searched = stocked("tool.call", name="recall_search", arguments={"query": "walnut migration"})

    assert "claims bill" in told["text"]
    for reply in (told, found, searched):
        assert "for the client" in reply["text"] and "plumcot" not in json.dumps(reply)


def test_a_part_of_a_long_text_keeps_its_classification(stocked):
    text = f"[recalld:local-only]{'plumcot ' * 3000}[/recalld:local-only]"
    (said,) = record(stocked, "paged", text)
    saved = stocked("memory.add", content=text[:20_000])["id"]
    for name, arguments in (
        ("recall_sessions", {"session": "paged", "entry": said["id"]}),
        ("recall_search", {"id": saved}),
    ):
        asked = {"name": name, "arguments": {**arguments, "offset": 8000}}
        part = stocked("tool.call", provider="ollama", **asked)["text"]
        checked = stocked("privacy.check", provider="acme", payload=part)
        assert "plumcot" in part and checked["changed"] and "plumcot" not in checked["payload"]


def test_a_code_search_heeds_markers_outside_the_snippet(stocked):
    shop = repository(stocked.root / "vault")
    source = "# [recalld:local-only]\n\n\nx = 1\n\n\ndef vault_word():\n    return 'plumcot'\n"
    (shop / "vault.py").write_text(source)
    stocked("project.trust", cwd=str(shop))
    asked = {"cwd": str(shop), "query": "vault_word", "wait_ms": 60_000}
    assert "plumcot" in json.dumps(stocked("code.search", **asked))
    assert "plumcot" not in json.dumps(stocked("code.search", **asked, provider="acme"))


def test_rules_are_per_provider_and_local_only_never_leaves(daemon):
    daemon.configure("[privacy.providers]\nrouter = ['normal']\nacme = ['normal', 'local-only']")
    for provider in ("router", "acme"):
        assert daemon("privacy.clearance", provider=provider) == {
            "local": False,
            "allowed": ["normal"],
        }

    for wrong in (
        "remote_allowed = ['local-only']",
        "local_provider = []",
        "default_classification = 'sensitive'",
    ):
        daemon.configure(f"[privacy]\n{wrong}")
        assert daemon.refusal("recall", query="x").kind == "privacy"
        assert daemon.refusal("privacy.check", provider="acme", payload="x").kind == "privacy"


def test_hooks_give_nothing_classified_with_or_without_a_daemon(daemon, today):
    shop = repository(daemon.root / "shop")
    daemon("memory.add", content="plumcot rule", kind="rule", classification="local-only")
    daemon("memory.add", content=f"inline {SECRET}", kind="rule")
    daemon("memory.add", content="answer briefly", kind="rule")
    first = ClaudeCode(daemon.user_home, shop)
    ask(daemon, first, f"rotate the vault key, never print {SECRET}")
    end(daemon, first)

    contexts = [start(daemon, Codex(daemon.user_home, shop)).context]
    local = start(
        daemon, Codex(daemon.user_home), environment={"RECALLD_AGENTS_PROVIDER": "ollama"}
    )
    daemon.stop()
    contexts.append(start(daemon, Codex(daemon.user_home)).context)
    (daemon.home / "config.toml").write_text("[privacy]\ndefault_classification = 'sensitive'")

    assert "rotate the vault key" in contexts[0] and "plumcot rule" in local.context
    assert all("plumcot" not in each and "answer briefly" in each for each in contexts)
    assert "briefly" not in start(daemon, Codex(daemon.user_home)).context


def test_a_span_in_the_rules_file_covers_every_line_within_it(stopped):
    (stopped.home / "MEMORY.md").write_text(
        "- answer briefly\n[recalld:local-only]\n- plumcot one\n- plumcot two\n"
        "[/recalld:local-only]\n- indent with tabs\n"
    )
    contexts = [start(stopped, Codex(stopped.user_home)).context]
    stopped.start()
    opening = {"harness": "pi", "occasion": "start"}
    contexts.append(stopped("agent.report", session="remote", **opening)["standing"])

    for context in contexts:
        assert "plumcot" not in context and "briefly" in context and "tabs" in context
    local = stopped("agent.report", session="local", provider="ollama", **opening)["standing"]
    assert local.count("plumcot") == local.count("[recalld:local-only]") == 2


def test_a_rule_that_never_fitted_is_not_quoted_once_it_is_classified(stocked):
    asked = {"session": "cramped", "harness": "pi"}
    stocked("session.open", **asked)
    rule = {"content": "plumcot " * 240, "kind": "pin", "scope": "session", "session": "cramped"}
    id = stocked("memory.add", **rule)["id"]
    first = stocked("agent.report", **asked, occasion="start", max_bytes=2000)
    stocked("memory.edit", id=id, classification="local-only")
    assert "plumcot" not in json.dumps([first, stocked("agent.report", **asked, occasion="prompt")])


def test_a_lone_marker_in_a_rule_leaves_the_other_rules_alone():
    lines = ["tabs", "plumcot[/recalld:local-only]", SECRET, "[recalld:internal]birch", "brevity"]
    assert markers.each_marked(lines) == lines


_PIECES = st.lists(
    st.sampled_from(
        ["x", *(f"[{end}recalld:{level}]" for end in ("", "/") for level in markers.LEVELS)]
    )
)


@given(_PIECES, _PIECES)
def test_no_marker_but_its_own_closing_one_uncovers_a_span(before, inside):
    inside = [piece for piece in inside if piece != "[/recalld:local-only]"]
    text = "".join((*before, "[recalld:local-only]", *inside, "plumcot"))
    remote = Audience(frozenset({"normal", "internal", "sensitive"}))
    assert "plumcot" not in remote.masked(text)
    assert "".join(text[start:stop] for start, stop, _ in markers.spans(text)) == text


def test_a_raised_classification_covers_earlier_revisions(shared):
    shared.configure("")
    id = shared("memory.add", content="The cellar phrase is avocet.")["id"]
    then = shared("memory.get", id=id)["updated_at"]
    shared("memory.edit", id=id, classification="local-only")
    assert shared.refusal("memory.get", id=id, revision=1, provider="far").kind == "privacy"
    for method, asked in (("history", {"id": id}), ("search", {"query": "cellar", "as_of": then})):
        assert "avocet" not in str(shared(f"memory.{method}", **asked, provider="far"))
        assert "avocet" in str(shared(f"memory.{method}", **asked, provider="ollama"))
    assert shared("memory.get", id=id, revision=1)["classification"] == "normal"
