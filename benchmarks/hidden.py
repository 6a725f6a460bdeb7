"""What choosing candidates costs in a large store, with labelled data hidden in it.

Every posting and every vector is scored. The pruning is in how many of the best then reach the
ranker, so the default is set beside a search that hands it far more than could matter.
"""

from statistics import mean

from benchmarks import labelled, scale
from benchmarks.common import print_table, stocked

_CANDIDATES = "[recall]\ncandidates = 2000"


def report(data):
    corpora = [next(labelled.conversations(data)), labelled.coding_session(data)]
    with stocked(scale.LARGE, "hashing", keep=False) as daemon:
        labels = [corpus.load(daemon) for corpus in corpora]
        daemon.settle(600)
        pruned = _scores(daemon, corpora, labels)
        assert not daemon.configure(_CANDIDATES)["warnings"]
        wide = _scores(daemon, corpora, labels)
    print_table(
        "Recall@10 over all projects, among 1,000,000 other entries, with hashed vectors",
        ["", "questions", "default", "2,000 candidates", "cost"],
        [
            [name, len(corpus.questions), default, best, best - default]
            for name, corpus, default, best in zip(
                ("one LoCoMo conversation", "the coding session"),
                corpora,
                pruned,
                wide,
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
