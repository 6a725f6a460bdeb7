"""What a session was given unasked: not giving it twice, and showing it afterwards."""

from collections.abc import Sequence
from datetime import UTC, datetime

import apsw
from msgspec.structs import replace

from recalld.core.privacy import markers
from recalld.core.text import passages
from recalld.features.briefs import briefs
from recalld.features.callers.callers import Caller
from recalld.features.episodes import queries as episodes
from recalld.features.episodes import summaries
from recalld.features.history import evidence
from recalld.features.memory import queries as memories
from recalld.features.observations import queries as observations
from recalld.features.precedents import queries as precedents
from recalld.features.recall import automatic, queries, quotes, remote_source
from recalld.features.recall.events import Given, Injected
from recalld.features.recall.hit_order import Ranked
from recalld.features.recall.search import memory_hit
from recalld_protocol import recall
from recalld_protocol.entries import Hit

# The label of an item of which the log cannot say what part was given.
APPROXIMATE = "approximate"
_PRECEDENT_OCCASIONS = ("failure", "file")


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
            hits=[_given(db, item, event.occasion, at) for item in event.items],
            subagent=event.subagent,
        )
        for at, event in logged[-params.limit :]
    ]
    return recall.Injections(shown, len(logged), sum(event.tokens for _, event in logged))


def source_of(db: apsw.Connection, item: Given, occasion: str = "prompt") -> str:
    """The text that an item's `quote` points into."""
    return "" if item.remote else _whole(db, item, occasion, datetime.now(UTC))[1]


def _name(item: Given) -> tuple[object, ...]:
    return item.id, item.revision, item.key, item.remote, item.observation


def _given(db: apsw.Connection, item: Given, occasion: str, at: datetime) -> Hit:
    hit, source = _whole(db, item, occasion, at)
    text, labels = hit.text, hit.labels
    if item.quote and (quoted := quotes.text_of(item.quote, source)) is not None:
        text = quoted
    # Rules and pins are given whole.
    elif not (item.remote or (item.id and occasion != "prompt")):
        if not item.brief:
            text = passages.around(text, 0, 0, evidence.EXCERPT_CHARS)
        if item.quote or text != source:
            labels = [*labels, APPROXIMATE]
    return replace(
        hit,
        text=text,
        classification=hit.classification if hit.id else markers.level_within(text, hit.text),
        labels=labels if item.state == "given" else [item.state],
        score=round(sum(item.parts.values()), 2) if item.parts else None,
        parts=item.parts or None,
    )


def _whole(db: apsw.Connection, item: Given, occasion: str, at: datetime) -> tuple[Hit, str]:
    """The item uncut, and all that may have been quoted for it."""
    if item.remote:
        text, labels = "(Its text is kept only in the bank.)", [remote_source.LABEL]
        hit = Hit(text=text, kind="fact", at=at, id=item.remote, labels=labels)
    elif item.observation:
        found = observations.latest(db, item.observation)
        erased = Hit(text="(It was erased.)", kind="observation", at=at, id=item.observation)
        hit = observations.hit(db, found) if found else erased
    elif item.id:
        memory = memories.require(db, item.id, item.revision)
        hit = memory_hit(db, memory, memory.content)
    elif item.brief:
        hit = briefs.cited(db, item.brief, item.key or "", own=occasion == "brief")
    elif item.episode_of and (episode := episodes.holding(db, item.episode_of, item.key or "")):
        hit = automatic.episode_hit(db, episode, summaries.of(episode.outline, {}))
        return hit, summaries.all_wording(episode.outline)
    else:
        hit = evidence.whole_entry(db, item.key or "")
    if occasion in _PRECEDENT_OCCASIONS:
        return hit, precedents.wording(db, item.key or "")
    return hit, hit.text
