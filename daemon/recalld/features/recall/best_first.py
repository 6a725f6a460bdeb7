"""Going through a million scores from the best down, when the first few usually do. Pure."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recalld.features.corpus.columns import Flags, Ids
from recalld.features.recall.features import brevity
from recalld.features.recall.outlines import Sizes

_SAMPLED_PER_CHOSEN = 64
_BREVITY = brevity(np.arange(np.iinfo(np.int16).max + 1))


def by_words(
    weights: NDArray[np.float32], sizes: Sizes, size: int
) -> tuple[Iterator[Ids], Iterator[Ids]]:
    """The ids that have any weight: those that were said, where brevity counts, and the rest.

    Common words match much of a store. The light matches are scored only if the heavy ones run out.
    """
    floor = float(_nth_best(weights[::_SAMPLED_PER_CHOSEN], size))
    heavy = np.flatnonzero(weights > floor)

    def scored(ids: Ids, said: bool) -> tuple[Ids, NDArray[np.floating]]:
        ids = ids[(sizes[ids] > 0) == said]
        return ids, weights[ids] * _BREVITY[sizes[ids]] if said else weights[ids]

    def in_order(*, said: bool) -> Iterator[Ids]:
        best_light = floor * _BREVITY[0] if said else floor
        ids, scores = scored(heavy, said)
        yield from descending(ids[scores > best_light], scores[scores > best_light], size)
        ids, scores = scored(np.flatnonzero(weights > 0), said)
        yield from descending(ids[scores <= best_light], scores[scores <= best_light], size)

    return in_order(said=True), in_order(said=False)


def descending(
    values: Ids, scores: NDArray[np.floating], size: int, least: float = -math.inf
) -> Iterator[Ids]:
    """`values` by score in growing chunks, sorting no more than is asked for. Ties: highest."""
    while values.size:
        # A sample's best are a floor for the best of all, and leave little to look through.
        sample = scores[:: max(1, scores.size // (size * _SAMPLED_PER_CHOSEN))]
        top = np.flatnonzero(scores >= _nth_best(sample, size))
        top = top[scores[top] >= _nth_best(scores[top], size)]
        ranks: Ids = np.lexsort((values[top], scores[top]))
        ranks = ranks[::-1][:size]
        order: Ids = top[ranks]
        enough: Flags = scores[order] >= least
        kept: Ids = order[enough]
        yield values[kept]
        if not enough[-1]:
            return
        values, scores, size = np.delete(values, order), np.delete(scores, order), size * 4


def _nth_best(scores: NDArray[np.floating], n: int) -> np.floating:
    best: np.floating = np.sort(scores)[-min(n, scores.size)]
    return best
