"""Recall on labelled data with default settings, beside plain FTS5 on the same text."""

import re
from collections import defaultdict
from statistics import mean

import apsw

from benchmarks import labelled
from benchmarks.common import default_daemon, print_table

_MEASURES = {
    "conversation": "LoCoMo: share of evidence turns in the top 10",
    "session": "coding session: any evidence line in the top 10",
    "facts": "facts, auto: a relevant fact in the top 5",
    "silence": "facts, auto: silence on irrelevant prompts",
}


def report(data):
    corpora = [*labelled.conversations(data), labelled.coding_session(data), labelled.facts(data)]
    _report("Recall quality, on the data that the ranker was fitted on", corpora)
    _report("Recall quality, on held-out facts", [labelled.held_out_facts()])


def _report(title, corpora):
    scores = defaultdict(lambda: ([], [], []))
    for corpus in corpora:
        answers = (
            _through_recalld(corpus, True),
            _through_recalld(corpus, False),
            _plain_fts5(corpus),
        )
        for system, rankings in enumerate(answers):
            for (_, evidence), labels in zip(corpus.questions, rankings, strict=True):
                value = (
                    labelled.score(corpus.kind, labels, evidence) if evidence else float(not labels)
                )
                scores[corpus.kind if evidence else "silence"][system].append(value)
    rows = [
        [name, len(scores[kind][0]), *map(mean, scores[kind])]
        for kind, name in _MEASURES.items()
        if kind in scores
    ]
    print_table(title, ["measure", "questions", "recalld", "no embeddings", "plain FTS5"], rows)


def _through_recalld(corpus, embeddings):
    with default_daemon(embeddings=embeddings) as daemon:
        label = corpus.load(daemon)
        daemon.settle(600)
        results = (
            daemon("recall", query=query, auto=corpus.kind == "facts")
            for query, _ in corpus.questions
        )
        return [[label(hit) for hit in result["hits"]] for result in results]


def _plain_fts5(corpus):
    """An OR of every word, ordered by BM25."""
    db = apsw.Connection(":memory:")
    db.execute("CREATE VIRTUAL TABLE search USING fts5 (label UNINDEXED, text, tokenize = porter)")
    db.executemany("INSERT INTO search VALUES (?, ?)", corpus.texts.items())
    expressions = (
        " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query)) or '""'
        for query, _ in corpus.questions
    )
    return [
        [
            label
            for (label,) in db.execute(
                "SELECT label FROM search(?) ORDER BY rank LIMIT 10", (each,)
            )
        ]
        for each in expressions
    ]
