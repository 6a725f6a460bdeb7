"""Fits the ranker's weights and cross-validates them: python -m benchmarks.fit DATA

The features come from a real daemon, as the parts of `recall` with `explain`. The loss is a
softmax over each question's candidates. A fold holds out one conversation and a fifth of the
other questions.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import labelled
from benchmarks.common import default_daemon, print_table
from recalld.features.recall.learning.lookups import about_rare_names
from recalld.features.recall.ranker import WEIGHTS

FOLDS = 5
L2 = 1e-3
STEPS = 12
# Each suite's share of the loss. In the mixed ones, facts and history are in one store.
SHARES = {
    "conversation": 0.5,
    "session": 0.15,
    "session, mixed": 0.1,
    "facts": 0.05,
    "facts, mixed": 0.15,
    "identifiers": 0.05,
}
_LOOKUPS = 60


@dataclass
class Case:
    suite: str
    kind: str
    fold: int
    features: np.ndarray
    labels: list
    evidence: set


def main(data):
    weights, validated = [], []
    for dense in (True, False):
        cases = list(_cases(data, dense))
        weights.append(fit(cases))
        validated.append(_cross_validate(cases))
    rows = [[suite, *(each[suite] for each in validated)] for suite in SHARES]
    print_table("Cross-validated, before the relevance gate", ["suite", "embeddings", "none"], rows)
    for name, with_meaning, without in zip(WEIGHTS, *weights, strict=True):
        print(f'    "{name}": ({with_meaning:.2f}, {without:.2f}),')


def fit(cases):
    """Damped Newton steps, which need no learning rate and no random start."""
    sizes = Counter(case.suite for case in cases)
    weights = np.zeros(len(WEIGHTS))
    for _ in range(STEPS):
        gradient, hessian = L2 * weights, L2 * np.eye(len(weights))
        for case in cases:
            wanted = np.array([label in case.evidence for label in case.labels], float)
            wanted *= SHARES[case.suite] / sizes[case.suite] / len(case.evidence)
            if wanted.any():
                chances = np.exp(case.features @ weights)
                chances /= chances.sum()
                centred = case.features - chances @ case.features
                gradient -= wanted @ centred
                hessian += wanted.sum() * (centred.T * chances) @ centred
        step = np.linalg.solve(hessian, gradient)
        weights -= step / max(1, 1.5 * np.sqrt(step @ hessian @ step))
    return weights


def _cross_validate(cases):
    scores = defaultdict(list)
    for fold in range(FOLDS):
        weights = fit([case for case in cases if case.fold != fold])
        for case in (case for case in cases if case.fold == fold):
            order = np.argsort(-case.features @ weights, kind="stable")
            scores[case.suite].append(
                labelled.score(case.kind, [case.labels[at] for at in order], case.evidence)
            )
    return {suite: float(np.mean(values)) for suite, values in scores.items()}


def _cases(data, dense):
    session, facts = labelled.coding_session(data), labelled.facts(data)
    for number, conversation in enumerate(labelled.conversations(data)):
        yield from _asked(dense, {"conversation": conversation}, [conversation], number % FOLDS)
    yield from _asked(dense, {"session": session, "identifiers": _lookups(session)}, [session])
    yield from _asked(dense, {"facts": facts}, [facts])
    yield from _asked(dense, {"session, mixed": session, "facts, mixed": facts}, [session, facts])


def _asked(dense, suites, loaded, fold=None):
    in_use = np.array([pair[not dense] or 1 for pair in WEIGHTS.values()])
    with default_daemon(embeddings=dense) as daemon:
        labellers = [corpus.load(daemon) for corpus in loaded]
        daemon.settle(600)
        for suite, corpus in suites.items():
            for number, (query, evidence) in enumerate(
                each for each in corpus.questions if each[1]
            ):
                hits = daemon(
                    "recall", query=query, explain=True, budget="mid", limit=200, max_tokens=10**6
                )["hits"]
                parts = np.array([[hit["parts"].get(name, 0) for name in WEIGHTS] for hit in hits])
                labels = [next(filter(None, (label(hit) for label in labellers))) for hit in hits]
                features = parts.reshape(-1, len(WEIGHTS)) / in_use
                yield Case(
                    suite,
                    corpus.kind,
                    number % FOLDS if fold is None else fold,
                    features,
                    labels,
                    evidence,
                )


def _lookups(session):
    """Generated questions about rare identifiers, since no labelled one asks for an exact name."""
    questions = [
        (question, {line for line, text in session.texts.items() if name in text})
        for name, question in about_rare_names(session.texts.values(), _LOOKUPS).items()
    ]
    return labelled.Corpus(session.kind, questions, session.texts, session.load)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
