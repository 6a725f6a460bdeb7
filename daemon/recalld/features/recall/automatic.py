"""Telling a new task of related earlier work, unasked and within a session's budget."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence

import apsw

from recalld.core.store import sql
from recalld.features.callers.callers import IN_PROJECT
from recalld.features.embedding.embeddings import Embeddings
from recalld.features.episodes import prompts, related
from recalld.features.episodes import queries as episodes
from recalld.features.episodes.prompts import Kind
from recalld.features.episodes.queries import StoredEpisode
from recalld.features.episodes.related import Match
from recalld.features.episodes.summaries import Summary
from recalld.features.history import evidence
from recalld.features.recall import queries
from recalld.features.recall.events import Given, Injected
from recalld.features.recall.hit_order import Ranked
from recalld.features.recall.requests import Resolved
from recalld.features.sessions import queries as sessions
from recalld.features.sessions.queries import Session
from recalld_protocol.entries import Hit

# An episode is named from a score of 0. `python -m benchmarks.fit_related` makes both tables.
BY_WORDS = {
    "likeness": 2.6,
    "opening": 0.9,
    "symbols": 0.4,
    "files": 3.84,
    "edited": 0.31,
    "recent": 0.52,
    "bias": -1.5,
}
BY_MEANING = {
    "meaning": 2.47,
    "likeness": 1.81,
    "opening": 0.7,
    "symbols": 0.29,
    "files": 3.69,
    "edited": 0.39,
    "recent": 0.49,
    "bias": -2.47,
}
# Once a session has had a task, most prompts go on with it.
_LATER_TASK_SCORE_MIN = 0.8
_SECOND_EPISODE_MARGIN = 0.1
_SHORTLISTED = 4
_SHORTLIST_SCORE_MIN = -0.8
EMBEDDED_CHARS = 600
_EPISODES_A_PROMPT = 2
# Between two compactions.
EPISODES_A_SESSION = 4
_FULL_BLOCKS_A_SESSION = 3
_SESSIONS_REMEMBERED = 1000


class Tasks:
    """Which sessions have sent a task. Their transcripts may lag, or not be kept at all."""

    def __init__(self) -> None:
        self._seen: OrderedDict[tuple[str, int], None] = OrderedDict()

    def is_first(self, session: Session | None) -> bool:
        if not session:
            return True
        key = (session.about.session, session.compactions)
        first = key not in self._seen
        self._seen[key] = None
        if len(self._seen) > _SESSIONS_REMEMBERED:
            self._seen.popitem(last=False)
        return first


def tokens_allowed(max_tokens: int, earlier: Sequence[Injected]) -> int:
    spent = sum(each.tokens for each in earlier if each.occasion == "prompt")
    return min(max_tokens, _FULL_BLOCKS_A_SESSION * max_tokens - spent)


def earlier_work(
    db: apsw.Connection,
    resolved: Resolved,
    earlier: Sequence[Injected],
    tasks: Tasks,
    embedding: Embeddings,
) -> list[Ranked]:
    """`earlier` is what the session has been given."""
    request = episodes.without_templates(db, resolved.params.query)
    if prompts.kind(request) is not Kind.TASK:
        return []
    first = tasks.is_first(resolved.where.session)
    named = {item.episode_of for event in earlier for item in event.items if item.episode_of}
    if len(named) >= EPISODES_A_SESSION:
        return []
    visible = _visible_sessions(db, resolved)
    found = related.find(db, request, list(visible))
    news = (each for each in found if visible[each.episode.session] not in named)
    usable = shortlist([each for each in news if _may_give(db, resolved, each)], BY_WORDS)
    weights = BY_WORDS
    if usable and embedding.calibrated:
        gists = [each.summary.gist for each in usable]
        if (cosines := embedding.cosines(request[:EMBEDDED_CHARS], gists)) is not None:
            usable, weights = list(map(Match.with_meaning, usable, cosines)), BY_MEANING
    chosen = choose(usable, weights, first=first)[: EPISODES_A_SESSION - len(named)]
    return [ranked for each in chosen if (ranked := _ranked(db, resolved, each, weights))]


def shortlist(matches: Sequence[Match], weights: Mapping[str, float]) -> list[Match]:
    """The few that are worth the time that embedding takes."""
    return _best_first(matches, weights, _SHORTLIST_SCORE_MIN)[:_SHORTLISTED]


def choose(matches: Sequence[Match], weights: Mapping[str, float], *, first: bool) -> list[Match]:
    """At most one of each session, and of each request."""
    chosen: list[Match] = []
    least = 0 if first else _LATER_TASK_SCORE_MIN
    for match in _best_first(matches, weights, least):
        enough = not chosen or match.score(weights) >= least + _SECOND_EPISODE_MARGIN
        if enough and not any(_repeats(match, other) for other in chosen):
            chosen.append(match)
    return chosen[:_EPISODES_A_PROMPT]


def _best_first(
    matches: Sequence[Match], weights: Mapping[str, float], least: float
) -> list[Match]:
    enough = (each for each in matches if each.score(weights) >= least)
    return sorted(enough, key=lambda each: -each.score(weights))


def episode_hit(db: apsw.Connection, episode: StoredEpisode, summary: Summary) -> Hit:
    session, text = sessions.by_number(db, episode.session), summary.text()
    return evidence.cite(db, session, summary.cited, text, text)


def _repeats(one: Match, other: Match) -> bool:
    same = one.summary.request and one.summary.request == other.summary.request
    return bool(same) or one.episode.session == other.episode.session


def _visible_sessions(db: apsw.Connection, resolved: Resolved) -> dict[int, str]:
    """Their ids by their numbers."""
    query = f"""
        SELECT num, id FROM sessions s
        WHERE {IN_PROJECT} AND flushed AND spawner IS NULL AND (num = :own OR NOT excluded)
    """
    found = dict(db.execute(query, resolved.where.bindings))
    tagged = queries.tagged_sessions(db, resolved.tagged) if resolved.tagged else found
    return {num: found[num] for num in tagged if num in found}


def _may_give(db: apsw.Connection, resolved: Resolved, match: Match) -> bool:
    """Not what was rewound, is out of the period, or stands in the asker's own context."""
    params, own = resolved.params, resolved.where.session
    query = """
        SELECT m.active, e.at, (SELECT position FROM members WHERE entry = e.num AND session = ?)
        FROM members m JOIN entries e ON e.num = m.entry WHERE m.session = ? AND m.position = ?
    """
    place = (own.num if own else None, match.episode.session, match.summary.cited)
    active, at, in_own = db.execute(query, place).get
    moment = sql.moment(at)
    return bool(
        active
        and (not in_own or in_own <= resolved.dropped_through)
        and (not params.after or moment >= params.after)
        and (not params.before or moment < params.before)
        and (not params.as_of or moment <= params.as_of)
    )


def _ranked(
    db: apsw.Connection, resolved: Resolved, match: Match, weights: Mapping[str, float]
) -> Ranked | None:
    if not (hit := resolved.request.audience.hit(episode_hit(db, match.episode, match.summary))):
        return None
    session = sessions.by_number(db, match.episode.session)
    key = sessions.at_position(db, session, match.summary.cited)[1]
    parts = {name: value for name, value in match.parts(weights).items() if value}
    return Ranked(hit, Given(key=key, episode_of=hit.session), sum(parts.values()), parts=parts)
