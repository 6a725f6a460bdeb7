"""A daemon that prunes nothing, for a store that does not change: python -m benchmarks.exhaustive

Every entry is a candidate, with all its passages and all its neighbours. The product's own code
gives each its features and its score.
"""

import sys

import numpy as np

from recalld import __main__ as command
from recalld.features.corpus import columns, corpus
from recalld.features.corpus.sources import ENTRIES
from recalld.features.recall import field, search
from recalld.features.recall.candidates import Gatherer

# Penalties and near-duplicates can only thin these, and ten hits are wanted.
_KEPT = 2000
_scored = field.scored
_items, _passages = {}, []


class Everything(Gatherer):
    def gather(self, count):
        reach, author = self._reach, self._question.author
        if author not in _items:
            owners = np.arange(reach.db.execute("SELECT max(num) FROM entries").get + 1)
            if not _passages:
                ids = np.arange(corpus.passage_count(reach.db, ENTRIES) + 1)
                _passages.append(reach.passages(ENTRIES, owners, ids))
            _items[author] = reach.items(ENTRIES, np.unique(_passages[0].owner), author)
        return self.evidence(_items[author], _passages[0], _items[author].num.size)


def _best(*arguments):
    every = _scored(*arguments)
    rows = np.argsort(-every.parts.sum(axis=0))[:_KEPT]
    return field.Scored(
        columns.taken(every.items, rows),
        columns.taken(every.passages, rows),
        every.features[:, rows],
        every.parts[:, rows],
        every.relevant[rows],
    )


if __name__ == "__main__":
    search.Gatherer, field.scored = Everything, _best
    sys.argv[1:] = ["serve"]
    command.main()
