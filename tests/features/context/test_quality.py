import json
from datetime import UTC, datetime

import pytest

from recalld.features.context import profiles, quality
from recalld.features.context.branches import Node
from recalld.features.context.settings import ContextSettings
from recalld_protocol.context import Manifest, ManifestLine, Model
from tests.support.samples import entry, tool_use

MODEL = {"provider": "openai", "id": "m", "context_window": 100_000}
SMALL = {**MODEL, "context_window": 4000}
BRANCH = [Node(role[0], role, 0, 0, 0) for role in ("user", "assistant", "tool")]


def line(entry=None, category="recent", reason="recent", tokens=10, **more):
    return ManifestLine(category=category, reason=reason, tokens=tokens, entry=entry, **more)


def scores(included, excluded=(), useful=None, tokens=100):
    model = Model(**SMALL)
    manifest = Manifest(
        id="p",
        session="s",
        leaf="t",
        at=datetime.now(UTC),
        model=model,
        mode="managed",
        fallback=None,
        estimator="exact",
        limits=profiles.limits(ContextSettings(), model),
        tokens=tokens,
        host_tokens=None,
        reused_tokens=0,
        categories={},
        included=included,
        excluded=list(excluded),
    )
    return quality.scored(manifest, BRANCH, useful or {}, quality.named(manifest)).scores


WHOLE = [line("u", "request", "mandatory"), line("a"), line("t")]


def test_a_sound_plan_scores_one_and_claims_nothing_without_feedback():
    found = scores(WHOLE)
    assert (found.overall, found.evidence, found.relevance) == (1, None, None)


@pytest.mark.parametrize(
    ("name", "value", "included", "tokens"),
    [
        ("request", 0, WHOLE[1:], 100),
        ("request", 0.5, [line("u", "request", "shortened"), *WHOLE[1:]], 100),
        ("atomicity", 0, WHOLE[:2], 100),
        ("atomicity", 0, [WHOLE[0], line("a", "history", "relevant"), WHOLE[2]], 100),
        ("provenance", 0.75, [*WHOLE, line()], 100),
        ("fit", 0, WHOLE, 4000),
    ],
)
def test_each_fault_lowers_its_score(name, value, included, tokens):
    found = scores(included, tokens=tokens)
    assert getattr(found, name) == value and found.overall < 1


def test_feedback_counts_where_its_item_was_at_hand():
    sent = [line(category="memory", memory="good", tokens=30), line("e", "history", session="x")]
    useful = {"good": True, "missed": True, "elsewhere": True, ("x", "e"): False}
    found = scores([*WHOLE, *sent], [line(memory="missed", reason="no_room")], useful)
    assert (found.evidence, found.relevance) == (0.5, 0.75)
    assert found.overall == pytest.approx(0.35 * 0.5 + 0.2 * 0.75 + 0.45)


@pytest.fixture
def session(project):
    session, entries = project.open("s"), []
    for number in range(10):
        entries += [entry(f"Step {number}."), *tool_use("run", {}, f"row {number} " * 200)]
    entries += [entry("Which port does the staging ledger use?"), entry("Hm.", role="assistant")]
    project.daemon("session.append", session=session, entries=entries)
    return session


def test_a_replay_compares_and_leaves_no_trace(shared, session):
    plan = shared("context.plan", session=session, model=SMALL)
    shared("context.usage", manifest=plan["manifest"], input_tokens=plan["tokens"])

    def traces():
        profile = shared("context.profile", model=SMALL)
        return shared("manifest.list"), profile

    before = traces()
    found = shared.json("context", "replay", session, "--b", "window=100000")
    small, large = found["variants"]
    assert found["calls"] == small["plans"] == large["plans"] == 11
    assert small["most_tokens"] <= plan["hard_limit"] < large["most_tokens"]
    assert small["cuts"] > large["cuts"] == 0
    assert small["scores"]["atomicity"] == small["scores"]["request"] == 1
    assert traces() == before and "row" not in json.dumps(found)
    assert shared("context.plan", session=session, model=SMALL) == plan
    again = shared("manifest.get", session=session)
    assert again["reused_tokens"] == again["tokens"]


def test_feedback_tells_two_configurations_apart(shared, project, session):
    project.record("other", "the staging ledger uses port 7411")
    asked = {"query": "staging ledger port", "session": session}
    (hit,) = (hit for hit in shared("recall", **asked)["hits"] if "7411" in hit["text"])
    cited = {"session": hit["session"], "entry": hit["entry"]}
    shared("ranking.feedback", verdict="useful", hit=cited, **asked)

    variants = [{"model": MODEL}, {"model": MODEL, "settings": {"context.history_tokens": 0}}]
    sides = shared("context.replay", session=session, variants=variants)["variants"]
    assert [(side["judged"], side["scores"]["evidence"]) for side in sides] == [(1, 1), (1, 0)]

    plan = shared("context.plan", session=session, model=MODEL)
    (scored,) = shared("context.quality", session=session)["plans"]
    assert (scored["manifest"], scored["scores"]["evidence"]) == (plan["manifest"], 1)
    assert "evidence       1.000" in shared.recall("context", "quality", session).stdout


def test_a_replay_is_bounded_and_refuses_a_wrong_setting(shared, session):
    same = [{"model": MODEL}] * 2
    for bound, plans in (({"limit": 3}, 3), ({"timeout_ms": 0}, 0)):
        one, other = shared("context.replay", session=session, variants=same, **bound)["variants"]
        assert one == other and one["plans"] == plans
    for name, value in (("context.targt", 0.5), ("context.target", 7), ("privacy.providers", {})):
        variants = [same[0], {"model": MODEL, "settings": {name: value}}]
        refusal = shared.refusal("context.replay", session=session, variants=variants)
        assert refusal.kind == "invalid_params" and name in refusal.message
