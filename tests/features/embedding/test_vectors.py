from contextlib import closing

import numpy as np
import pytest

from recalld.features.embedding import vectors
from recalld.features.embedding.vectors import VectorCache

HELD, STORED, LENGTH = 1000, 6000, 100
RANDOM = np.random.default_rng(1)
DIGESTS = RANDOM.integers(-(2**63), 2**63, STORED)
# Sparse, as hashed ones are. Some hold a zero byte first.
VECTORS = (
    RANDOM.integers(-60, 60, (STORED, LENGTH)) * (RANDOM.random((STORED, LENGTH)) < 0.3)
).astype(np.int8)
QUERY = VECTORS[7] + VECTORS[5000]
COSINES = VECTORS @ (QUERY / np.linalg.norm(QUERY)) / np.linalg.norm(VECTORS, axis=1)


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(vectors, "HELD_VECTORS_MAX", HELD)
    monkeypatch.setattr(vectors, "SHORTLIST", 200)


def filled(folder, order):
    cache = VectorCache(folder, "model", ["entry"])
    for rows in np.array_split(order, 11):
        cache.add("entry", DIGESTS[rows].tolist(), list(VECTORS[rows]))
    return closing(cache)


def rounds(cache, least=-1, among=None):
    found = cache.sets["entry"].compare(QUERY, among).nearest(least)
    return [dict(zip(digests.tolist(), cosines, strict=True)) for digests, cosines in found]


def test_a_large_set_gives_the_nearest_first_and_exact_cosines(tmp_path):
    with filled(tmp_path, np.arange(STORED)) as cache:
        first, *later = rounds(cache)
        assert len(first) < STORED / 10
        assert set(DIGESTS[np.argsort(-COSINES)[:5]].tolist()) <= first.keys()
        # A search whose filters refuse the first round can reach every vector.
        assert sorted(digest for each in (first, *later) for digest in each) == sorted(DIGESTS)
        assert len(rounds(cache, least=0.12)) < 1 + len(later)
        asked = np.array([DIGESTS[9], 5, DIGESTS[5999], DIGESTS[9]])
        assert cache.sets["entry"].compare(QUERY).of(asked) == pytest.approx(
            [COSINES[9], np.nan, COSINES[5999], COSINES[9]], nan_ok=True, abs=1e-6
        )
        assert cache.sets["entry"].of(asked[:2]) == {DIGESTS[9]: VECTORS[9].tobytes()}
        (narrow,) = rounds(cache, among=asked)
        assert narrow == pytest.approx({DIGESTS[n]: COSINES[n] for n in (9, 5999)}, abs=1e-6)
        assert rounds(cache, among=asked[:0]) == [{}]


def test_the_shortlist_depends_neither_on_the_order_of_embedding_nor_on_a_restart(tmp_path):
    (other := tmp_path / "other").mkdir()
    with filled(tmp_path, np.arange(STORED)) as one, filled(other, np.arange(STORED)[::-1]) as two:
        assert (expected := rounds(one)) == rounds(two)
    vectors.prune(other, {"entry": DIGESTS})
    with closing(VectorCache(other, "model", ["entry"])) as reopened:
        assert rounds(reopened) == expected


def test_a_search_that_outlasts_the_cache_finds_no_vectors(tmp_path):
    with filled(tmp_path, np.arange(STORED)) as cache:
        similar = cache.sets["entry"].compare(QUERY)
    assert np.isnan(similar.of(DIGESTS[:3])).all()
