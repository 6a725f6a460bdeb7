"""Learning to rank: feedback on hits, and the weights that are trained on it."""

from typing import Literal

from msgspec import Struct

from recalld_protocol.common import Choices, FilePath, Name, Params, Query, Time, Write
from recalld_protocol.entries import HitKind
from recalld_protocol.tags import FilterTags

Verdict = Literal["useful", "irrelevant", "none"]
RankingMode = Literal["off", "shadow", "active"]


class Cited(Struct, kw_only=True, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A memory's `id`, or an entry's `session` and `entry`, as a hit gives them."""

    id: Name | None = None
    session: Name | None = None
    entry: Name | None = None

    def __post_init__(self) -> None:
        if bool(self.id) == bool(self.entry) or bool(self.entry) != bool(self.session):
            raise ValueError("a hit is cited by `id`, or by `session` and `entry`")


class Labels(Struct, kw_only=True):
    """The verdicts that stand, and how many different `questions` they are about."""

    useful: int
    irrelevant: int
    questions: int


class Feedback(Write[Labels], kw_only=True):
    """Judge a hit of `query`, as asked from `session` or `cwd`. The query is not stored.

    `kinds`, `tags` and the times narrow the search as they did in `recall`.
    Without a query, judge the last injection of that hit into `session`. A later verdict replaces
    an earlier one, and `none` takes it back. Error `not_found` if there is no such hit.
    """

    method = "ranking.feedback"
    verdict: Verdict
    hit: Cited
    query: Query | None = None
    session: Name | None = None
    cwd: FilePath | None = None
    kinds: Choices[HitKind] | None = None
    tags: FilterTags | None = None
    as_of: Time | None = None
    after: Time | None = None
    before: Time | None = None

    def __post_init__(self) -> None:
        if not (self.query or self.session):
            raise ValueError("give the `query`, or the `session` that the hit was injected into")


class Judgement(Struct):
    hit: Cited
    verdict: Verdict


class Verdicts(Struct):
    verdicts: list[Judgement]


class ListVerdicts(Params[Verdicts], kw_only=True):
    """The verdicts that stand on the hits of `query`, or else on what `session` was given."""

    method = "ranking.verdicts"
    query: Query | None = None
    session: Name | None = None


class GateCheck(Struct, kw_only=True, frozen=True):
    """`shipped` and `learned` score the two sets of weights on `cases`, from 0 to 1."""

    name: Literal["held_out", "held_out_identifiers", "identifier_lookups"]
    passed: bool
    cases: int
    better: int
    worse: int
    shipped: float
    learned: float


class RankingModel(Struct, kw_only=True):
    """`weights` has each feature's weight with embeddings and without.

    `problem` says why it cannot be promoted or used.
    """

    checksum: str
    at: Time
    labels: int
    weights: dict[str, list[float]]
    checks: list[GateCheck]
    problem: str | None


class ShadowCounts(Struct, kw_only=True):
    """What the last trained model would have changed, since it was trained or the daemon began."""

    searches: int = 0
    first_changed: int = 0
    order_changed: int = 0


class Ranking(Struct, kw_only=True):
    """Searches use `promoted` if `in_use` is `learned`. If not, `reason` says why."""

    mode: RankingMode
    in_use: Literal["shipped", "learned"]
    reason: str | None
    labels: Labels
    shipped: dict[str, list[float]]
    trained: RankingModel | None
    promoted: RankingModel | None
    shadow: ShadowCounts


class GetRanking(Params[Ranking], kw_only=True):
    """Which weights rank the hits, and what has been learned."""

    method = "ranking.status"


class Train(Write[Ranking], kw_only=True):
    """Fit weights to the feedback and check them. No search changes. Error `limit` if too few."""

    method = "ranking.train"


class Promote(Write[Ranking], kw_only=True):
    """Let the active mode use the last trained model. Error `forbidden` if it failed a check."""

    method = "ranking.promote"


class Demote(Write[Ranking], kw_only=True):
    """Go back to the shipped weights."""

    method = "ranking.demote"
