"""A score is a weighted sum of features. `python -m benchmarks.fit` makes these weights."""

from collections.abc import Mapping, Sequence

import numpy as np

from recalld.features.corpus.columns import Floats
from recalld.features.recall.events import Features

Weights = Mapping[str, Sequence[float]]

# Each feature's weight with embeddings, and without.
WEIGHTS = {
    "words": (0.33, 2.09),
    "exact": (4.09, 2.76),
    "meaning": (4.15, 0.00),
    "answers": (1.33, 1.56),
    "words_before": (1.46, 1.75),
    "words_nearby": (1.51, 1.50),
    "topic": (2.81, 3.02),
    "date": (3.86, 3.86),
    "author": (2.22, 2.17),
    "role": (1.17, 1.30),
    "tells_when": (1.93, 1.94),
    "length": (0.70, 0.72),
    "is_question": (-0.62, -0.67),
    "opens_session": (0.71, 0.82),
    "tool": (-1.62, -1.92),
    "memory": (2.48, 2.20),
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
