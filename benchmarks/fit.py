"""Fits the ranker's weights and cross-validates them: python -m benchmarks.fit DATA

The passages and their features come from the product's own search. The loss is a softmax over
each question's candidates. A fold holds out one project and a third of the other data.
"""

import random
import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import answers, histories, labelled
from benchmarks.common import default_daemon, print_table
from benchmarks.opened import Opened
from recalld.core.store.text_index import Content
from recalld.features.corpus import columns
from recalld.features.corpus.sources import ENTRIES
from recalld.features.recall import features
from recalld.features.recall.learning.lookups import about_rare_names
from recalld.features.recall.ranker import WEIGHTS
from recalld.features.sessions import content, queries

FOLDS = 3
L2 = 1e-3
STEPS = 16
# Each suite's share of the loss. In the mixed ones, facts and history are in one store.
SHARES = {
    "histories": 0.5,
    "error lines": 0.03,
    "conversation": 0.3,
    "session": 0.03,
    "session, mixed": 0.03,
    "facts": 0.02,
    "facts, mixed": 0.06,
    "identifiers": 0.03,
}
# No label tells that an identifier was meant literally, that a lead-in says nothing, or that a
# saved fact beats the history that it was drawn from.
SET = {"exact": 3.0, "lead_in": -2.0, "memory_close": 4.0}
_LOOKUPS = 60
_ERROR_LINES = 25
_ERROR_LINE = re.compile(r"^(?=.*\b(?:error|fatal|panic):)[^\d\s]\S*(?: \S+){4,17}$", re.I | re.M)
_SYSTEMS = {True: answers.RECALLD, False: answers.KEYWORDS}


@dataclass
class Case:
    """`labels` are the candidates'. Of a conversation all the `evidence` is wanted, else any."""

    suite: str
    kind: str
    fold: int
    features: np.ndarray
    labels: list
    evidence: set

    def __post_init__(self):
        self.right = np.array([label in self.evidence for label in self.labels], bool)


def main(data):
    homes = {project: histories.home(project) for project in histories.projects(data)}
    for project in homes:
        with histories.stocked(data, project, embeddings=True):
            print(f"{project} is imported and embedded.", flush=True)
    cases = defaultdict(list)
    for dense, case in _cases(data, homes):
        cases[dense].append(case)
    weights, validated, outcomes = [], [], defaultdict(list)
    for dense, system in _SYSTEMS.items():
        weights.append(fit(cases[dense]))
        folds = [fit([case for case in cases[dense] if case.fold != at]) for at in range(FOLDS)]
        validated.append(_cross_validate(cases[dense], folds))
        for number, (project, home) in enumerate(homes.items()):
            store, held_out = Opened(home, dense=dense), as_weights(folds[number % FOLDS])
            for budget in answers.BUDGETS_TOKENS:
                outcomes[system, budget] += [
                    answers.Outcome(project, each, store.block(held_out, each.text, budget))
                    for each in histories.questions(data, project)
                ]
    for budget in answers.BUDGETS_TOKENS:
        answers.print_shares(budget, {each: outcomes[each, budget] for each in _SYSTEMS.values()})
    rows = [[suite, *(each[suite] for each in validated)] for suite in SHARES][1:]
    print_table("Cross-validated, before the relevance gate", ["suite", "embeddings", "none"], rows)
    for name, with_meaning, without in zip(WEIGHTS, *weights, strict=True):
        print(f'    "{name}": ({with_meaning:.2f}, {without:.2f}),')


def as_weights(fitted):
    return {name: (value, value) for name, value in zip(WEIGHTS, fitted, strict=True)}


def fit(cases):
    """Damped Newton steps, which need no learning rate and no random start."""
    sizes = Counter(case.suite for case in cases)
    weights = np.array([SET.get(name, 0) for name in WEIGHTS])
    free = np.array([name not in SET for name in WEIGHTS])
    for _ in range(STEPS):
        gradient, hessian = L2 * weights, L2 * np.eye(len(weights))
        for case in (case for case in cases if case.right.any()):
            share = SHARES[case.suite] / sizes[case.suite]
            chances = np.exp(case.features @ weights)
            chances /= chances.sum()
            # Where any right passage will do, the likelier ones count for more.
            wanted = case.right * (1 if case.kind == "conversation" else np.sqrt(chances))
            centred = case.features - chances @ case.features
            gradient -= share * wanted @ centred / wanted.sum()
            hessian += share * (centred.T * chances) @ centred
        hessian = hessian[np.ix_(free, free)]
        step = np.linalg.solve(hessian, gradient[free])
        weights[free] -= step / max(1, 1.5 * np.sqrt(step @ hessian @ step))
    return weights


def _cross_validate(cases, folds):
    scores = defaultdict(list)
    for case in cases:
        order = np.argsort(-case.features @ folds[case.fold], kind="stable")
        labels = list(dict.fromkeys(case.labels[at] for at in order))
        scores[case.suite].append(labelled.score(case.kind, labels, case.evidence))
    return {suite: float(np.mean(values)) for suite, values in scores.items()}


def _cases(data, homes):
    for number, (project, home) in enumerate(homes.items()):
        yield from _of_history(home, histories.questions(data, project), number % FOLDS)
    session, facts = labelled.coding_session(data), labelled.facts(data)
    for number, conversation in enumerate(labelled.conversations(data)):
        yield from _asked({"conversation": conversation}, [conversation], number % FOLDS)
    yield from _asked({"session": session, "identifiers": _lookups(session)}, [session])
    yield from _asked({"facts": facts}, [facts])
    yield from _asked({"session, mixed": session, "facts, mixed": facts}, [session, facts])


def _candidates(store, query):
    """Their features, and their sources, owners, pieces, starts and stops."""
    if not (evidence := store.search(WEIGHTS, query=query).evidence(query)):
        return np.empty((0, len(WEIGHTS))), []
    rows = np.flatnonzero(evidence.candidates)
    rows = rows[columns.firsts(evidence.matches.passages.keys[rows])]
    found = columns.taken(evidence.matches.passages, rows)
    places = np.array([found.source, found.owner, found.piece, found.start, found.stop])
    return features.of(evidence)[:, rows].T, list(map(tuple, places.T.tolist()))


def _of_history(home, questions, fold):
    stores = {dense: Opened(home, dense=dense) for dense in _SYSTEMS}
    db = stores[False].db

    @cache
    def whole(entry, piece):
        return content.text_of(queries.blocks(db, entry)[piece])

    @cache
    def text(_source, entry, piece, start, stop):
        return histories.normalised(whole(entry, piece)[start:stop])

    asked = [("histories", each.text, each.keys) for each in questions]
    asked += [("error lines", line, [line]) for line in _error_lines(db, whole)]
    for dense, store in stores.items():
        for suite, query, keys in asked:
            values, places = _candidates(store, query)
            sought = list(map(histories.normalised, keys))
            right = {each for each in places if any(key in text(*each) for key in sought)}
            yield dense, Case(suite, "session", fold, values, places, right)


def _error_lines(db, whole):
    """Generated questions that only a tool's output answers, so that it stays findable."""
    query = "SELECT DISTINCT owner, piece FROM entry_passages WHERE content = ?"
    results = db.execute(query, (int(Content.TOOL_RESULT),))
    lines = sorted(
        {line for each in list(results) for line in _ERROR_LINE.findall(whole(*each))[:1]}
    )
    return random.Random(0).sample(lines, min(len(lines), _ERROR_LINES))


def _asked(suites, loaded, fold=None):
    with default_daemon() as daemon:
        labellers = [corpus.load(daemon) for corpus in loaded]
        daemon.settle(600)
        daemon.stop()
        for dense in _SYSTEMS:
            store = Opened(daemon.home, dense=dense)
            labels = _labels(store.db, labellers)
            for suite, corpus in suites.items():
                asked = (each for each in corpus.questions if each[1])
                for number, (query, evidence) in enumerate(asked):
                    values, places = _candidates(store, query)
                    found = [labels[source == ENTRIES.number, num] for source, num, *_ in places]
                    held_out = number % FOLDS if fold is None else fold
                    yield dense, Case(suite, corpus.kind, held_out, values, found, evidence)


def _labels(db, labellers):
    """By whether it is an entry, and its number."""
    hits = {(False, num): {"id": id} for num, id in db.execute("SELECT num, id FROM memories")}
    for num, id, line in db.execute("SELECT entry, id, line FROM members"):
        hits[True, num] = {"entry": id, "line": line}
    return {
        key: next(filter(None, (label(hit) for label in labellers))) for key, hit in hits.items()
    }


def _lookups(session):
    """Generated questions about rare identifiers, since no labelled one asks for an exact name."""
    questions = [
        (question, {line for line, text in session.texts.items() if name in text})
        for name, question in about_rare_names(session.texts.values(), _LOOKUPS).items()
    ]
    return labelled.Corpus(session.kind, questions, session.texts, session.load)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
