"""Vectors as one bit for each dimension, which is enough to tell the near from the far. Pure."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray

from recalld.features.corpus.columns import Flags, Ids
from recalld.features.embedding.embedders import Vector

# A column for each vector, so that a scan reads each word of many vectors in a row.
Signs = NDArray[np.uint64]
Distances = NDArray[np.uint8]

# Half of them are compared, so a distance fits a byte.
_BITS_MAX = 384
_WORD_BITS = 64
# So many columns stay in the processor's cache from one step to the next.
_SCANNED_AT_ONCE = 16_384
_ROTATION_SCALE = 127
_GROWTH = 4
_ROUND_MAX = 32_768


def of(vectors: Vector) -> Signs:
    return _packed(_rotated(vectors) > 0)


def distances(signs: Signs, query: Vector) -> Distances:
    """How many signs differ, in the half of the dimensions where the query is largest."""
    rotated = _rotated(query[None])
    wanted, counted = _packed(rotated > 0), _packed(abs(rotated) > np.median(abs(rotated)))
    found = np.empty(signs.shape[1], np.uint8)
    for start in range(0, found.size, _SCANNED_AT_ONCE):
        part = slice(start, start + _SCANNED_AT_ONCE)
        differing = signs[:, part] ^ wanted
        differing &= counted
        np.bitwise_count(differing).sum(axis=0, dtype=np.uint8, out=found[part])
    return found


def nearest(found: Distances, size: int) -> Iterator[Ids]:
    """Places in growing rounds. Ties stay together, so the order of storing does not matter."""
    reached = -1
    while reached < found.max(initial=0):
        reach = bisect_left(range(255), size, key=lambda at: int(np.count_nonzero(found <= at)))
        if reach > reached:
            yield np.flatnonzero((found > reached) & (found <= reach))
        reached, size = reach, min(size * _GROWTH, size + _ROUND_MAX)


def _rotated(vectors: Vector) -> NDArray[np.float32]:
    """A rotation keeps every cosine, and spreads a sparse vector over all the bits."""
    rotated: NDArray[np.float32] = vectors.astype(np.float32) @ _rotation(vectors.shape[1])
    return rotated


@cache
def _rotation(dimensions: int) -> NDArray[np.float32]:
    """In whole numbers, whose sums are exact, so that no sign depends on the rest of its batch."""
    random = np.random.default_rng(0).normal(size=(dimensions, min(dimensions, _BITS_MAX)))
    rotation: NDArray[np.float32] = np.round(np.linalg.qr(random).Q * _ROTATION_SCALE)
    return rotation.astype(np.float32)


def _packed(bits: Flags) -> Signs:
    whole_words = np.pad(bits, ((0, 0), (0, -bits.shape[1] % _WORD_BITS)))
    return np.packbits(whole_words, axis=1).view(np.uint64).T
