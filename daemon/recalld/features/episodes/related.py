"""Finding the earlier episodes that a new request builds on.

Something always matches best, so every measure here is absolute: it means the same in a store of
three sessions as in one of three thousand. Most compare the request with what would be shown of
an episode, since a reader gains nothing from a likeness that is left out.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import apsw
import numpy as np
from numpy.typing import NDArray

from recalld.core.store import sql
from recalld.features.episodes import excerpts, queries, summaries, topics
from recalld.features.episodes.queries import StoredEpisode
from recalld.features.episodes.summaries import Summary

_START_CHARS, _END_CHARS = 1500, 500
_TOPICS_MAX = 48
_REPEATS_COUNTED = 3
_CANDIDATES = 10
_SHARED_TOPICS_MIN = 3
_RECENT_LEAD = 0.08
_VOTES_MAX = 0.15
# In a store of three sessions every word is common, so pretend that there are more.
_IMAGINED_SESSIONS = 10
_USUAL_TOPICS = 8
_RECENT_MICROS = 3 * 86_400 * 10**6
_WORD = re.compile(r"--[\w-]{4,}|\w+(?:\.[a-z]{1,4}\b)?")
# A flag, an identifier of several words, or a file's name.
_SYMBOL = re.compile(r"^--|[a-z][A-Z]|[a-zA-Z]_[a-zA-Z]|\w{3}\.")
_SYMBOLS_CHARS = 6000


@dataclass(frozen=True)
class Match:
    episode: StoredEpisode
    summary: Summary
    features: dict[str, float]

    def parts(self, weights: Mapping[str, float]) -> dict[str, float]:
        return {name: self.features[name] * weight for name, weight in weights.items()}

    def score(self, weights: Mapping[str, float]) -> float:
        return sum(self.parts(weights).values())

    def with_meaning(self, cosine: float) -> "Match":
        return replace(self, features=self.features | {"meaning": round(float(cosine), 4)})


def find(db: apsw.Connection, request: str, sessions: Sequence[int]) -> list[Match]:
    """The likeliest few among the episodes of these sessions."""
    words, shelf = topics.sequence(_ends(request)), _Shelf(db, sessions)
    if not words or not shelf.nums.size:
        return []
    known = set(words)
    wanted, likeness = shelf.compare(words)
    # From the last work on the project, so that a holiday changes nothing.
    recent = 1 / (1 + (shelf.times.max() - shelf.times) / _RECENT_MICROS)
    order = np.lexsort((-shelf.times, -(likeness + _RECENT_LEAD * recent).round(9)))
    rows = order[likeness[order] > 0][:_CANDIDATES].tolist()
    episodes = [queries.by_number(db, int(shelf.nums[row])) for row in rows]
    votes = _file_votes(db, shelf, episodes, likeness[rows].tolist())
    opening = sorted(topics.of(excerpts.request_line(request)).intersection(wanted))
    symbols = set(filter(_SYMBOL.search, _WORD.findall(request[:_SYMBOLS_CHARS])))

    def match(row: int, episode: StoredEpisode, vote: float) -> Match:
        summary = summaries.of(episode.outline, wanted, known)
        shown, text = topics.of(summary.gist), summary.text()
        features = {
            "likeness": likeness[row],
            "opening": sum(wanted[word] for word in opening if word in shown)
            / (sum(wanted[word] for word in opening) + 1),
            "symbols": math.log1p(sum(symbol in text for symbol in symbols)),
            "files": vote,
            "edited": bool(_code(episode)),
            "recent": recent[row],
            "bias": 1,
        }
        rounded = {name: round(float(value), 6) for name, value in features.items()}
        return Match(episode, summary, rounded)

    # Being recent and having edited something is never enough.
    least = min(_SHARED_TOPICS_MIN, len(wanted))
    matches = map(match, rows, episodes, votes)
    return [each for each in matches if len(topics.of(each.summary.text()) & known) >= least]


def _ends(request: str) -> str:
    long = len(request) > _START_CHARS + _END_CHARS
    return f"{request[:_START_CHARS]}\n{request[-_END_CHARS:]}" if long else request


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

    def compare(self, words: Sequence[str]) -> tuple[dict[str, float], NDArray[np.float64]]:
        """The weight of each word that is sought, and each episode's cosine with them."""
        counts = Counter(words)
        asked = sorted(counts, key=lambda word: -min(counts[word], _REPEATS_COUNTED))[:_TOPICS_MAX]
        has = np.array([self._having(word) for word in asked])
        rarities = np.array([self.rarity(np.unique(self.sessions[row]).size) for row in has])
        weights = rarities**1.5 * (1 + np.log([counts[word] for word in asked]))
        norms = np.sqrt((weights @ weights + 1) * (self.sizes + _USUAL_TOPICS))
        return dict(zip(asked, weights.tolist(), strict=True)), 2 * (weights @ has) / norms

    def rarity(self, sessions: int) -> float:
        """From 1 for what one session has, to nearly 0 for what all have."""
        return math.log(self._total / (max(sessions, 1) + 0.5)) / math.log(self._total / 1.5)

    def _having(self, topic: str) -> NDArray[np.bool_]:
        query = "SELECT group_concat(rowid) FROM episode_topics(?)"
        return np.isin(self.nums, _integers(self._db, query, f'"{topic}"'), assume_unique=True)


def _code(episode: StoredEpisode) -> list[str]:
    """Its edited files, but for documents: a changelog relates everything to everything."""
    return [path for path in episode.outline.files if not path.endswith(".md")]


def _file_votes(
    db: apsw.Connection, shelf: _Shelf, episodes: Sequence[StoredEpisode], likeness: Iterable[float]
) -> list[float]:
    """For each, how far the best matches of other sessions edited the same, rarely edited file."""
    votes: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for episode, like in zip(episodes, likeness, strict=True):
        for path in _code(episode):
            votes[path].setdefault(episode.session, like / math.sqrt(len(episode.outline.files)))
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
