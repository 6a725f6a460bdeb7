"""Questions about real histories, beside plain FTS5: python -m benchmarks.answers DATA

A question is answered if the block that `recall` returns holds one of its keys. Keys cannot tell
whether an excerpt can be understood, so read the blocks too: `--misses` prints them.
"""

import argparse
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import apsw

from benchmarks import histories
from benchmarks.common import print_table
from benchmarks.opened import count_tokens

BUDGETS_TOKENS = (1500, 500)
_PIECE_CHARS = 600
_PIECES_MAX = 50
_PAGE_ENTRIES = 200
RECALLD, KEYWORDS, _PLAIN = "recalld", "no embeddings", "plain FTS5"


@dataclass(frozen=True)
class Outcome:
    project: str
    question: histories.Question
    block: str

    @property
    def answered(self):
        return histories.answered(self.question, self.block)


def report(data, projects=None, *, embeddings=True, misses=False):
    outcomes = defaultdict(list)
    for project in projects or histories.projects(data):
        questions = histories.questions(data, project)
        for system, ask in _systems(data, project, embeddings):
            for budget in BUDGETS_TOKENS:
                outcomes[system, budget] += [
                    Outcome(project, each, ask(each.text, budget)) for each in questions
                ]
    systems = [RECALLD, KEYWORDS, _PLAIN] if embeddings else [KEYWORDS, _PLAIN]
    if misses:
        _print_misses(outcomes[systems[0], max(BUDGETS_TOKENS)])
    for budget in BUDGETS_TOKENS:
        print_shares(budget, {system: outcomes[system, budget] for system in systems})


def _systems(data, project, embeddings):
    """Each way to get a block for a query and a budget. It works until the next is taken."""
    with histories.stocked(data, project, embeddings=False) as daemon:
        yield KEYWORDS, _through_recalld(daemon, project)
        yield _PLAIN, _plain_fts5(_texts(daemon))
    if embeddings:
        with histories.stocked(data, project, embeddings=True) as daemon:
            yield RECALLD, _through_recalld(daemon, project)


def _through_recalld(daemon, project):
    cwd = histories.working_folder(project)
    return lambda query, budget: daemon("recall", query=query, cwd=cwd, max_tokens=budget)["text"]


def _plain_fts5(texts):
    """An OR of every word, by BM25. It pays for no headers, so all of its budget is text."""
    db = apsw.Connection(":memory:")
    db.execute("CREATE VIRTUAL TABLE search USING fts5 (text, tokenize = porter)")
    pieces = (
        text[start : start + _PIECE_CHARS]
        for text in texts
        for start in range(0, len(text), _PIECE_CHARS)
    )
    with db:
        db.executemany("INSERT INTO search VALUES (?)", ((each,) for each in dict.fromkeys(pieces)))

    def ask(query, budget):
        expression = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query)) or '""'
        best = "SELECT text FROM search(?) ORDER BY rank LIMIT ?"
        kept = []
        for (piece,) in db.execute(best, (expression, _PIECES_MAX)):
            if (cost := count_tokens(f"{piece}\n")) <= budget:
                budget -= cost
                kept.append(piece)
        return "\n".join(kept)

    return ask


def _texts(daemon):
    """Of every block that the daemon holds."""
    for session in _paged(daemon, "session.list", "sessions"):
        for entry in _paged(daemon, "session.read", "entries", session=session["id"]):
            for block in entry["blocks"]:
                yield block.get("text") or " ".join(_values(block.get("arguments")))


def _paged(daemon, method, name, **params):
    offset = 0
    while offset is not None:
        page = daemon(method, offset=offset, limit=_PAGE_ENTRIES, **params)
        yield from page[name]
        offset = page["next_offset"]


def _values(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values(item)
    elif value is not None:
        yield str(value)


def _framing_share(outcomes):
    """Whatever is not on a quoted line is a header or a fence."""
    lines = [line for each in outcomes for line in each.block.splitlines(keepends=True)]
    framing = sum(count_tokens(line) for line in lines if not line.startswith(">"))
    return framing / (sum(map(count_tokens, lines)) or 1)


def print_shares(budget, outcomes):
    groups = defaultdict(lambda: defaultdict(list))
    for name in (lambda _: "all", lambda each: each.project, lambda each: each.question.kind):
        for system, found in outcomes.items():
            for each in found:
                groups[name(each)][system].append(float(each.answered))
    rows = [
        [group, len(scores[KEYWORDS]), *map(mean, scores.values())]
        for group, scores in groups.items()
    ]
    framing = [
        "" if system == _PLAIN else _framing_share(found) for system, found in outcomes.items()
    ]
    print_table(
        f"Real histories: questions answered within {budget:,} tokens",
        ["project or kind", "questions", *outcomes],
        [*rows, ["tokens in headers and fences", "", *framing]],
    )


def _print_misses(outcomes):
    for each in outcomes:
        if not each.answered:
            print(f"Missed in {each.project} ({each.question.kind}): {each.question.text}")
            print(f"Keys: {each.question.keys}\n{each.block}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.answers")
    parser.add_argument("data", type=Path, help="the folder with histories/")
    parser.add_argument("--projects", nargs="+", help="only these")
    parser.add_argument("--no-embeddings", action="store_true", help="skip the slow run")
    parser.add_argument("--misses", action="store_true", help="print each miss with its block")
    arguments = parser.parse_args()
    report(
        arguments.data.resolve(),
        arguments.projects,
        embeddings=not arguments.no_embeddings,
        misses=arguments.misses,
    )
