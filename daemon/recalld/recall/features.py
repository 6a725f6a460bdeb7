"""What the ranker sees of each candidate. Pure.

Every window around an entry includes the entry itself, so a memory, which has no neighbours,
is its own context and ranks on the same scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recalld.recall.queries import Item
from recalld.recall.question import Question
from recalld.text import traits

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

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
class Passages:
    """The items' passages, item after item. `hits` is terms by passages."""

    starts: NDArray[np.int64]
    chars: NDArray[np.int64]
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
    items: Sequence[Item]
    chosen: int
    has: Flags
    words: Floats
    share: Floats
    term_count: NDArray[np.int64]
    cosine: Floats
    meaning: Floats
    tool: Flags
    naming: Flags


def summarise(
    passages: Passages, asked: Asked, items: Sequence[Item], chosen: int
) -> tuple[Evidence, list[int]]:
    """The items' evidence, and the index of each one's best passage."""

    def best(values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, passages.starts, axis=-1)

    share = asked.idf @ passages.hits / (asked.idf.sum() or 1)
    # BM25 with each term counted once, which in passages this short loses nothing.
    length = 1 - _BM25_B + _BM25_B * passages.chars / _USUAL_PASSAGE_CHARS
    words = share * (_BM25_K1 + 1) / (1 + _BM25_K1 * length)
    relative = words / (words.max() or 1)
    cosines = np.maximum(np.nan_to_num(passages.cosines), 0)
    meaning = cosines / max(cosines.max(), _BEST_COSINE_MIN)

    # What was saved a moment ago has no vector yet, and must not lose for that.
    embedded = best(~np.isnan(passages.cosines))
    stand_in = best(share) if asked.dense else 0
    owner = np.repeat(np.arange(len(items)), np.diff([*passages.starts, share.size]))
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
    return evidence, leading.tolist()


def match(evidence: Evidence) -> Floats:
    """How well an item matches by itself, from 0 to 1."""
    relative: Floats = evidence.words / (evidence.words.max() or 1)
    return (relative + evidence.meaning) / 2 if evidence.asked.dense else relative


def of(evidence: Evidence) -> dict[str, Floats]:
    """Each feature, for the candidates only."""
    asked, items = evidence.asked, evidence.items
    question = asked.question
    beside = _Neighbours(items)
    own = match(evidence)
    marks = np.array([item.traits for item in items])
    tells_when = marks & traits.TELLS_WHEN > 0
    prose = np.array([item.prose for item in items])
    exact = asked.idf * [term.exact for term in question.terms]
    findable = asked.idf[asked.known].sum() or 1
    first_named = question.names[0] if question.names else ""
    found = {
        "words": evidence.words,
        "exact": exact @ evidence.has / (exact.sum() or 1),
        "meaning": evidence.meaning,
        "answers": beside.step(own * (marks & traits.ASKS > 0), -1),
        "words_before": asked.idf @ beside.best(evidence.has, -2, 0) / findable,
        "words_nearby": asked.idf @ beside.best(evidence.has, -2, 2) / findable,
        "topic": beside.best(
            own * (np.arange(len(items)) < evidence.chosen), -_TOPIC_REACH, _TOPIC_REACH
        ),
        "date": _closeness(np.array([item.at for item in items]), tells_when, asked.window),
        "author": np.array([item.author == first_named for item in items]) | evidence.naming,
        "role": np.array([item.role in question.roles for item in items]),
        "tells_when": tells_when & question.asks_when,
        "length": np.log(np.clip(prose, 20, 600) / _USUAL_PROSE_CHARS) * (prose > 0),
        "is_question": marks & traits.ENDS_ASKING > 0,
        "opens_session": np.array([item.position == 1 for item in items]),
        "tool": evidence.tool,
        "memory": np.array([not item.session for item in items]),
    }
    return {name: values[: evidence.chosen].astype(np.float64) for name, values in found.items()}


def _closeness(
    times: NDArray[np.int64], tells_when: Flags, window: tuple[int, int] | None
) -> Floats:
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
    def __init__(self, items: Sequence[Item]) -> None:
        # Memories and observations get places too far apart to be anyone's neighbour.
        self._places = np.array(
            [(i.session or -2 * i.num - i.derived) << 32 | i.position for i in items]
        )
        self._order = np.argsort(self._places)
        self._sorted = self._places[self._order]

    def step(self, values: NDArray[Any], distance: int | NDArray[np.int64]) -> NDArray[Any]:
        """Each item's value from the item that far along its session, or zero."""
        wanted = self._places + distance
        at = np.minimum(np.searchsorted(self._sorted, wanted), self._sorted.size - 1)
        moved: NDArray[Any] = values[..., self._order[at]] * (self._sorted[at] == wanted)
        return moved

    def best(self, values: NDArray[Any], first: int, last: int) -> NDArray[Any]:
        highest: NDArray[Any] = self.step(values, np.arange(first, last + 1)[:, None]).max(axis=-2)
        return highest
