"""Whether learned weights may replace the shipped ones. Pure."""

import hashlib
import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from recalld.features.corpus.columns import Floats
from recalld.features.recall import ranker
from recalld.features.recall.learning import earlier, fitting
from recalld.features.recall.learning.events import Trained
from recalld.features.recall.learning.fitting import Pairs
from recalld_protocol.ranking import GateCheck

FOLDS = 5
# The most likely that weights no better than the shipped ones are to pass.
_BY_CHANCE_MAX = 0.05
_FAILURES = {
    "held_out": "It is not clearly better on held-out feedback.",
    "held_out_identifiers": "It is worse on held-out feedback about identifiers.",
    "identifier_lookups": "It is worse at finding this store's identifiers.",
}


def checksum(weights: ranker.Weights) -> str:
    return hashlib.sha256(msgspec.json.encode(weights, order="sorted")).hexdigest()[:16]


def problem(model: Trained) -> str | None:
    if checksum(model.weights) != model.checksum:
        return "Its checksum does not match."
    if model.base not in (checksum(ranker.WEIGHTS), checksum(earlier.WEIGHTS)):
        return "It was trained for the ranker of another version."
    passed = {check.name for check in model.checks if check.passed}
    return " ".join(why for name, why in _FAILURES.items() if name not in passed) or None


def weights_of(model: Trained) -> ranker.Weights:
    intact = checksum(model.weights) == model.checksum
    is_earlier = intact and model.base == checksum(earlier.WEIGHTS)
    return earlier.carried_over(model.weights) if is_earlier else model.weights


def held_out(found: Pairs) -> list[GateCheck]:
    """Each question is scored by weights that were fitted without it."""
    margins = found.margins.copy()
    for fold in range(FOLDS):
        held = found.questions % FOLDS == fold
        margins[held] += found.differences[held] @ fitting.fit(found.only(~held))
    overall = compared("held_out", _in_order(found, found.margins), _in_order(found, margins))
    exact = found.only(found.exact)
    return [
        replace(overall, passed=overall.passed and _by_chance(overall) <= _BY_CHANCE_MAX),
        compared(
            "held_out_identifiers",
            _in_order(exact, exact.margins),
            _in_order(exact, margins[found.exact]),
        ),
    ]


def compared(name: Any, shipped: Sequence[float], learned: Sequence[float]) -> GateCheck:
    """It passes unless the learned weights are worse on the whole."""
    gains = np.round(np.subtract(learned, shipped), 9)
    return GateCheck(
        name=name,
        passed=bool(round(gains.sum(), 6) >= 0),
        cases=gains.size,
        better=int((gains > 0).sum()),
        worse=int((gains < 0).sum()),
        shipped=round(sum(shipped) / (gains.size or 1), 4),
        learned=round(sum(learned) / (gains.size or 1), 4),
    )


def _in_order(found: Pairs, margins: Floats) -> list[float]:
    """For each question, the share of its pairs that are in order. A tie counts half."""
    sizes = np.bincount(found.questions)
    right = np.bincount(found.questions, (np.sign(np.round(margins, 9)) + 1) / 2)
    shares: list[float] = (right[sizes > 0] / sizes[sizes > 0]).tolist()
    return shares


def _by_chance(check: GateCheck) -> float:
    """A one-sided sign test."""
    tosses = check.better + check.worse
    ways = term = 1
    for heads in range(check.worse):
        term = term * (tosses - heads) // (heads + 1)
        ways += term
    return math.exp(math.log(ways) - tosses * math.log(2))
