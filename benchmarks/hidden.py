"""What choosing candidates costs in a large store, with labelled data hidden in it.

The ranker usually sees a few hundred entries. Here it is set beside a daemon that ranks them all.
"""

import sys
from pathlib import Path
from statistics import mean

from benchmarks import labelled, scale
from benchmarks.common import print_table, stocked

_EXHAUSTIVE = (sys.executable, "-m", "benchmarks.exhaustive")


def report(data, entries=scale.LARGE):
    corpora = [next(labelled.conversations(data)), labelled.coding_session(data)]
    with stocked(entries, "hashing", keep=False) as daemon:
        labels = [corpus.load(daemon) for corpus in corpora]
        daemon.settle(600)
        pruned = _scores(daemon, corpora, labels)
        daemon.stop()
        daemon.start(_EXHAUSTIVE, cwd=Path(__file__).parents[1]).settle(600)
        exhaustive = _scores(daemon, corpora, labels)
    print_table(
        f"Recall@10 over all projects, among {entries:,} other entries, with hashed vectors",
        ["", "questions", "default", "exhaustive", "cost"],
        [
            [name, len(corpus.questions), default, best, best - default]
            for name, corpus, default, best in zip(
                ("one LoCoMo conversation", "the coding session"),
                corpora,
                pruned,
                exhaustive,
                strict=True,
            )
        ],
    )


def _scores(daemon, corpora, labels):
    def found(query, label):
        hits = daemon("recall", query=query)["hits"]
        return [None if "/bench/" in hit.get("path", "") else label(hit) for hit in hits]

    return [
        mean(
            labelled.score(corpus.kind, found(query, label), evidence)
            for query, evidence in corpus.questions
        )
        for corpus, label in zip(corpora, labels, strict=True)
    ]
