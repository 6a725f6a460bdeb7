"""Models that were trained from the weights of release 1. Pure."""

import numpy as np

from recalld.features.recall import ranker
from recalld.features.recall.learning import fitting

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


def carried_over(learned: ranker.Weights) -> dict[str, tuple[float, float]]:
    """Today's weights, each moved as far as the feedback moved its namesake."""
    shifts = {name: learned[name][0] - shipped[0] for name, shipped in WEIGHTS.items()}
    shift = np.array([shifts.get(name, 0) for name in fitting.FITTED])
    return fitting.shifted(np.maximum(shift, fitting.FLOORS))
