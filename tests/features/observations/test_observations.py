import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recalld.features.jobs.recipes import Answer, Unusable
from recalld.features.observations import distillation, statements
from recalld_protocol.entries import Text
from tests.support import chat
from tests.support.chat import append, switch_on
from tests.support.daemon import Daemon
from tests.support.project import Project
from tests.support.samples import entry, tool_use

PORT = "The staging database runs on port 5433."


@pytest.fixture(autouse=True)
def defaults(request):
    if "shared" in request.fixturenames:
        request.getfixturevalue("shared").configure("")


@pytest.fixture
def server():
    with chat.endpoint() as server:
        server.otherwise = "[]"
        yield server


def observed(project, *kinds, **params):
    project.daemon.settle()
    kinds = list(kinds or ["observation"])
    return project.daemon("observation.list", cwd=project.cwd, kinds=kinds, **params)[
        "observations"
    ]


def said(project, *kinds, **params):
    return [(each["text"], each["support"]) for each in observed(project, *kinds, **params)]


def fact(text, *sources, type="world", **more):
    return {"text": text, "type": type, "sources": list(sources), **more}


def test_repeats_merge_and_name_their_sources_once_flushed(project, shared):
    first = project.record("a", f"Hello there. {PORT} Is the cache warm today?")
    project.record("tools", *tool_use("bash", {"command": "cat notes"}, PORT))
    second = append(project, "b", "Is the cache warm today?\n- staging database runs on port 5433")
    assert said(project) == []
    shared("session.event", session=second, event="quit")
    (found,) = observed(project)
    assert (found["text"], found["support"]) == ("staging database runs on port 5433", 2)
    assert [source["session"] for source in found["sources"]] == [second, first]
    assert "2 sources" in shared.recall("observations", found["id"]).stdout

    (hit,) = project.hits("which port has staging?", kinds=["observation"])
    assert (hit["id"], hit["support"], "session" in hit) == (found["id"], 2, False)
    search = {"name": "recall_search", "cwd": project.cwd}
    for arguments in ({"query": "staging"}, {}, {"id": found["id"]}):
        text = shared("tool.call", **search, arguments={"kinds": ["observation"], **arguments})[
            "text"
        ]
        assert f"observation {found['id']} | support 2" in text
    assert project.hits("staging", kinds=["observation"], as_of=found["sources"][1]["at"]) == []


def test_default_recall_and_the_memories_are_as_without_observations(either_project):
    project, daemon = either_project, either_project.daemon
    daemon.configure("[observations]\nenabled = false")
    project.add("Staging is rebuilt every night")
    for name in "abc":
        project.record(name, f"{PORT} Session {name} is about invoices.")

    def seen():
        hits = project.hits("staging database port", explain=True)
        return hits, project.search("staging"), daemon("status")["memories"]

    before = seen()
    assert said(project) == []
    daemon.configure("")
    assert said(project) == [(PORT, 3)]
    assert seen() == before
    (hit,) = project.hits("staging database port", kinds=["observation"], explain=True)
    assert ("meaning" in hit["parts"]) == (daemon("status")["semantic"] == "ready")


def test_automatic_recall_gives_each_wording_once_if_asked_to(project, shared):
    shared.configure('[auto_recall]\nkinds = ["observation"]')
    project.record("a", PORT, PORT)
    asked = {"session": project.open("asker"), "auto": True}
    assert project.recall("which port is the staging database on?", **asked) == [PORT]
    project.record("b", PORT)
    assert project.recall("which port is the staging database on?", **asked) == []
    (given,) = shared("recall.injections", session=asked["session"])["injections"]
    assert given["hits"][0]["text"] == PORT


def test_a_contradiction_changes_it_and_a_rewind_changes_it_back(project, shared):
    project.record("a", PORT, PORT)
    (before,) = observed(project)
    root, moved = entry("Some news"), entry("The staging database now runs on port 6000.")
    session = project.record("b", root, moved)
    (after,) = observed(project)
    assert (after["id"], after["support"], "6000" in after["text"]) == (before["id"], 1, True)
    assert [each["text"] for each in after["earlier"]] == [PORT]
    assert project.recall("5433", kinds=["observation"]) == [after["text"]]

    shared("session.event", session=session, event="tree", leaf=root["id"])
    assert observed(project) == [before]


def test_a_dismissed_one_stays_away_under_any_id(daemon, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    project, elsewhere = Project(daemon, tmp_path), Project(daemon, tmp_path / "elsewhere")
    first = project.record("a", f"Hello there. {PORT}")
    project.record("b", "Is it warm?\n- staging database runs on port 5433")
    (found,) = observed(project)
    assert [each["text"] for each in found["sources"]] == [found["text"], PORT]
    daemon.recall("lessons", "dismiss", found["id"])
    assert daemon.refusal("observation.get", id=found["id"]).kind == "not_found"
    assert daemon.refusal("observation.dismiss", id="o_none").kind == "not_found"

    project.record("earlier", entry(PORT, at="2020-01-01T00:00:00Z"))
    elsewhere.record("a", PORT, PORT)
    daemon("purge", session=first)
    daemon.rebuild()
    assert (said(project), said(elsewhere)) == ([], [(PORT, 2)])
    assert project.recall("staging", kinds=["observation"]) == []
    daemon("export", path=(path := str(daemon.root / "all.jsonl")))
    with Daemon() as other:
        other.start()("session.import", paths=[path])
        assert (said(Project(other, tmp_path)), len(other("observation.list")["observations"])) == (
            [],
            1,
        )

    project.record("c", moved := "The staging database now runs on port 6000.")
    assert said(project) == [(moved, 1)]
    daemon("purge", text="5433")
    assert not daemon.files_holding("port 5433")


def test_a_distilled_fact_can_be_dismissed(project, shared, server):
    switch_on(shared, server, "")
    server.script = [json.dumps([fact("Tariffs moved to Postgres.", 1)])]
    project.record("a", "Yesterday we moved all tariffs over to Postgres")
    (found,) = observed(project, "world")
    shared("observation.dismiss", id=found["id"])
    assert said(project, "world") == []


def test_it_obeys_exclusion_filters_and_forks(project, shared):
    original = entry(PORT)
    first = project.record("a", original)
    project.record("fork", original, parent=first)
    assert said(project) == []
    second = project.record("b", entry(PORT, role="assistant"))
    assert said(project) == [(PORT, 2)]
    for excluded, expected in ((True, []), (False, [(PORT, 2)])):
        shared("session.update", session=second, excluded=excluded)
        assert said(project) == expected

    shared.configure('[retention]\nassistant = ["tool_call"]')
    project.record("b", "Nothing more")
    assert said(project) == []


def test_a_session_longer_than_a_slice_and_a_lost_ledger(daemon, tmp_path):
    project = Project(daemon, tmp_path)
    filler = [f"Ticket number {n} concerns the billing export." for n in range(450)]
    project.record("long", PORT, *filler, *[PORT] * 24)
    (found,) = observed(project)
    assert (found["support"], len(found["sources"])) == (25, 20)
    daemon.stop()
    (daemon.home / "derived/statements.db").write_bytes(b"no database" * 999)
    daemon.start()
    project.record("next", filler[0])
    assert said(project) == [(filler[0], 2), (PORT, 25)]
    assert daemon("status")["warnings"] == []


def test_it_has_the_highest_classification_of_its_sources(project, shared):
    project.record("a", f"Some news. [recalld:local-only]Hush. {PORT} Hush.[/recalld:local-only]")
    project.record("b", PORT)
    (found,) = observed(project)
    assert found["classification"] == "local-only"
    assert said(project, provider="openai") == []
    assert shared.refusal("observation.get", id=found["id"], provider="openai").kind == "privacy"
    assert project.recall("staging", kinds=["observation"]) == []
    (local,) = project.recall("staging", kinds=["observation"], provider="ollama")
    assert local == f"[recalld:local-only]{PORT}[/recalld:local-only]"


def test_scopes(daemon, tmp_path):
    folders = [tmp_path / "one/shop", tmp_path / "two/shop", tmp_path / "bystander"]
    for folder in folders:
        folder.mkdir(parents=True)
    one, two, bystander = (Project(daemon, folder) for folder in folders)
    one.record("a", PORT, harness="pi")
    one.record("b", PORT, harness="pi")
    two.record("c", PORT, harness="codex")

    def under(scopes, project=one):
        assert daemon.configure(f"[observations]\nscopes = {json.dumps(scopes)}")["warnings"] == []
        kinds = {(*(t.split(":")[0] for t in o["tags"]), o["support"]) for o in observed(project)}
        return sorted(kinds, key=str)

    assert under([["{project}"]]) == [("project", 2)]
    assert under([["{project}"]], two) == under("combined") == under([["{session}"]]) == []
    assert under("shared", bystander) == [(3,)]
    assert under("per_tag") == [("basedir", 3), ("cwd", 2), ("harness", 2), ("project", 2)]
    assert len(under("all_combinations")) == 15
    assert under([["user:me"], ["{project}", "{harness}"]]) == [
        ("harness", "project", 2),
        ("user", 3),
    ]
    for tags, support in ((["user:me"], 3), (["{project}"], 2)):
        (hit,) = one.hits("staging", kinds=["observation"], tags=tags)
        assert hit["support"] == support
    (warning,) = daemon.configure('[observations]\nscopes = [["{project}:x"]]')["warnings"]
    assert "whole tag" in warning


def test_flushed_text_is_distilled_into_cited_dated_facts(project, shared, server):
    project.record("old", "This was flushed before jobs were on")
    entities = '[observations]\nentities = [{text = "Tariffs", type = "SERVICE"}]'
    switch_on(shared, server, f'{entities}\n[retention]\nassistant = ["text"]')
    facts = [
        fact("Tariffs moved to Postgres 16.", 1, 99, date="2026-01-04"),
        fact(
            "The agent fixed the rounding of invoices.", "2", type="experience", date="2999-01-01"
        ),
        fact("Tariffs moved to Postgres."),
        fact("Tariffs moved to Postgres 17.", 1),
        fact("The user enjoys sailing on weekends.", 1),
        fact("Tariffs moved", 1, type="rumour"),
    ]
    server.script = [f'Here you go:\n```json\n{json.dumps({"facts": facts})[:-2]}, {{"text": "cut']
    answer = [
        {"type": "thinking", "text": "musing"},
        {"type": "text", "text": "Fixed the rounding"},
    ]
    told = entry("Yesterday tariffs moved to Postgres 16"), entry(answer, role="assistant")
    session = append(project, "s", *told)
    shared("session.update", session=session, extra_context="A throwaway prototype")
    shared("session.event", session=session, event="quit")

    (world,), (experience,) = observed(project, "world"), observed(project, "experience")
    (prompt,) = server.prompts
    assert "throwaway prototype" in prompt and "Tariffs (SERVICE)" in prompt
    assert "musing" not in prompt
    assert (world["text"], world["at"][:10]) == (facts[0]["text"], "2026-01-04")
    assert [source["entry"] for source in world["sources"]] == [told[0]["id"]]
    assert experience["at"] == experience["sources"][0]["at"]
    (hit,) = project.hits("postgres", kinds=["world"], tags=[f"session:{session}"])
    assert (hit["id"], hit["context"]) == (world["id"], "A throwaway prototype")
    assert project.hits("postgres", kinds=["world"], tags=["other"]) == []
    assert {hit["kind"] for hit in project.hits("postgres")} == {"entry"}
    assert said(project) == []

    server.script = [json.dumps([fact("Tariffs moved to Postgres 16", 1)])]
    project.record("later", "As you know, we have tariffs on Postgres 16")
    assert said(project) == [("Tariffs moved to Postgres 16", 2)]
    shared("session.update", session=session, excluded=True)
    assert (said(project), said(project, "experience")) == ([], [])
    assert len(server.prompts) == 2


def test_private_text_is_distilled_only_by_a_local_model(project, shared, server):
    switch_on(shared, server, "")
    session = project.record("s", f"[recalld:local-only]{PORT}[/recalld:local-only]")
    assert (said(project, "world"), server.prompts) == ([], [])
    (job,) = shared("job.list", session=session)["jobs"]
    switch_on(shared, server, "", provider="ollama")
    server.script = [json.dumps([fact(PORT, 1)])]
    assert shared("job.retry", job=job["id"])["jobs"] == 1
    assert [each["classification"] for each in observed(project, "world")] == ["local-only"]
    assert said(project) == [], "a fact is no second witness to its own source"


def test_derived_text_goes_with_its_sources_and_a_rebuild_calls_no_model(daemon, tmp_path, server):
    project = Project(daemon, tmp_path)
    switch_on(daemon, server, "")
    distilled = json.dumps([fact("The gate has a quokka code.", 1)])
    summary = f"{chat.SUMMARY}\n- mind the wombat"
    server.otherwise = lambda asked: (
        summary if "summarise" in asked else distilled if "plumcot" in asked else "[]"
    )
    gate = project.record("gate", "The gate has a code", "It is plumcot-5521", PORT)
    first, _ = project.record("a", PORT), project.record("b", PORT)
    daemon("compaction.run", session=gate, wait_ms=60_000)
    before = observed(project, "observation", "world"), project.hits("gate", kinds=["world"])
    assert [each["support"] for each in before[0]] == [3, 1]
    calls, seq = len(server.prompts), daemon("status")["seq"]
    assert daemon.rebuild().settle()["seq"] == seq + 1, "only the seal"
    assert (
        observed(project, "observation", "world"),
        project.hits("gate", kinds=["world"]),
    ) == before
    assert len(server.prompts) == calls

    switch_on(daemon, more="")
    daemon("compaction.run", session=append(project, "gate", "And now the fence"))
    taken = daemon("job.lease", kinds=["summary"])["assignment"]
    spent = daemon("job.list")["spent_today"]
    assert daemon("purge", text="plumcot-5521")["remaining"] == []
    late = {"job": taken["job"], "token": taken["token"], "text": summary}
    assert daemon.refusal("job.complete", **late).kind == "stale_token"
    assert (said(project, "observation", "world"), daemon("job.list")["open"]) == ([(PORT, 3)], 0)
    assert daemon.files_holding("quokka") == daemon.files_holding("wombat") == []
    assert daemon("job.list")["spent_today"] == spent

    daemon("purge", session=gate)
    assert said(project) == [(PORT, 2)]
    daemon("purge", session=first)
    assert said(project) == []
    assert daemon("job.list", session=gate)["jobs"] == []
    assert "level=error" not in daemon.stderr


@pytest.mark.parametrize(
    ("earlier", "later", "relation"),
    [
        ("Never use npm in this repo.", "Please don’t use `npm` in this repo", "same"),
        ("Always use npm in this repo.", "Never use npm in this repo.", "contradicts"),
        ("The worker uses Redis.", "The worker no longer uses Redis.", "contradicts"),
        ("The worker uses Redis.", "The worker doesn't use Redis.", "contradicts"),
        ("The queue backend is Redis.", "The queue backend is now Postgres.", "contradicts"),
        (
            "The timeout defaults to 30 seconds.",
            "The timeout defaults to 45 seconds.",
            "contradicts",
        ),
        ("The public API is slow.", "The public API is versioned.", "apart"),
        ("The worker is not always slow.", "The worker is never slow.", "apart"),
        ("Fixed the crash of issue 12.", "Fixed the crash of issue 13.", "apart"),
        ("The parser calls the lexer.", "The lexer calls the parser.", "apart"),
        ("Run lint before the tests.", "Run lint after the tests.", "apart"),
        ("Write plugins in C++ only.", "Write plugins in C# only.", "apart"),
        ("Service A runs on port 80.", "Service B runs on port 81.", "apart"),
        ("Plan A is cheap to run.", "Plan is cheap to run.", "apart"),
    ],
)
def test_when_two_statements_agree(earlier, later, relation):
    old, new = statements.claim_of(earlier), statements.claim_of(later)
    shared = old.subject == new.subject
    same, contradicts = old.value_hash == new.value_hash, statements.contradicts(new, old)
    found = "same" if shared and same else "contradicts" if shared and contradicts else "apart"
    assert found == relation


@pytest.mark.parametrize(
    "answer",
    [
        '```json\n{"text": "The cache is warm", "type": "world", "sources": ["user"]}\n```',
        '{"text": "A talk about code", "sources": ["", ""], "extras": {"user": {"text": "Hi",},}',
        '{"text": "half \\ud83d", "sources": [1]}',
        "The user and the agent talked about a cache. " * 20,
        '{"a": ' * 5000,
        "",
    ],
    ids=["a role as source", "invented keys", "half a character", "prose", "deep", "empty"],
)
def test_a_malformed_distillation_is_unusable(answer):
    with pytest.raises(Unusable):
        distillation.proposals(Answer(answer, False, "m"))


@pytest.mark.parametrize(
    "text",
    [
        "Let me check the build output. Now I'll run the unit tests. It uses port five today.",
        "Now I understand the queue issue. All tests pass, including the slow ones.",
        "Does the worker use Redis? Done.\n```\nthe worker uses Redis queues\n```\n# A Red Title",
        "You're absolutely right about the queue backend. All 14 unit tests pass now!",
        "    at Object.readPrices (/srv/shop/cart.js:41:7)\r\nProcess exited with code one",
        'File "shop/cart.py", line 9, in total\n    return sum of prices',
        "java.lang.IllegalStateException: the cart has no prices\nCaused by a closed pool",
        "error[E0382]: borrow of moved value\nvalue borrowed here after move",
        "src/cart.ts(4,12): cannot find name prices",
        "2026-01-04 09:12:44 worker lost its connection",
        "me@laptop:~/shop$ make clean install\nNothing to be done for install",
        "Compiling the shop package...",
        'throw new Error("no such price");',
        "`retry_limit`: `5` (was three before)",
        "see src/shop/cart/prices.py",
    ],
)
def test_narration_questions_code_and_pasted_output_are_no_statements(text):
    assert list(statements.within([Text(text)])) == []


@pytest.mark.parametrize(
    "stated",
    [
        "The timeout is 30 seconds.",
        "Always use pnpm",
        "All unit tests must pass.",
        "The tests fail without Docker.",
        "Warning: never migrate on Fridays.",
        "The rounding bug is in shop/cart.py:41:7.",
        "価格はセント単位で保存します。",
    ],
)
def test_what_is_stated_beside_pasted_output_is_kept(stated):
    pasted = "TypeError: price is undefined\n  at total (cart.js:1:2)"
    found = statements.within([Text(f"{stated}\n{pasted}\n\n{stated}")])
    assert [each.text for each in found] == [stated] * 2


@given(
    st.lists(st.sampled_from([*PORT.split(), "not", "now", "\n", "-", "`", "=", "é", "。", "."]))
)
def test_a_statement_is_words_of_its_source_and_does_not_contradict_itself(words):
    source = " ".join(words)
    for each in statements.within([Text(source)]):
        assert each.text in " ".join(source.split())
        assert not statements.contradicts(each.claim, each.claim)
