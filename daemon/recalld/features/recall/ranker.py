"""A score is a weighted sum of features. `python -m benchmarks.fit` makes these weights."""

from collections.abc import Mapping, Sequence

import numpy as np

from recalld.features.corpus.columns import Floats
from recalld.features.recall.events import Features

Weights = Mapping[str, Sequence[float]]

# Each feature's weight with embeddings, and without.
WEIGHTS = {
    "words": (0.22, 2.11),
    "exact": (3.00, 3.00),
    "phrases": (1.10, 1.11),
    "meaning": (3.53, 0.00),
    "answers": (1.59, 1.86),
    "words_before": (0.67, 0.45),
    "words_nearby": (1.83, 2.11),
    "topic": (3.48, 3.17),
    "date": (3.40, 3.47),
    "author": (2.15, 2.12),
    "role": (0.64, 0.57),
    "tells_when": (1.87, 1.92),
    "length": (0.40, 0.26),
    "late": (-0.77, -1.01),
    "is_question": (-0.56, -0.50),
    "opens_session": (0.81, 0.81),
    "tool": (-0.29, -0.74),
    "tool_quoted": (0.09, 1.22),
    "thinking": (-1.53, -1.66),
    "summary": (1.10, 1.58),
    "memory": (2.48, 2.95),
    "memory_close": (4.00, 4.00),
    "work_words": (0.49, 0.45),
    "session": (1.04, 1.12),
    "follows": (0.27, 0.42),
    "conclusion": (2.11, 2.29),
    "user": (1.60, 1.56),
    "user_orders": (1.29, 1.49),
    "user_rule": (1.21, 1.72),
    "cause": (0.71, 0.83),
    "command": (2.54, 2.17),
    "change": (0.42, 0.53),
    "recent": (1.08, 0.86),
    "names_code": (0.87, 0.89),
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
