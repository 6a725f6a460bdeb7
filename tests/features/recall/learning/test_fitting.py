import random

import numpy as np
import pytest
from msgspec.structs import replace

from recalld.features.recall import ranker
from recalld.features.recall.learning import earlier, fitting, promotion
from recalld.features.recall.learning.events import Contender, Judged, Trained
from recalld_protocol.ranking import GateCheck


def labels(seed, count, choose):
    """`choose(field, rng)` gives the index of the hit to call useful."""
    rng = random.Random(seed)
    made = []
    for number in range(count):
        field = [
            {"words": rng.random(), "topic": rng.random(), "tool": float(rng.random() < 0.5)}
            for _ in range(6)
        ]
        shown = [Contender(str(at), features) for at, features in enumerate(field)]
        hit = shown.pop(choose(field, rng))
        made.append(
            Judged(question=f"q{number}", verdict="useful", hit=hit, rivals=shown, dense=False)
        )
    return made


def by(**changed):
    weights = ranker.WEIGHTS | {name: (value, value) for name, value in changed.items()}
    return lambda field, _: ranker.order(field, weights, dense=False)[0]


def learned(made):
    return fitting.shifted(fitting.fit(fitting.pairs(made)))


def passes(made):
    return all(check.passed for check in promotion.held_out(fitting.pairs(made)))


def test_weights_move_with_the_evidence_and_only_where_there_is_any():
    few, many = (learned(labels(1, count, by(tool=3))) for count in (3, 100))
    assert ranker.WEIGHTS["tool"][1] < few["tool"][1] < 0 < many["tool"][1]
    untouched = set(ranker.WEIGHTS) - {"words", "topic", "tool"}
    assert all(many[name] == ranker.WEIGHTS[name] for name in untouched)


@pytest.mark.parametrize("seed", range(5))
def test_the_fit_is_the_least_loss_at_which_matching_is_no_fault(seed):
    pairs = fitting.pairs(labels(seed, 200, by(tool=9, words=-5, topic=seed - 2)))

    def loss(shift):
        margins = pairs.margins + pairs.differences @ shift
        return pairs.shares @ np.logaddexp(0, -margins) + shift @ shift / 2

    best = fitting.fit(pairs)
    steps = np.eye(best.size) * 0.01
    allowed = [best + step for step in (*steps, *-steps) if all(best + step >= fitting.FLOORS)]
    assert all(loss(other) > loss(best) for other in allowed)
    assert min(fitting.shifted(best)["words"]) == 0


def test_irrelevant_is_the_mirror_of_useful():
    (useful,) = labels(3, 1, by(tool=3))
    useful = replace(useful, rivals=useful.rivals[:1])
    mirrored = replace(useful, verdict="irrelevant", hit=useful.rivals[0], rivals=[useful.hit])
    assert learned([mirrored]) == learned([useful]) != ranker.WEIGHTS


def test_two_useful_hits_are_no_rivals():
    (first,) = labels(4, 1, by())
    second = replace(first, hit=first.rivals[0], rivals=[first.hit, *first.rivals[1:]])
    assert fitting.pairs([first, second]).margins.size == 8


def test_a_real_preference_passes_the_gate():
    assert all(passes(labels(seed, 40, by(tool=3))) for seed in range(10))


def test_agreeing_with_the_shipped_weights_never_passes():
    assert not any(passes(labels(seed, 40, by())) for seed in range(10))


def test_noise_seldom_passes():
    noise = (labels(seed, 40, lambda _, rng: rng.randrange(6)) for seed in range(100))
    assert sum(map(passes, noise)) <= 10


def test_one_question_judged_many_times_does_not_pass():
    assert not passes([replace(each, question="q") for each in labels(5, 40, by(tool=3))])


def test_a_gain_elsewhere_does_not_excuse_burying_identifiers():
    wanted = Judged(
        question="exact",
        verdict="useful",
        hit=Contender("a", {"exact": 1}),
        rivals=[Contender("b", {"tool": 1, "topic": 1})],
        dense=False,
    )
    overall, exact = promotion.held_out(fitting.pairs([*labels(6, 80, by(tool=3)), wanted]))
    assert overall.passed
    assert (exact.passed, exact.shipped, exact.learned) == (False, 1, 0)


@pytest.mark.parametrize(
    ("better", "worse", "chance"),
    [(0, 0, 1), (5, 0, 1 / 32), (8, 2, 56 / 1024), (5000, 5000, 0.504)],
)
def test_the_sign_test(better, worse, chance):
    check = promotion.compared("held_out", [0] * better + [1] * worse, [1] * better + [0] * worse)
    assert promotion._by_chance(check) == pytest.approx(chance, rel=1e-3)


def test_any_doubt_about_a_model_is_a_problem():
    weights = learned(labels(7, 30, by(tool=3)))
    counts = {"cases": 9, "better": 9, "worse": 0, "shipped": 0, "learned": 1}
    names = "held_out", "held_out_identifiers", "identifier_lookups"
    model = Trained(
        weights=weights,
        checksum=promotion.checksum(weights),
        base=promotion.checksum(ranker.WEIGHTS),
        labels=30,
        checks=[GateCheck(name=name, passed=True, **counts) for name in names],
    )
    assert promotion.problem(model) is None
    assert "checksum" in promotion.problem(replace(model, weights=weights | {"tool": (9, 9)}))
    assert "another version" in promotion.problem(replace(model, base="0"))
    assert "identifiers" in promotion.problem(replace(model, checks=model.checks[:2]))


def test_a_model_of_release_1_keeps_what_it_learned():
    weights = earlier.WEIGHTS | {"tool": (0.38, 0.08)}
    counts = {"cases": 9, "better": 9, "worse": 0, "shipped": 0, "learned": 1}
    names = "held_out", "held_out_identifiers", "identifier_lookups"
    model = Trained(
        weights=weights,
        checksum=promotion.checksum(weights),
        base="2b5cf16078f0a437",
        labels=30,
        checks=[GateCheck(name=name, passed=True, **counts) for name in names],
    )
    assert promotion.problem(model) is None
    moved = tuple(round(each + 2, 3) for each in ranker.WEIGHTS["tool"])
    assert promotion.weights_of(model) == ranker.WEIGHTS | {"tool": moved}
