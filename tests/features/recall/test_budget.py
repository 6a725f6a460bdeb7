"""A block's tokens are added up from its items, and must still be what the whole counts."""

import random
from datetime import UTC, datetime

import pytest

from recalld.core.text import fence
from recalld.features.recall import budget
from recalld.features.recall.events import Given
from recalld.features.recall.hit_order import Ranked
from recalld_protocol.entries import Hit
from tests.support.plans import count

_PIECES = ["word", " ", "  ", "\n", "\r\n", "\t", ".", "[", "]>", "'s", "12345", "价格", "🎉", "</"]


@pytest.mark.parametrize("seed", range(4))
def test_the_sum_is_the_count_of_the_whole_and_within_both_caps(seed):
    rng, at, partial = random.Random(seed), datetime(2026, 2, 9, tzinfo=UTC), 0

    def text():
        return "".join(rng.choices(_PIECES, k=rng.choice((0, 1, 5, 80))))

    for _ in range(50):
        ranked = [Ranked(Hit(text=text(), kind="fact", at=at, id="m"), Given(), 0) for _ in "abcde"]
        tokens, size = rng.randrange(500), rng.choice((None, rng.randrange(1500)))
        fitted = budget.fit(ranked, tokens, count, text(), size)
        assert fitted.tokens == count(fitted.text) <= tokens
        assert size is None or fence.size(fitted.text) <= size
        assert fitted.text.count("| fact m]") == len(fitted.kept)
        partial += 0 < len(fitted.kept) < len(ranked)
    assert partial
