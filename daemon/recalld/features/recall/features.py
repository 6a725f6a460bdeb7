"""What the ranker sees of each candidate. Pure.

Every window around an entry includes the entry itself, so a memory, which has no neighbours,
is its own context and ranks on the same scale.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recalld.core.text import traits
from recalld.features.corpus import columns
from recalld.features.corpus.columns import Flags, Floats, Ids, Items
from recalld.features.recall.question import Question
from recalld.features.recall.ranker import NAMES

_DAY_MICROS = 86_400 * 10**6
# People tell of things some days after they happened.
TOLD_WITHIN_MICROS = 7 * _DAY_MICROS
_TOPIC_REACH = 8
_USUAL_PASSAGE_CHARS = 300
_USUAL_PROSE_CHARS = 150
_BM25_K1, _BM25_B = 1.2, 0.6
# A weak best cosine is not scaled up to look like a strong one.
_BEST_COSINE_MIN = 0.3


@dataclass(frozen=True)
class Matches:
    """How the items' passages match, item after item. `hits` is terms by passages."""

    starts: Ids
    chars: Ids
    tool: Flags
    hits: Flags
    cosines: Floats
    naming: Flags


@dataclass(frozen=True)
class Asked:
    """`known` marks the terms that occur anywhere in the store."""

    question: Question
    idf: Floats
    known: Flags
    window: tuple[int, int] | None
    dense: bool


@dataclass(frozen=True)
class Evidence:
    """Per item, from its best passages. The first `chosen` items are the candidates."""

    asked: Asked
    items: Items
    chosen: int
    has: Flags
    words: Floats
    share: Floats
    term_count: Ids
    cosine: Floats
    meaning: Floats
    tool: Flags
    naming: Flags


def summarise(passages: Matches, asked: Asked, items: Items, chosen: int) -> tuple[Evidence, Ids]:
    """The items' evidence, and the index of each one's best passage."""

    def best(values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, passages.starts, axis=-1)

    share = asked.idf @ passages.hits / (asked.idf.sum() or 1)
    # BM25 with each term counted once, which in passages this short loses nothing.
    length = 1 - _BM25_B + _BM25_B * passages.chars / _USUAL_PASSAGE_CHARS
    words = share * (_BM25_K1 + 1) / (1 + _BM25_K1 * length)
    relative = words / (words.max() or 1)
    cosines = np.fmax(passages.cosines, 0)
    meaning = cosines / max(cosines.max(), _BEST_COSINE_MIN)

    # What was saved a moment ago has no vector yet, and must not lose for that.
    embedded = best(~np.isnan(passages.cosines))
    stand_in = best(share) if asked.dense else 0
    owner = np.repeat(np.arange(items.num.size), np.diff(passages.starts, append=share.size))
    leading = np.lexsort((-(relative + meaning), owner))[passages.starts]
    evidence = Evidence(
        asked=asked,
        items=items,
        chosen=chosen,
        has=best(passages.hits),
        words=best(words),
        share=best(share),
        term_count=best(passages.hits.sum(axis=0)),
        cosine=np.where(embedded, best(cosines), np.nan),
        meaning=np.where(embedded, best(meaning), stand_in),
        tool=passages.tool[leading],
        naming=best(passages.naming),
    )
    return evidence, leading


def match(evidence: Evidence) -> Floats:
    """How well an item matches by itself, from 0 to 1."""
    relative: Floats = evidence.words / (evidence.words.max() or 1)
    return (relative + evidence.meaning) / 2 if evidence.asked.dense else relative


def of(evidence: Evidence) -> Floats:
    """The candidates' features: a row for each of `NAMES`."""
    asked, chosen = evidence.asked, evidence.chosen
    question, items = asked.question, columns.taken(evidence.items, slice(chosen))
    beside = _Neighbours(evidence.items.places, chosen)
    own = match(evidence)
    tells_when = items.traits & traits.TELLS_WHEN > 0
    exact = asked.idf * [term.exact for term in question.terms]
    findable = asked.idf[asked.known].sum() or 1
    before = beside.best(evidence.has, -2, 0)
    found = {
        "words": evidence.words[:chosen],
        "exact": exact @ evidence.has[:, :chosen] / (exact.sum() or 1),
        "meaning": evidence.meaning[:chosen],
        "answers": beside.best(own * (evidence.items.traits & traits.ASKS > 0), -1, -1),
        "words_before": asked.idf @ before / findable,
        "words_nearby": asked.idf @ (before | beside.best(evidence.has, 1, 2)) / findable,
        "topic": beside.best(own * (np.arange(own.size) < chosen), -_TOPIC_REACH, _TOPIC_REACH),
        "date": _closeness(items.at, tells_when, asked.window),
        "author": items.by_author_named | evidence.naming[:chosen],
        "role": items.by_user * ("user" in question.roles)
        + items.by_assistant * ("assistant" in question.roles),
        "tells_when": tells_when & question.asks_when,
        "length": np.log(items.prose.clip(20, 600) / _USUAL_PROSE_CHARS) * (items.prose > 0),
        "is_question": items.traits & traits.ENDS_ASKING > 0,
        "opens_session": items.position == 1,
        "tool": evidence.tool[:chosen],
        "memory": items.session == 0,
    }
    return np.array([found[name] for name in NAMES], np.float64)


def _closeness(times: Ids, tells_when: Flags, window: tuple[int, int] | None) -> Floats:
    """1 within the window, a half on the day before it, and fading over the days after."""
    if not window:
        return np.zeros(times.size)
    start, end = window
    # What is told of an earlier day usually says so.
    after = np.where(tells_when, 0.8, 0.4) * np.exp(
        -np.maximum(times - end, 0) / TOLD_WITHIN_MICROS
    )
    return np.select([times < start - _DAY_MICROS, times < start, times < end], [0, 0.5, 1], after)


class _Neighbours:
    """Of the first `chosen` items, as far to each side as any feature looks."""

    def __init__(self, places: Ids, chosen: int) -> None:
        order = np.argsort(places)
        ascending = places[order]
        wanted = places[:chosen, None] + np.arange(-_TOPIC_REACH, _TOPIC_REACH + 1)
        at = ascending.searchsorted(wanted).T
        self._items = order.take(at, mode="clip")
        self._there = places[self._items] == wanted.T

    def best(self, values: NDArray[Any], first: int, last: int) -> NDArray[Any]:
        """For each, the highest value of the items from `first` to `last` steps on, or zero."""
        steps = slice(first + _TOPIC_REACH, last + _TOPIC_REACH + 1)
        near = values.take(self._items[steps], axis=-1) * self._there[steps]
        highest: NDArray[Any] = near.max(axis=-2)
        return highest
