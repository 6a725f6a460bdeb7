"""What the ranker sees of each passage. Pure.

Every window around a passage includes the passage itself, so a memory, which has no neighbours,
is its own context and ranks on the same scale.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from recalld.core.store.text_index import TOOL_CONTENT, Content
from recalld.core.text import traits
from recalld.features.corpus.columns import Flags, Floats, Ids, Passages
from recalld.features.recall.question import Question
from recalld.features.recall.ranker import NAMES
from recalld.features.recall.surroundings import Surroundings, Values

_DAY_MICROS = 86_400 * 10**6
# People tell of things some days after they happened.
TOLD_WITHIN_MICROS = 7 * _DAY_MICROS
_NEARBY, _TOPIC_REACH = 4, 8
_LEADERS = 20
# How recent a passage is goes by its place among so many of the best matches.
_RIVALS = 30
_LATE_CHARS = 400
_LEAD_IN_CHARS_MAX = 200
# A longer message of the user's is mostly pasted.
_TYPED_CHARS_MAX = 500
_USUAL_PASSAGE_CHARS = 300
_USUAL_PROSE_CHARS = 150
_BM25_K1, _BM25_B = 1.2, 0.4
# A weak best cosine is not scaled up to look like a strong one.
_BEST_COSINE_MIN = 0.3
_CLOSE_SHARES, _CLOSE_COSINES = (0.2, 0.6), (0.25, 0.5)


@dataclass(frozen=True)
class Asked:
    """`idf` is of all that the question seeks, and `known` marks what occurs in the store.

    `calibrated` cosines are those of the default model.
    """

    question: Question
    idf: Floats
    known: Flags
    window: tuple[int, int] | None
    dense: bool
    calibrated: bool


class Matches:
    """How each passage matches by itself. Without a vector, its cosine is NaN."""

    def __init__(self, asked: Asked, passages: Passages, found: Flags, cosine: Floats) -> None:
        """`found` is what the question seeks, by passages."""
        terms = len(asked.question.terms)
        self.asked, self.passages, self.cosine = asked, passages, np.maximum(cosine, 0)
        self.hits, self.idf = found[:terms], asked.idf[:terms]
        self.term_count: Ids = self.hits.sum(axis=0)
        self.share = _share(self.idf, self.hits)
        # A question's rarest word is often the asker's own, and not the answer's.
        self._weights = np.sqrt(self.idf)
        self._findable = self._weights[asked.known[:terms]].sum() or 1
        self.phrases = _share(np.sqrt(asked.idf[terms:]), found[terms:])
        words = _share(self._weights, self.hits) * brevity(passages.stop - passages.start)
        relative = words / (words.max() or 1)
        self.words: Floats = (words + relative) / 2
        # What was saved a moment ago has no vector yet, and must not lose for that.
        best = max(np.nan_to_num(cosine).max(), _BEST_COSINE_MIN)
        self.meaning = np.where(np.isnan(cosine), self.share * asked.dense, self.cosine / best)
        self.own: Floats = (relative + self.meaning) / 2 if asked.dense else relative

    def covered(self, hits: Flags) -> Floats:
        """The share of the question that they have, of what can be found at all."""
        share: Floats = self._weights @ hits / self._findable
        return share


@dataclass(frozen=True)
class Evidence:
    """The `seeded` passages were found by a search. `naming`: of the author asked about."""

    matches: Matches
    around: Surroundings
    seeded: Flags
    naming: Flags

    @property
    def dated(self) -> Flags:
        """What is from the period that the question names."""
        (start, end), at = self.matches.asked.window or (0, 0), self.matches.passages.at
        return (at >= start) & (at < end)

    @cached_property
    def candidates(self) -> Flags:
        """What has a word of the question, or belongs with one of the best matches."""
        own, around = self.matches.own, self.around
        leading = (own > 0) & (own >= np.sort(own)[-_LEADERS:][0])
        near = around.sessions.best_within(leading, 2, 2) | around.messages.best(leading)
        concludes = around.final & around.exchanges.best(leading)
        found: Flags = self.seeded | (self.matches.term_count > 0) | near | concludes
        return found


def brevity(chars: NDArray[np.integer]) -> Floats:
    """BM25 with each term counted once, which in passages this short loses nothing."""
    length = 1 - _BM25_B + _BM25_B * chars / _USUAL_PASSAGE_CHARS
    factor: Floats = (_BM25_K1 + 1) / (1 + _BM25_K1 * length)
    return factor


def of(evidence: Evidence) -> Floats:
    """A row for each of `NAMES`."""
    found = _of_any_text(evidence) | _of_work(evidence.matches, evidence.around)
    return np.array([found[name] for name in NAMES], np.float64)


def _of_any_text(evidence: Evidence) -> dict[str, Values]:
    matches, sessions = evidence.matches, evidence.around.sessions
    asked, passages, own, hits = matches.asked, matches.passages, matches.own, matches.hits
    question, talk = asked.question, ~evidence.around.with_agent
    tells_when = passages.entry_traits & traits.TELLS_WHEN > 0
    asking = own * (passages.entry_traits & traits.ASKS > 0)
    before = sessions.best_within(hits, 2, 0)
    topic = sessions.best_within(own, _TOPIC_REACH, _TOPIC_REACH)
    chars = (passages.stop - passages.start).clip(20, 600)
    tool = np.isin(passages.content, TOOL_CONTENT)

    def with_nearby(values: Floats) -> Floats:
        nearby: Floats = sessions.best_within(values, _NEARBY, _NEARBY)
        return (values + nearby) / 2

    return {
        "words": matches.words,
        "exact": with_nearby(_share(matches.idf * [term.exact for term in question.terms], hits)),
        "phrases": with_nearby(matches.phrases),
        "meaning": matches.meaning,
        "answers": evidence.around.previous(evidence.around.messages, asking) * talk,
        "words_before": matches.covered(before),
        "words_nearby": matches.covered(before | sessions.best_within(hits, 0, 2)),
        "topic": (topic + sessions.best_within(topic, 2 * _TOPIC_REACH, _TOPIC_REACH // 2)) / 2,
        "date": _closeness(passages.at, tells_when, asked.window),
        "author": evidence.naming,
        "role": passages.by_user * ("user" in question.roles)
        + passages.by_assistant * ("assistant" in question.roles),
        "tells_when": tells_when & question.asks_when,
        "length": np.log(chars / _USUAL_PROSE_CHARS) * (passages.traits & traits.SAID > 0),
        "late": np.log1p(passages.start / _LATE_CHARS) * (passages.traits & traits.SAID > 0),
        "is_question": passages.entry_traits & traits.ENDS_ASKING > 0,
        "opens_session": (passages.position == 1) & talk,
        "tool": tool,
        # An error line that is asked for by its words.
        "tool_quoted": tool * (matches.covered(hits) ** 4 + matches.phrases) / 2,
        "thinking": passages.content == Content.THINKING,
        "summary": passages.content == Content.SUMMARY,
        "memory": passages.session == 0,
        "memory_close": (passages.session == 0) * _close(matches),
    }


def _of_work(matches: Matches, around: Surroundings) -> dict[str, Values]:
    """These are zero except in a session with an agent."""
    passages, own, cues = matches.passages, matches.own, matches.asked.question.cues
    sessions, exchanges = around.sessions, around.exchanges

    def has(trait: int) -> Flags:
        return passages.traits & trait > 0

    working = (passages.by_assistant > 0) & ~around.final & (passages.prose < _LEAD_IN_CHARS_MAX)
    typed = around.requests & (passages.prose < _TYPED_CHARS_MAX)
    strong = sessions.total(own**4) + 0.2
    rivals: Ids = np.argsort(-own * has(traits.SAID), kind="stable")[:_RIVALS]
    leading = np.sort(passages.at[rivals])
    newer = leading.searchsorted(passages.at, "right") / leading.size - 0.5
    found = {
        "work_words": matches.words,
        "session": np.log(strong / np.sqrt(sessions.total(np.ones(own.size)) + 8)),
        "follows": around.previous(exchanges, own),
        "conclusion": around.final
        * (exchanges.best(own) + exchanges.best(own * around.requests))
        / 2,
        "user": typed * np.where((matches.term_count > 0) | (matches.meaning > 0.5), 1, 0.5),
        "user_orders": around.requests & has(traits.ORDERS),
        "user_rule": around.requests & ("rule" in cues),
        "cause": has(traits.EXPLAINS) & ("why" in cues),
        "command": has(traits.COMMAND) & ("how" in cues),
        "change": has(traits.CHANGES),
        "recent": newer * (1 + ("now" in cues)),
        "names_code": has(traits.NAMES_CODE),
        "lead_in": has(traits.LEADS_IN) & ~has(traits.EXPLAINS) & working,
    }
    return {name: values * around.with_agent for name, values in found.items()}


def _close(matches: Matches) -> Floats:
    """From 0 to 1, whatever else was found: in a long history, something always matches better."""
    by_words = np.interp(matches.share, _CLOSE_SHARES, (0, 1))
    by_meaning = np.interp(np.nan_to_num(matches.cosine), _CLOSE_COSINES, (0, 1))
    exact = matches.idf * [term.exact for term in matches.asked.question.terms]
    # An identifier that is asked for, and stands elsewhere, is not made up for by its parts.
    lacking = _share(exact * matches.hits.any(axis=1), ~matches.hits)
    close: Floats = np.maximum(by_words, by_meaning * matches.asked.calibrated) * (1 - lacking)
    return close


def _share(weights: Floats, found: Flags) -> Floats:
    share: Floats = weights @ found / (weights.sum() or 1)
    return share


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
