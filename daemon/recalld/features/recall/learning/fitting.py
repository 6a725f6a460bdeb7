"""From verdicts to weights. Pure.

A useful hit should outrank its rivals, and an irrelevant one should not. The loss is logistic over
those pairs, and a Gaussian prior holds each weight near the shipped one. One shift is fitted for
both columns of weights, so that labels made with embeddings also count without them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recalld.features.corpus.columns import Flags, Floats
from recalld.features.recall import ranker
from recalld.features.recall.learning.events import Judged

# However people vote, a whole identifier is worth what it was.
FITTED = tuple(name for name in ranker.WEIGHTS if name != "exact")
# Nor may matching the query ever count against a hit.
_MATCHING = frozenset(
    """
    words phrases meaning answers words_before words_nearby topic date tool_quoted work_words
    session follows conclusion memory_close
    """.split()
)
FLOORS = np.array(
    [-min(filter(None, ranker.WEIGHTS[name])) if name in _MATCHING else -np.inf for name in FITTED]
)
_PRIOR_DEVIATION = 1.0
_STEPS_MAX = 50
_SETTLED = 1e-9


@dataclass(frozen=True)
class Pairs:
    """One row for each pair: the features of the one that should win, less the other's.

    `margins` is the same in shipped scores. The `shares` of one question add up to 1, so that a
    question weighs no more for having many verdicts. `exact`: the winner alone has the identifier.
    """

    differences: Floats
    margins: Floats
    shares: Floats
    questions: NDArray[np.int64]
    exact: Flags

    def only(self, rows: Flags) -> "Pairs":
        return Pairs(*(values[rows] for values in vars(self).values()))


def pairs(labels: Sequence[Judged]) -> Pairs:
    verdicts = {(label.question, label.hit.item): label.verdict for label in labels}
    numbers = {name: at for at, name in enumerate(sorted({label.question for label in labels}))}
    differences, margins, questions, exact = [], [], [], []
    for label in labels:
        for rival in label.rivals:
            if verdicts.get((label.question, rival.item)) == label.verdict:
                continue
            winner, loser = label.hit.features, rival.features
            if label.verdict == "irrelevant":
                winner, loser = loser, winner
            gaps = {name: winner.get(name, 0) - loser.get(name, 0) for name in winner | loser}
            differences.append([gaps.get(name, 0) for name in FITTED])
            margins.append(ranker.score(gaps, ranker.WEIGHTS, dense=label.dense))
            questions.append(numbers[label.question])
            exact.append(label.verdict == "useful" and gaps.get("exact", 0) > 0)
    asked = np.array(questions, np.int64)
    return Pairs(
        np.array(differences, np.float64).reshape(-1, len(FITTED)),
        np.array(margins, np.float64),
        1 / np.bincount(asked)[asked],
        asked,
        np.array(exact, bool),
    )


def fit(found: Pairs) -> Floats:
    """The shift of each weight, by damped Newton steps. One at its floor sits a step out."""
    prior = np.eye(len(FITTED)) / _PRIOR_DEVIATION**2
    shift = np.zeros(len(FITTED))
    for _ in range(_STEPS_MAX):
        losing = (1 - np.tanh((found.margins + found.differences @ shift) / 2)) / 2
        gradient = prior @ shift - (found.shares * losing) @ found.differences
        spread = found.shares * losing * (1 - losing)
        hessian = prior + (found.differences.T * spread) @ found.differences
        free, step = (shift > FLOORS) | (gradient < 0), np.zeros_like(shift)
        step[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        shift = np.maximum(shift - step / max(1, np.abs(step).max()), FLOORS)
        if np.abs(step).max() < _SETTLED:
            break
    return shift


def shifted(shift: Floats) -> dict[str, tuple[float, float]]:
    shifts = dict(zip(FITTED, shift.tolist(), strict=True))

    def moved(name: str, weight: float) -> float:
        # A weight of zero belongs to a feature that its column never sees.
        return weight and round(weight + shifts.get(name, 0), 3)

    return {name: (moved(name, a), moved(name, b)) for name, (a, b) in ranker.WEIGHTS.items()}
