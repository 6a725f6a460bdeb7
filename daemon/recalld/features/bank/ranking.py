"""Putting the bank's hits on the scale of local ones, and through the same gate.

The server's scores depend on its models, and say only which of its results is best.
"""

import heapq
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

import apsw
import numpy as np

from recalld.core.store import sql
from recalld.core.store.text_index import Content
from recalld.core.text import terms, traits
from recalld.features.bank.answers import Excerpt
from recalld.features.corpus.columns import Flags, Floats, Passages
from recalld.features.corpus.sources import ENTRIES, MEMORIES
from recalld.features.recall import features, gate, hit_order, ranker
from recalld.features.recall.candidates import inverse_frequency
from recalld.features.recall.events import Given
from recalld.features.recall.hit_order import Ranked
from recalld.features.recall.question import Question
from recalld.features.recall.requests import SearchRequest
from recalld.features.recall.surroundings import Surroundings

# A bank does not say how much it holds, and the more it does, the nearer its nearest by chance.
_ASSUMED_MEMORIES = 1000


@dataclass(frozen=True)
class Frequencies:
    """How many of this store's passages have each term, which tells the common words."""

    found: Sequence[int]
    passages: int


def rank(
    excerpts: Sequence[Excerpt],
    asked: Question,
    local: Frequencies,
    cosines_of: Callable[[list[str]], Floats | None],
    *,
    weights: ranker.Weights,
    considered: int,
    calibrated: bool,
) -> list[Ranked]:
    """Each result's best passage, best first. Only `considered` passages are embedded."""
    hits = _matches([each.hit.text for each in excerpts], asked)
    found = hits.sum(axis=1) + np.array(local.found, np.int64)
    idf = inverse_frequency(found, local.passages + len(excerpts))
    # Half by their words, and the rest in the server's order, which knows meaning too.
    by_words = np.argsort(-(idf @ hits), kind="stable")[: considered // 2].tolist()
    chosen = list(dict.fromkeys([*by_words, *range(len(excerpts))]))[:considered]
    taken = [excerpts[index] for index in chosen]
    cosines = cosines_of([each.hit.text for each in taken])
    passages = Passages(*np.array([_row(at, each) for at, each in enumerate(taken, start=1)]).T)
    matches = features.Matches(
        features.Asked(asked, idf, found > 0, None, cosines is not None, calibrated),
        passages,
        hits[:, chosen],
        np.full(len(taken), np.nan) if cosines is None else cosines,
    )
    every = np.ones(len(taken), bool)
    naming = np.array([bool(asked.author) and each.hit.author == asked.author for each in taken])
    evidence = features.Evidence(matches, Surroundings(passages, alone=every), every, naming)
    weighted = ranker.weighted(features.of(evidence), weights, dense=cosines is not None)
    relevant = gate.relevant(evidence, _ASSUMED_MEMORIES).tolist()
    ranked = []
    for index, each in enumerate(taken):
        parts = ranker.named(weighted[:, index])
        identity = Given(remote=each.hit.id)
        ranked.append(Ranked(each.hit, identity, sum(parts.values()), relevant[index], parts))
    return best_of_each(ranked)


def best_of_each(ranked: Sequence[Ranked]) -> list[Ranked]:
    best: dict[str | None, Ranked] = {}
    for each in sorted(ranked, key=lambda each: (not each.relevant, -each.score)):
        best.setdefault(each.hit.id, each)
    return list(best.values())


def merged(
    local: Sequence[Ranked], remote: Sequence[Ranked], request: SearchRequest
) -> list[Ranked]:
    """Local hits keep their order, and win over remote ones that say the same.

    A score is relative to the best of its own side. So a remote hit competes only if it is
    relevant in itself, and otherwise follows the rest or, unasked, is left out.
    """
    asked = hit_order.topic_words(" ".join(request.queries))
    new: list[Ranked] = []
    for each in remote:
        if not any(hit_order.duplicates(other, each, asked) for other in (*local, *new)):
            new.append(each)
    competing = [each for each in new if each.relevant]
    ordered = list(heapq.merge(local, competing, key=lambda each: -each.score))
    for each in () if request.auto else (each for each in new if not each.relevant):
        if ordered and (excess := each.score - ordered[-1].score) > 0:
            each.parts["remote"], each.score = -excess, ordered[-1].score
        ordered.append(each)
    return ordered[: request.limit]


def _matches(texts: Sequence[str], asked: Question) -> Flags:
    """Terms by texts, as the store's own index would match them."""
    hits = np.zeros((len(asked.sought), len(texts)), bool)
    with closing(apsw.Connection(":memory:")) as db:
        db.execute(f'CREATE VIRTUAL TABLE found USING fts5 (text, tokenize = "{terms.TOKENIZER}")')
        rows = list(enumerate(map(terms.indexed, texts)))
        with db:
            db.executemany("INSERT INTO found (rowid, text) VALUES (?, ?)", rows)
        for number, term in enumerate(asked.sought):
            matching = db.execute("SELECT rowid FROM found(?)", (term.expression,))
            hits[number, [row for (row,) in matching]] = True
    return hits


def _row(number: int, excerpt: Excerpt) -> list[int]:
    """A row of `Passages`. An entry is alone in a session, since its neighbours are unknown."""
    hit = excerpt.hit
    row = {"source": MEMORIES.number, "id": number, "owner": number, "stop": len(hit.text)}
    row["at"] = sql.micros(hit.at)
    if hit.kind == "entry":
        prose = "" if excerpt.from_tool else hit.text
        row |= {
            "source": ENTRIES.number,
            "content": Content.TOOL_RESULT if excerpt.from_tool else Content.TEXT,
            "traits": traits.of_said(prose) if prose else 0,
            "session": number,
            "by_user": hit.role == "user",
            "by_assistant": hit.role == "assistant",
            "prose": len(prose),
            "entry_traits": traits.of(prose),
        }
    return [row.get(name, 0) for name in Passages._fields]
