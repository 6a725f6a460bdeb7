"""Finding the earlier episodes that a new request builds on.

Something always matches best, so every measure here is absolute: it means the same in a store of
three sessions as in one of three thousand. `python -m benchmarks.fit_related` makes the weights.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import apsw
import numpy as np
from numpy.typing import NDArray

from recalld.core.store import sql
from recalld.features.episodes import excerpts, queries, summaries, topics
from recalld.features.episodes.queries import StoredEpisode
from recalld.features.episodes.summaries import Summary

WEIGHTS = {
    "share": 1.23,
    "phrases": 0.64,
    "matches": 0.41,
    "recent": 0.92,
    "files": 3.87,
    "shown": 0.0,
    "bias": -2.09,
}

_START_CHARS, _END_CHARS = 1500, 500
_TOPICS_MAX = 48
_REPEATS_COUNTED = 3
_CANDIDATES = 12
_VOTERS = 10
_VOTES_MAX = 0.15
# In a store of three sessions every word is common, so pretend that there are more.
_IMAGINED_SESSIONS = 10
_USUAL_TOPICS = 8
_RECENT_MICROS = 3 * 86_400 * 10**6
_LIKENESS_MIN = 0.14
_MATCHES_MIN = 4
_PHRASES_MIN = 0.3
_RECENT_MIN = 0.6


@dataclass(frozen=True)
class Match:
    """`likeness` is a cosine of the request's topics and the episode's."""

    episode: StoredEpisode
    summary: Summary
    likeness: float
    features: dict[str, float]

    def parts(self, weights: Mapping[str, float] = WEIGHTS) -> dict[str, float]:
        return {name: self.features[name] * weight for name, weight in weights.items()}

    @property
    def is_plausible(self) -> bool:
        """Whether the words alone could make it related, whatever else speaks for it."""
        matches, phrases = round(math.exp(self.features["matches"])), self.features["phrases"]
        return (
            self.likeness >= _LIKENESS_MIN
            and matches >= (2 if phrases else _MATCHES_MIN)
            and (phrases >= _PHRASES_MIN or self.features["recent"] >= _RECENT_MIN)
        )


def find(db: apsw.Connection, request: str, sessions: Sequence[int]) -> list[Match]:
    """The likeliest few among the episodes of these sessions."""
    if len(request) > _START_CHARS + _END_CHARS:
        request = f"{request[:_START_CHARS]}\n{request[-_END_CHARS:]}"
    words = topics.sequence(request)
    shelf = _Shelf(db, sessions)
    if not words or not shelf.nums.size:
        return []
    counts = Counter(words)
    asked = sorted(counts, key=lambda word: -min(counts[word], _REPEATS_COUNTED))[:_TOPICS_MAX]
    has = np.array([shelf.having(word) for word in asked])
    rarities = {
        word: shelf.rarity(np.unique(shelf.sessions[row]).size)
        for word, row in zip(asked, has, strict=True)
    }
    wanted = {word: rarities[word] ** 1.5 * (1 + math.log(counts[word])) for word in asked}
    weights = np.array(list(wanted.values()))
    matched, norm = weights @ has, math.sqrt(weights @ weights + 1)
    likeness = 2 * matched / norm / np.sqrt(shelf.sizes + _USUAL_TOPICS)
    order = np.lexsort((-shelf.times, -likeness.round(9)))[:_CANDIDATES]
    rows = order[matched[order] > 0].tolist()
    episodes = [queries.by_number(db, int(shelf.nums[row])) for row in rows]
    votes = _file_votes(db, shelf, episodes, likeness[rows].tolist())
    pairs = topics.pairs(words)
    opening = {
        word: wanted[word] for word in topics.of(excerpts.request_line(request)) if word in wanted
    }

    def match(row: int, episode: StoredEpisode, vote: float) -> Match:
        shared = (pairs[each] for each in sorted(episode.pairs.intersection(pairs)))
        phrases = sum(min(rarities.get(word, 0.5) for word in pair) for pair in shared)
        summary = summaries.of(episode.outline, wanted)
        visible = topics.of(summary.gist)
        features = {
            "share": matched[row] / (weights.sum() + 1),
            "phrases": math.log1p(phrases),
            "matches": math.log(has[:, row].sum()),
            # From the last work on the project, so that a holiday changes nothing.
            "recent": 1 / (1 + (shelf.times.max() - shelf.times[row]) / _RECENT_MICROS),
            "files": vote,
            "shown": sum(weight for word, weight in wanted.items() if word in visible) / norm,
            "opening": sum(opening[word] for word in sorted(visible.intersection(opening)))
            / (sum(opening.values()) + 1),
            "title": sum(wanted.get(word, 0) for word in sorted(topics.of(summary.request)))
            / (len(topics.of(summary.request)) + 2),
            "nshown": math.log1p(len(visible.intersection(wanted))),
            "edited": bool(summary.files),
            "asked": bool(summary.request),
            "qlen": math.log(len(asked)),
            "like": likeness[row],
            "named": any(name in request for name in summary.files),
            "bias": 1,
        }
        rounded = {name: round(float(value), 6) for name, value in features.items()}
        return Match(episode, summary, float(likeness[row]), rounded)

    return list(map(match, rows, episodes, votes))


class _Shelf:
    """The episodes that are worth showing of some sessions, as columns."""

    def __init__(self, db: apsw.Connection, sessions: Sequence[int]) -> None:
        self._db = db
        self.within = frozenset(sessions)
        rows = _integers(
            db,
            "SELECT group_concat(num || ',' || session || ',' || at || ',' || topics)"
            " FROM json_each(?) CROSS JOIN episodes ON session = value WHERE topics",
            sql.as_json(sessions),
        ).reshape(-1, 4)
        self.nums, self.sessions, self.times, self.sizes = rows[np.argsort(rows[:, 0])].T
        self._total = len(sessions) + _IMAGINED_SESSIONS + 1

    def having(self, topic: str) -> NDArray[np.bool_]:
        query = "SELECT group_concat(rowid) FROM episode_topics(?)"
        return np.isin(self.nums, _integers(self._db, query, f'"{topic}"'), assume_unique=True)

    def rarity(self, sessions: int) -> float:
        """From 1 for what one session has, to nearly 0 for what all have."""
        return math.log(self._total / (max(sessions, 1) + 0.5)) / math.log(self._total / 1.5)


def _file_votes(
    db: apsw.Connection, shelf: _Shelf, episodes: Sequence[StoredEpisode], likeness: Iterable[float]
) -> list[float]:
    """For each, how far the best matches of other sessions edited the same, rarely edited file."""
    votes: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for episode, like in zip(episodes[:_VOTERS], likeness, strict=False):
        files = episode.outline.files
        for path in (each for each in files if not each.endswith(".md")):
            votes[path].setdefault(episode.session, like / math.sqrt(len(files)))
    editors = queries.editors(db, votes)

    def support(path: str, own: int) -> float:
        others = sum(vote for session, vote in votes[path].items() if session != own)
        return others * shelf.rarity(len(editors[path] & shelf.within))

    supports = (
        (support(path, each.session) for path in each.outline.files if path in editors)
        for each in episodes
    )
    return [min(_VOTES_MAX, max(each, default=0.0)) for each in supports]


def _integers(db: apsw.Connection, query: str, binding: str) -> NDArray[np.int64]:
    return np.fromstring(db.execute(query, (binding,)).get or "", np.int64, sep=",")
