"""From a request's parameters and the settings to what is searched for, and how hard."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from recalld.core.privacy import audience
from recalld.core.privacy.audience import Audience
from recalld.core.tags import TagFilter
from recalld.features.callers.callers import Caller
from recalld.features.notes.loaded import Loaded
from recalld.features.recall import question
from recalld.features.recall.settings import EFFORTS, AutoRecallSettings
from recalld_protocol import limits, recall
from recalld_protocol.memory import Memory

_TOKENS_PER_HIT = 25
_HITS_MAX = 60


@dataclass(frozen=True)
class SearchRequest:
    queries: list[str]
    limit: int
    candidates: int
    as_of: datetime | None
    auto: bool
    audience: Audience
    # The entries of this session need less to count as relevant.
    familiar: int = 0
    # The notes that the session's harness loads by itself.
    loaded: Container[Memory] = ()


@dataclass(frozen=True)
class Resolved:
    """A `recall` request in its context. The model sees its session after `dropped_through`."""

    where: Caller
    params: recall.Recall
    request: SearchRequest
    tagged: TagFilter | None
    query_chars: int
    dropped_through: int


def resolve(where: Caller, params: recall.Recall, dropped_through: int | None = None) -> Resolved:
    """A plan says how far it has dropped its session. Otherwise the last compaction does."""
    auto = where.settings[AutoRecallSettings]
    effort = EFFORTS[params.budget or "mid"]
    limit = params.limit or effort.hits
    if params.max_tokens and not (params.limit or params.budget or params.auto):
        # Whoever gives only a number of tokens wants them used.
        limit = max(limit, min(params.max_tokens // _TOKENS_PER_HIT, _HITS_MAX))
    query_chars = auto.query_chars if params.auto else limits.QUERY_CHARS_MAX
    candidates = effort.candidates if params.budget else max(effort.candidates, limit)
    request = SearchRequest(
        queries=question.focus(params.query, query_chars),
        limit=limit,
        candidates=candidates,
        as_of=params.as_of,
        auto=params.auto,
        audience=audience.of(where.settings, params.provider),
        familiar=where.session.num if where.session and dropped_through else 0,
        loaded=Loaded(where.session.about if where.session else None),
    )
    tagged = where.tag_filter(
        params.tags, params.tags_match or "all_strict", params.tag_groups or ()
    )
    if dropped_through is None:
        dropped_through = where.session.compacted if where.session else 0
    return Resolved(where, params, request, tagged, query_chars, dropped_through)


def with_settings(params: recall.Recall, settings: AutoRecallSettings) -> recall.Recall:
    """The settings of automatic recall, for whatever the request leaves open."""
    defaults = {
        "budget": settings.budget,
        "max_tokens": settings.max_tokens,
        "kinds": list(settings.kinds),
        "tags": settings.tags,
        "tags_match": settings.tags_match,
        "tag_groups": settings.tag_groups,
    }
    return replace(
        params, **{name: value for name, value in defaults.items() if getattr(params, name) is None}
    )
