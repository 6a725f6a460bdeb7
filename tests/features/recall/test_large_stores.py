"""The shortcuts of a large store change no result."""

from itertools import chain

import numpy as np
import pytest

from recalld.features.recall.best_first import by_words
from recalld.features.recall.common_terms import COMMON_PASSAGES_MIN
from recalld.features.recall.features import brevity
from recalld.features.sessions.tables import INDEXED_AT_ONCE_CHARS_MAX
from tests.support.samples import entry, record, texts, tool_use


@pytest.mark.parametrize("matching", [0, 0.001, 0.5])
def test_passages_come_in_the_order_of_a_full_sort(matching):
    random = np.random.default_rng(0)
    hits = random.random((3, 20_000)) < matching
    weights = np.float32([1.5, 1.7, 3]) @ hits
    sizes = random.choice(np.int16([0, 0, 20, 300, 900]), weights.size)
    scores = np.where(sizes > 0, weights * brevity(sizes), weights)
    best = sorted(np.flatnonzero(weights), key=lambda id: (-scores[id], -id))
    said, rest = by_words(weights, sizes, 10)
    assert list(chain(*said)) == [id for id in best if sizes[id]]
    assert list(chain(*rest)) == [id for id in best if not sizes[id]]


def test_a_common_word_is_found_in_whatever_came_since_it_was_last_sought(daemon):
    def found():
        return daemon("recall", query="retried invoices", explain=True)

    record(daemon, "doomed", "An invoice was retried by mistake")
    for session in range(5):
        notes = (f"invoice {session}x{n}" for n in range(COMMON_PASSAGES_MIN // 5 + 1))
        record(daemon, f"s{session}", *notes)
    assert "An invoice was retried by mistake" in texts(found())

    # Its end is indexed late, perhaps after the next search.
    log = f"{'filler ' * (INDEXED_AT_ONCE_CHARS_MAX // 7 + 500)}\nretried invoices"
    record(daemon, "new", *tool_use("bash", {}, log), entry("Each invoice is retried twice"))
    assert "Each invoice is retried twice" in texts(found())
    daemon.settle()
    kept = found()
    assert any(text.endswith("retried invoices") for text in texts(kept))
    daemon.restart()
    assert found() == kept

    daemon("purge", session="doomed")
    kept = found()
    daemon.rebuild().settle()
    assert found() == kept
