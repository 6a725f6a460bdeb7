"""From a ranking to the hits: near-duplicates take one slot, and corrections come first. Pure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from recalld.core.text import stems, terms
from recalld.core.text.stopwords import STOPWORDS
from recalld.features.recall.events import Features, Given
from recalld_protocol.entries import Hit
from recalld_protocol.memory import Memory

_DUPLICATE_OVERLAP = 0.85
_RESTATED_OVERLAP = 0.6
_STATEMENT_WORDS_MAX = 40
_OTHERS_BEHIND_MAX = 4
_CORRECTION_BEHIND_MAX = 8
_NEGATIONS = frozenset({"no", "not", "t"})
_IGNORED = STOPWORDS - _NEGATIONS
_ANNOUNCES_CHANGE = re.compile(
    r"\b(?:now|moved|changed|switched|renamed|replaced|migrated|raised|lowered|bumped|upgraded|updated"
    r"|instead|actually|correction|no longer|any ?more)\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=512)
def _in_order(text: str) -> tuple[str, ...]:
    """Stemmed, and with negations, since "X" and "not X" are no duplicates."""
    words = (word for word in dict.fromkeys(terms.words(text)) if word not in _IGNORED)
    return tuple(dict.fromkeys(map(stems.stem, words)))


@lru_cache(maxsize=512)
def topic_words(text: str) -> frozenset[str]:
    return frozenset(_in_order(text))


class Span(NamedTuple):
    """Where a passage stands in its entry. `gap` is the white space that it ends with."""

    piece: int
    start: int
    stop: int
    gap: str


@dataclass(eq=False)
class Ranked:
    """`relevant` is false for what automatic recall would not give for its own sake.

    A passage that was said has a `span`, and may have `others` of its entry that are worth showing
    with it. Hits with the same `task` follow the same request, each at its `position`.
    """

    hit: Hit
    identity: Given
    score: float
    relevant: bool = True
    parts: dict[str, float] = field(default_factory=dict)
    features: Features = field(default_factory=dict)
    span: Span | None = None
    others: list["Ranked"] = field(default_factory=list)
    task: tuple[int, int] | None = None
    position: int = 0

    @cached_property
    def announces_change(self) -> bool:
        return bool(_ANNOUNCES_CHANGE.search(self.hit.text))

    @cached_property
    def words(self) -> frozenset[str]:
        return topic_words(self.hit.text)


def distinct(ranked: Sequence[Ranked], asked: frozenset[str]) -> list[Ranked]:
    """Of near-duplicates keep one, in the best one's place: a memory, else the newest wording."""
    kept: list[Ranked] = []
    for candidate in ranked:
        # Texts that differ much in their number of words need no closer look.
        size = len(candidate.words)
        least, most = size * _DUPLICATE_OVERLAP - 1, size / _DUPLICATE_OVERLAP + 1
        alike = [at for at, other in enumerate(kept) if least < len(other.words) < most]
        index = next((at for at in alike if duplicates(kept[at], candidate, asked)), None)
        if index is None:
            kept.append(candidate)
        elif _preferred(candidate, kept[index]):
            candidate.relevant |= kept[index].relevant
            _lift(candidate, kept[index], "duplicate")
            kept[index] = candidate
    return kept


def by_owner(passages: Sequence[Ranked], limit: int) -> list[Ranked]:
    """Each memory or entry once, with those of its other passages that rank among the hits."""
    owners: dict[tuple[str | None, ...], Ranked] = {}
    relevant = 0
    for each in passages:
        name = each.identity.id, each.identity.key, each.identity.observation
        best = owners.setdefault(name, each)
        if best is each:
            each.others = []
            relevant += each.relevant
        elif each.relevant and not best.relevant:
            del owners[name]
            owners[name], each.others, relevant = each, [], relevant + 1
        elif relevant <= limit and _goes_with(best, each):
            best.others.append(each)
    return list(owners.values())


def corrections_first(ranked: Sequence[Ranked], asked: frozenset[str], limit: int) -> list[Ranked]:
    """The best `limit` relevant hits, each preceded by whatever later corrected it."""
    statements = sorted(filter(_is_statement, ranked), key=lambda each: each.hit.at)
    ordered: list[Ranked] = []
    for candidate in ranked:
        if len(ordered) >= limit:
            break
        if candidate in ordered or not candidate.relevant:
            continue
        chain = [candidate]
        for other in statements if len(candidate.words) <= _STATEMENT_WORDS_MAX else ():
            if _corrects(other, chain[0], asked) and other not in ordered:
                _lift(other, chain[0], "correction")
                chain.insert(0, other)
        ordered += chain
    return ordered[:limit]


def repeats_retired(
    hit: Hit, words: frozenset[str], retired: Memory, successor: Memory | None
) -> bool:
    """Whether an entry is where a retired memory came from, or says the same."""
    claim = topic_words(retired.content)
    news = topic_words(successor.content) - claim if successor else frozenset()
    if not claim or (news and news <= words):
        return False
    cited = (hit.session, hit.entry) == (retired.session, retired.entry)
    return len(claim & words) >= len(claim) / 3 if cited else len(claim) > 1 and claim <= words


def _goes_with(best: Ranked, other: Ranked) -> bool:
    alike = best.span and other.span and other.hit.labels == best.hit.labels
    return bool(alike) and other.relevant and other.score >= best.score - _OTHERS_BEHIND_MAX


def _lift(candidate: Ranked, passed: Ranked, why: str) -> None:
    """Keep scores in order and explained when one hit takes another's place."""
    if (gap := passed.score - candidate.score) > 0:
        candidate.parts[why] = candidate.parts.get(why, 0) + gap
        candidate.score = passed.score


def duplicates(one: Ranked, other: Ranked, asked: frozenset[str]) -> bool:
    if not one.words or not other.words:
        return terms.words(one.hit.text) == terms.words(other.hit.text)
    shared = len(one.words & other.words)
    union = len(one.words) + len(other.words) - shared
    if union - shared > (1 - _DUPLICATE_OVERLAP) * union:
        return False
    differing = one.words ^ other.words
    # "A calls B" is not "B calls A".
    first, second = ([w for w in _in_order(x.hit.text) if w not in differing] for x in (one, other))
    if first != second and shared <= _STATEMENT_WORDS_MAX:
        return False
    return not any(word in asked or word in _NEGATIONS or not word.isalpha() for word in differing)


def _preferred(candidate: Ranked, kept: Ranked) -> bool:
    if candidate.hit.labels:
        return False
    if (candidate.hit.id is None) != (kept.hit.id is None):
        return candidate.hit.id is not None and (
            candidate.words == kept.words or candidate.hit.at >= kept.hit.at
        )
    return candidate.words != kept.words and candidate.hit.at > kept.hit.at


def _is_statement(each: Ranked) -> bool:
    """Only something short that was said, and still stands, can correct another."""
    hit = each.hit
    # An agent says "now" at every step of its work.
    working = hit.role == "assistant" and "conclusion" not in each.parts
    partial = hit.text.startswith("…") or hit.text.endswith(("…", "?"))
    doubtful = hit.labels or "tool" in each.parts or working or partial
    return not doubtful and len(each.words) <= _STATEMENT_WORDS_MAX


def _corrects(later: Ranked, earlier: Ranked, asked: frozenset[str]) -> bool:
    """A later statement on the same subject, announcing a change or giving a new value."""
    if later.score < earlier.score - _CORRECTION_BEHIND_MAX:
        return False
    if later.hit.at <= earlier.hit.at or not (shared := later.words & earlier.words):
        return False
    dropped, added = len(earlier.words) - len(shared), len(later.words) - len(shared)
    if not added or earlier.parts.get("date", 0) > later.parts.get("date", 0):
        return False
    changes = len(shared) >= max(2, min(len(later.words), len(earlier.words)) / 2) or (
        dropped <= 2 and shared <= asked
    )
    restated = len(shared) >= _RESTATED_OVERLAP * max(len(later.words), len(earlier.words))
    one_value = dropped == added == 1 and shared <= asked
    if not (changes or restated or one_value):
        return False
    if later.announces_change:
        return changes
    if earlier.parts.get("exact", 0) > later.parts.get("exact", 0):
        return False
    return (restated or one_value) and bool(dropped) and not (earlier.words - shared) & asked
