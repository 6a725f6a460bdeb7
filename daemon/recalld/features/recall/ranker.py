"""A score is a weighted sum of features. `python -m benchmarks.fit` makes these weights."""

from collections.abc import Mapping, Sequence

import numpy as np

from recalld.features.corpus.columns import Floats
from recalld.features.recall.events import Features

Weights = Mapping[str, Sequence[float]]

# Each feature's weight with embeddings, and without.
WEIGHTS = {
    "words": (0.31, 2.07),
    "exact": (3.00, 3.00),
    "phrases": (1.23, 1.14),
    "meaning": (3.27, 0.00),
    "answers": (1.61, 1.86),
    "words_before": (0.80, 0.58),
    "words_nearby": (1.83, 2.07),
    "topic": (3.07, 2.90),
    "date": (3.40, 3.55),
    "author": (2.16, 2.11),
    "role": (0.63, 0.52),
    "tells_when": (1.88, 1.92),
    "length": (0.37, 0.25),
    "late": (-0.90, -0.96),
    "is_question": (-0.64, -0.60),
    "opens_session": (0.79, 0.83),
    "tool": (-0.12, -0.73),
    "tool_quoted": (0.37, 1.42),
    "thinking": (-1.57, -1.77),
    "summary": (1.05, 1.29),
    "memory": (1.98, 2.91),
    "memory_close": (4.00, 4.00),
    "work_words": (0.57, 0.48),
    "session": (1.15, 1.13),
    "follows": (0.49, 0.55),
    "conclusion": (2.30, 2.42),
    "user": (1.62, 1.65),
    "user_orders": (1.05, 1.16),
    "user_rule": (1.74, 1.97),
    "cause": (0.73, 0.84),
    "command": (2.22, 2.04),
    "change": (0.45, 0.46),
    "recent": (1.02, 0.79),
    "names_code": (0.85, 0.79),
    "lead_in": (-2.00, -2.00),
}
NAMES = tuple(WEIGHTS)

# These are set, not fitted: no labelled data has such items.
PENALTIES = {"repeated": -4.0, "abandoned": -2.0, "superseded": -4.0}


def weighted(features: Floats, weights: Weights, *, dense: bool) -> Floats:
    """The parts of the scores. Both have a row for each of `NAMES`."""
    parts: Floats = features * np.array([[weights[name][not dense]] for name in NAMES])
    return parts


def named(values: Floats) -> dict[str, float]:
    """One candidate's features or parts, less the zeros. Its penalties may follow them."""
    pairs = zip((*NAMES, *PENALTIES), values.tolist(), strict=False)
    return {name: value for name, value in pairs if value}


def score(features: Features, weights: Weights, *, dense: bool) -> float:
    """A feature that was logged once and has since been retired counts for nothing."""
    return sum(
        value * (weights[name][not dense] if name in weights else PENALTIES.get(name, 0))
        for name, value in features.items()
    )


def order(field: Sequence[Features], weights: Weights, *, dense: bool) -> list[int]:
    """The candidates' indexes, the best first."""
    return sorted(range(len(field)), key=lambda at: -score(field[at], weights, dense=dense))
