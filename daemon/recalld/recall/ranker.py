"""A score is a weighted sum of features. `python -m benchmarks.fit` makes these weights."""

from recalld.recall.features import Floats

# Each feature's weight with embeddings, and without.
WEIGHTS = {
    "words": (0.49, 2.24),
    "exact": (7.83, 6.12),
    "meaning": (4.20, 0.0),
    "answers": (1.30, 1.61),
    "words_before": (1.68, 1.84),
    "words_nearby": (1.64, 1.45),
    "topic": (2.54, 3.40),
    "date": (4.05, 4.26),
    "author": (2.20, 2.16),
    "role": (1.19, 1.19),
    "tells_when": (1.94, 1.97),
    "length": (0.70, 0.67),
    "is_question": (-0.65, -0.62),
    "opens_session": (0.68, 0.84),
    "tool": (-1.55, -1.79),
    "memory": (2.81, 2.18),
}

# These are set, not fitted: no labelled data has such items.
PENALTIES = {"repeated": -4.0, "abandoned": -2.0, "superseded": -4.0}


def weighted(features: dict[str, Floats], *, dense: bool) -> dict[str, Floats]:
    return {name: values * WEIGHTS[name][not dense] for name, values in features.items()}
