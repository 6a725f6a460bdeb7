"""A daemon that prunes nothing, for a store that does not change: python -m benchmarks.exhaustive

Every passage is scored, with all its neighbours, and every vector is held in memory. The product's
own code gives each passage its features.
"""

import sys

import numpy as np

from recalld import __main__ as command
from recalld.features.corpus import columns, corpus
from recalld.features.corpus.sources import ENTRIES
from recalld.features.embedding import vectors
from recalld.features.recall import search
from recalld.features.recall.candidates import Gatherer

_passages = []


class Everything(Gatherer):
    def gather(self, count):
        if not _passages:
            ids = np.arange(corpus.last_passage(self._reach.db, ENTRIES) + 1)
            every = self._reach.passages(ENTRIES, ids)
            _passages.append(columns.taken(every, np.lexsort((every.id, every.places))))
        nothing = np.zeros(_passages[0].id.size, bool)
        return self.evidence(_passages[0], seeded=nothing, alone=nothing)


if __name__ == "__main__":
    vectors.HELD_VECTORS_MAX = 2**21
    search.Gatherer = Everything
    sys.argv[1:] = ["serve"]
    command.main()
