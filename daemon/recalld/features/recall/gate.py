"""Which candidates are relevant enough to inject unasked, or to show at all. Pure.

A rank is relative: something always comes first. So this looks at absolute signals only.
"""

import math

import numpy as np

from recalld.features.corpus.columns import Flags
from recalld.features.recall.features import Evidence

# Closeness is the default model's cosine, plus a little for shared words.
_WORDS_WEIGHT = 0.15
_ONE_MEMORY = 0.36
_THREE_MEMORIES = 0.26
_ENTRY = 0.41
_MEMORY_FLOOR = 0.2
_BEHIND_BEST_MAX = 0.15
# Among many unrelated notes, the nearest is nearer by chance.
_CHANCE_PER_E_FOLD = 0.015
_USUAL_MEMORIES = 100
_TERSE_WORDS_MAX = 3
_UNRELATED_BELOW = 0.25
_WEAK_SHARE, _WEAK_COSINE = 0.5, 0.45


def relevant(evidence: Evidence, memories: int) -> Flags:
    """Without calibrated cosines, or for an item that has no vector, words decide alone."""
    matches = evidence.matches
    question, entry = matches.asked.question, matches.passages.session > 0
    share, several = matches.share, matches.term_count >= 2
    cosine = matches.cosine if matches.asked.calibrated else np.full(entry.size, np.nan)

    allowed = np.full(entry.size, question.topic_words > 0)
    if question.topic_words <= _TERSE_WORDS_MAX and not question.asks:
        # A few words lie close to anything short, so they must also match literally.
        allowed &= share >= np.where(entry, 0.6, 0.3)

    by_words = np.where(entry, share >= 0.35, (share >= 0.3) | ((share >= 0.1) & several))
    closeness = np.where(allowed, np.nan_to_num(cosine + _WORDS_WEIGHT * share), 0)
    best = np.sort(closeness[~entry])[-3:]
    chance = _CHANCE_PER_E_FOLD * math.log(max(memories, 1) / _USUAL_MEMORIES)
    on_topic = best.max(
        initial=0
    ) >= _ONE_MEMORY + chance or best.sum() / 3 >= _THREE_MEMORIES + max(chance, 0)
    memory_bar = (
        max(_MEMORY_FLOOR, best.max(initial=0) - _BEHIND_BEST_MAX) if on_topic else math.inf
    )
    by_meaning = (closeness >= np.where(entry, _ENTRY, memory_bar)) | ((share >= 0.7) & several)
    passed: Flags = allowed & np.where(np.isnan(cosine), by_words, by_meaning)
    return passed


def unrelated(evidence: Evidence) -> Flags:
    """Whether a passage has no word, time or author of the question, nor is near in meaning."""
    matches = evidence.matches
    near = matches.cosine >= (_UNRELATED_BELOW if matches.asked.calibrated else 0)
    found: Flags = ~(near | evidence.naming | (matches.term_count > 0) | bool(matches.asked.window))
    return found


def weak(evidence: Evidence) -> Flags:
    """Whether a passage and those around it have little of the question, in words or in meaning."""
    matches, sessions = evidence.matches, evidence.around.sessions
    weights = matches.idf
    share = weights @ sessions.best_within(matches.hits, 2, 2) / (weights.sum() or 1)
    cosine = sessions.best_within(np.nan_to_num(matches.cosine), 2, 2) * matches.asked.calibrated
    found: Flags = (share < _WEAK_SHARE) & (cosine < _WEAK_COSINE) & ~evidence.dated
    return found


def familiar(evidence: Evidence, session: int) -> Flags:
    """What a model was once shown in this very session is worth less proof: shared words do."""
    matches = evidence.matches
    own = (matches.passages.session == session) & bool(session)
    share, several = matches.share, matches.term_count >= 2
    passed: Flags = own & ((share >= 0.5) | ((share >= 0.2) & several))
    return passed
