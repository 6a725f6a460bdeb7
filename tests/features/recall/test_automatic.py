import itertools

import pytest

from tests.support.project import Project
from tests.support.samples import entry

REFUNDS = "refunds retry twice because the gateway drops the first call after a timeout"
SCANNER = "the pallet scanner needs firmware 4.2"


@pytest.fixture
def here(either_project):
    return either_project


def test_silence_unless_relevant_and_no_repeat_until_a_compaction(here):
    things = "invoice ledger coupon tax payout statement receipt balance plan discount".split()
    parts = "table job report endpoint queue export cache index alert dashboard".split()
    states = ["runs nightly", "is owned by finance", "is in euros", "is audited", "needs review"]
    for thing, part, state in itertools.product(things, parts, states):
        here.add(f"the {thing} {part} {state}")
    id = here.add(REFUNDS)
    session, other = here.open("s"), here.open("other")

    def given(prompt, session=session):
        return here.recall(prompt, auto=True, session=session)

    for prompt in ("thanks", "go on", "write a limerick about geese", "", "👍", "ok, do it"):
        assert given(prompt) == [], prompt
    prompt = "why do refunds retry twice?"
    assert [given(prompt), given(prompt), given(prompt, other)] == [[REFUNDS], [], [REFUNDS]]
    assert here.recall(prompt, session=session)[0] == REFUNDS

    (injection,) = here.daemon("recall.injections", session=session)["injections"]
    assert [(hit["id"], bool(hit["parts"])) for hit in injection["hits"]] == [(id, True)]
    here.daemon("memory.edit", id=id, content=f"{REFUNDS} of 5 s")
    assert given(prompt) == [f"{REFUNDS} of 5 s"]
    here.daemon("session.event", session=session, event="compact")
    assert given(prompt) == [f"{REFUNDS} of 5 s"]


def test_even_a_search_finds_nothing_for_what_is_unrelated(here):
    here.add("the automobile needs new tyres")
    here.add("Done.")
    here.daemon.settle()
    assert here.recall("quince") == []
    if here.daemon("status")["semantic"] == "ready":
        assert here.recall("car")[0] == "the automobile needs new tyres"


@pytest.mark.parametrize("form", ["{log}\n{ask}", "{ask}\n{log}", "{log}\n{ask}\n{log}"])
def test_the_question_is_found_in_a_long_paste(here, form):
    here.add(SCANNER)
    here.add("lunch is at noon")
    log = "\n".join(f"[{n}/600] Compiling module_{n}.c with -O2 -Wall ... ok" for n in range(600))
    prompt = form.format(log=log, ask="which firmware for the pallet scanner?")
    assert here.recall(prompt, auto=True) == [SCANNER]
    assert here.recall(log, auto=True) == []


def test_rewound_turns_stay_out_until_the_user_switches_back(here):
    redis, postgres = "queue jobs in Redis", "queue jobs in Postgres"
    said = [entry("hello", "root"), entry(redis, "a"), entry(postgres, "b", parent="root")]
    session = here.record("s", *said)
    for leaf, standing, rewound in (("b", postgres, redis), ("a", redis, postgres)):
        here.daemon("session.event", session=session, event="tree", leaf=leaf)
        assert here.recall("where do we queue jobs?", auto=True) == [standing]
        labels = {hit["text"]: hit.get("labels") for hit in here.hits("queue jobs")}
        assert (labels[standing], labels[rewound]) == (None, ["abandoned"])


def test_a_session_is_not_given_what_is_still_in_its_context(here):
    session = here.record("s", SCANNER)
    prompt = "which firmware for the pallet scanner?"
    assert here.recall(prompt, auto=True, session=session) == []
    here.daemon("session.event", session=session, event="compact")
    assert here.recall(prompt, auto=True, session=session) == [SCANNER]


def test_the_settings(daemon, tmp_path):
    here = Project(daemon, tmp_path)
    for number in range(8):
        here.add(f"pallet scanner {number} needs firmware", tags=[f"t{number % 4}"])
    here.record("s", "the pallet scanner firmware came today")
    here.add("flash the pallet scanner firmware first", kind="rule")

    def given(settings, prompt="which firmware for the pallet scanner?", **params):
        assert daemon.configure(f"[auto_recall]\n{settings}")["warnings"] == []
        return here.hits(prompt, auto=True, **params)

    assert len(given("")) == 5
    assert len(given('budget = "mid"')) == 9
    assert len(given("max_tokens = 80")) == 1
    assert len(given("max_tokens = 80", max_tokens=1000)) == 5
    assert [hit["kind"] for hit in given('kinds = ["entry"]')] == ["entry"]
    assert len(given('tags = ["t1", "t2"]\ntags_match = "any_strict"')) == 4
    assert len(given('tags = ["{project}", "t1"]')) == 2
    assert len(given('tag_groups = [{ not = { tags = ["t0", "t1", "t2"] } }]')) == 3
    buried = "what is it that we do?\npallet scanner firmware\nand is it so for them?"
    assert (len(given("", buried)), len(given("query_chars = 40", buried))) == (5, 0)
    assert given("enabled = false") == []
    assert len(here.hits("firmware")) == 10

    (tmp_path / ".recalld.toml").write_text("[auto_recall]\nenabled = true")
    daemon("project.trust", cwd=here.cwd)
    assert len(given("enabled = false")) == 5
