"""The context engine: a plan for each model call, its manifest, and artifacts."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import Count, Name, Params, Positive, Query, Time

PlanMode = Literal["managed", "observer"]
Category = Literal[
    "overhead", "request", "pins", "memory", "recent", "history", "code", "summaries"
]
Reason = Literal[
    "mandatory",
    "recent",
    "relevant",
    "summary",
    "artifact",
    "shortened",
    "privacy",
    "older",
    "no_room",
    "orphan",
]


class Model(Struct, kw_only=True, frozen=True):
    provider: Name
    id: Name
    context_window: Annotated[int, Meta(ge=1, le=limits.WINDOW_TOKENS_MAX)]
    max_output_tokens: Count | None = None


class PlanItem(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """`entry` alone: send your own message. `text` alone: insert it as a user's message.

    Both: send the message with this in place of its text or tool result. Its tool calls,
    thinking and images stay. If it has several texts or results, the first takes it all.
    """

    entry: str | None = None
    text: str | None = None


class Plan(Struct, kw_only=True):
    """`tokens` and `hard_limit` are for the whole prompt, overhead included.

    Unless `managed`, the items are the host's own context, less what privacy forbids, and may be
    over the limit. `fallback` then says why, if the mode was not observer.
    """

    items: list[PlanItem]
    tokens: int
    hard_limit: int
    manifest: str
    managed: bool = True
    fallback: str | None = None


class MakePlan(Params[Plan], kw_only=True):
    """What to send for the branch that ends at `leaf` (default: the active one). Error `privacy`.

    `overhead_tokens` is the system prompt and tools. Without `standing`, rules and pins are left
    to a host that has them in its system prompt.
    """

    method = "context.plan"
    screens_itself = True
    session: Name
    model: Model
    overhead_tokens: Count = 0
    leaf: Name | None = None
    mode: PlanMode | None = None
    standing: bool = True


class Limits(Struct, kw_only=True, frozen=True):
    """History fills `target`, what is retrieved `soft`, and only what is mandatory `hard`.

    They and the `caps` are in recalld's tokens, of which the model counts `ratio` times as many.
    """

    window: int
    reserve: int
    target: int
    soft: int
    hard: int
    ratio: float
    caps: dict[Category, int]


class ManifestLine(Struct, kw_only=True, frozen=True, omit_defaults=True):
    """One item, or the `count` entries from `entry` `through` another. It holds no text.

    `session` is set for another session's entry, and `source` names a file's lines or a summary.
    `tokens` is an estimate for what was left out as `older`. A line that cites nothing sums up
    `count` items that are too many to list.
    """

    category: Category
    reason: Reason
    tokens: int
    entry: str | None = None
    through: str | None = None
    count: int = 1
    session: str | None = None
    memory: str | None = None
    source: str | None = None
    score: float | None = None


class Manifest(Struct, kw_only=True):
    """Why a plan is as it is. In observer mode it describes the plan that was not applied.

    `reused_tokens` repeat the start of the session's previous plan. Unless `detailed`, lines
    have been dropped to bound its size.
    """

    id: str
    session: str
    leaf: str | None
    at: Time
    model: Model
    mode: PlanMode
    fallback: str | None
    estimator: Literal["exact", "estimated"]
    limits: Limits
    tokens: int
    host_tokens: int | None
    reused_tokens: int
    reported_tokens: int | None = None
    cached_tokens: int | None = None
    categories: dict[Category, int]
    detailed: bool = True
    included: list[ManifestLine] = []
    excluded: list[ManifestLine] = []


class GetManifest(Params[Manifest], kw_only=True):
    """The manifest with this `id`, else the session's latest, else the latest of all."""

    method = "manifest.get"
    id: Name | None = None
    session: Name | None = None


class Manifests(Struct):
    manifests: list[Manifest]


class ListManifests(Params[Manifests], kw_only=True):
    """The latest manifests, oldest first, without their lines."""

    method = "manifest.list"
    session: Name | None = None
    limit: Positive = 100


class Calibration(Struct, kw_only=True):
    """`ratio` is the model's count over ours: the median of the `accepted` samples."""

    ratio: float
    samples: int
    accepted: int


class ReportUsage(Params[Calibration], kw_only=True):
    """What the provider counted for a plan that it answered. The three counts do not overlap."""

    method = "context.usage"
    manifest: Name
    input_tokens: Count
    cache_read_tokens: Count = 0
    cache_write_tokens: Count = 0


class Profile(Struct, kw_only=True):
    """`overrides` are the patterns of `[context.models]` that applied, the weakest first."""

    limits: Limits
    calibration: Calibration
    overrides: list[str]


class GetProfile(Params[Profile], kw_only=True):
    """The limits that a plan for this model would have."""

    method = "context.profile"
    model: Model
    session: Name | None = None


class ArtifactMatch(Struct):
    line: int
    text: str


class ArtifactMatches(Struct, kw_only=True):
    """`lines` is the artifact's length, and `next_line` where to go on if there is more."""

    matches: list[ArtifactMatch]
    lines: int
    next_line: int | None


class SearchArtifact(Params[ArtifactMatches], kw_only=True):
    """The lines of a large tool result that hold `query`, in any case; without one, all lines.

    `artifact` is the reference that a plan gave. Error `not_found` off the active branch, and
    `conflict` if the stored text no longer has the reference's hash.
    """

    method = "artifact.search"
    screens_itself = True
    session: Name
    artifact: Annotated[str, Meta(max_length=2 * limits.NAME_CHARS_MAX)]
    query: Query = ""
    line: Positive = 1
