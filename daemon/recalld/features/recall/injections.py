"""What a session was given unasked: not giving it twice, and showing it afterwards."""

from collections.abc import Sequence
from datetime import datetime

import apsw
from msgspec.structs import replace

from recalld.features.briefs import briefs
from recalld.features.callers.callers import Caller
from recalld.features.episodes import queries as episodes
from recalld.features.episodes import summaries
from recalld.features.history import evidence
from recalld.features.memory import queries as memories
from recalld.features.observations import queries as observations
from recalld.features.recall import automatic, queries, remote_source
from recalld.features.recall.events import Given, Injected
from recalld.features.recall.hit_order import Ranked
from recalld.features.recall.search import memory_hit
from recalld_protocol import recall
from recalld_protocol.entries import Hit


def in_context(db: apsw.Connection, where: Caller, subagent: str | None = None) -> list[Injected]:
    """What the session was given since its last compaction, or else all that its subagent was."""
    compactions = None if subagent else where.session.compactions if where.session else 0
    logged = queries.injections(db, where.session_id, compactions) if where.session_id else []
    return [event for _, event in logged if event.subagent == subagent]


def not_yet_given(earlier: Sequence[Injected], ranked: Sequence[Ranked]) -> list[Ranked]:
    given = {_name(item) for event in earlier for item in event.items if not item.brief}
    return [each for each in ranked if _name(each.identity) not in given]


def listed(db: apsw.Connection, params: recall.ListInjections) -> recall.Injections:
    logged = queries.injections(db, params.session)
    shown = [
        recall.Injection(
            at=at,
            occasion=event.occasion,
            tokens=event.tokens,
            hits=[_given(db, item, at) for item in event.items],
            subagent=event.subagent,
        )
        for at, event in logged[-params.limit :]
    ]
    return recall.Injections(shown, len(logged), sum(event.tokens for _, event in logged))


def _name(item: Given) -> tuple[object, ...]:
    return item.id, item.revision, item.key, item.remote, item.observation


def _given(db: apsw.Connection, item: Given, at: datetime) -> Hit:
    if item.remote:
        hit = Hit(
            text="(Its text is kept only in the bank.)",
            kind="fact",
            at=at,
            id=item.remote,
            labels=[remote_source.LABEL],
        )
    elif item.observation:
        found = observations.latest(db, item.observation)
        erased = Hit(text="(It was erased.)", kind="observation", at=at, id=item.observation)
        hit = observations.hit(db, found) if found else erased
    elif item.id:
        memory = memories.require(db, item.id, item.revision)
        hit = memory_hit(db, memory, memory.content[: evidence.EXCERPT_CHARS])
    elif item.brief:
        hit = briefs.cited(db, item.brief, item.key or "")
    elif item.episode_of and (episode := episodes.holding(db, item.episode_of, item.key or "")):
        hit = automatic.episode_hit(db, episode, summaries.of(episode.outline, {}))
    else:
        hit = evidence.opening_of(db, item.key or "")
    return replace(
        hit,
        labels=hit.labels if item.state == "given" else [item.state],
        score=round(sum(item.parts.values()), 2) if item.parts else None,
        parts=item.parts or None,
    )
