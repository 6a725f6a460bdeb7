"""How good plans are, judged without their text, and how others would have been."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import Count, Name, Params, Positive
from recalld_protocol.context import Model


class Scores(Struct, kw_only=True):
    """Each is from 0 to 1, and null where nothing tells. `overall` weighs those that are known."""

    overall: float | None
    evidence: float | None
    relevance: float | None
    provenance: float | None
    request: float | None
    atomicity: float | None
    fit: float | None


class Assessment(Struct, kw_only=True):
    """Of some plans. `scores` are means, and `judged` counts the plans that feedback is about.

    `tokens` and `reused_tokens` are sums. `cuts` counts the plans that dropped more history.
    """

    plans: int
    judged: int
    scores: Scores
    tokens: int
    most_tokens: int
    reused_tokens: int
    retrieved_tokens: int
    cuts: int
    fallbacks: int


class ScoredPlan(Struct):
    manifest: str
    session: str
    scores: Scores


class Quality(Struct):
    total: Assessment
    plans: list[ScoredPlan]


class GetQuality(Params[Quality], kw_only=True):
    """Scores for the latest plans whose lines are still kept, oldest first."""

    method = "context.quality"
    session: Name | None = None
    limit: Positive = 100


class Variant(Struct, kw_only=True, forbid_unknown_fields=True):
    """`settings` replace those in force. They are named `context.KEY` or `ranking.mode`."""

    model: Model
    settings: Annotated[dict[Name, Any], Meta(max_length=limits.OVERRIDES_MAX)] = {}


class Replayed(Struct, kw_only=True):
    """One assessment for each variant, of the same model calls. The session has `calls` in all."""

    variants: list[Assessment]
    calls: int


class Replay(Params[Replayed], kw_only=True):
    """Plan again before each model call of the active branch, until `limit` or the time is reached.

    It leaves no manifest and uses no calibration. Memories and other sessions are as they are now.
    """

    method = "context.replay"
    session: Name
    variants: Annotated[list[Variant], Meta(min_length=2, max_length=2)]
    overhead_tokens: Count = 0
    limit: Positive = 10_000
    timeout_ms: Annotated[int, Meta(ge=0, le=limits.SCAN_MS_MAX)] = limits.SCAN_MS_MAX

    def waits(self) -> bool:
        return True
