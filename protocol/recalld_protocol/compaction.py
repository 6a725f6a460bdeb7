"""Summaries of a session's branch. They take nothing away from it."""

from typing import Annotated

from msgspec import Meta, Struct

from recalld_protocol.common import Classification, Name, Params, Time
from recalld_protocol.jobs import WaitMs


class SummaryNode(Struct, kw_only=True):
    """It covers the branch from `first` through `last`, by way of its `children` if it has any.

    Without a `model` it is extractive, and `fallback` says why if one was asked. `unverified`
    counts the model's quotations that its input did not hold. `text` is null if it is withheld.
    """

    id: str
    session: str
    at: Time
    first: str
    last: str
    entries: int
    children: list[str]
    level: int
    classification: Classification
    model: str | None
    fallback: str | None
    unverified: int
    text: str | None


class Compaction(Struct, kw_only=True):
    """`text` is the summary as a fenced block of `tokens` tokens.

    `open_jobs` are still at work on a better one, which a later call will use.
    """

    summary: SummaryNode
    text: str
    tokens: int
    open_jobs: int


class Compact(Params[Compaction], kw_only=True):
    """Summarise the branch from its root `through` an entry (default: the active leaf).

    With model jobs on it queues them and waits up to `wait_ms`, during which the caller may lease
    them. Failing that the summary is extractive. Asking again for the same repeats no work.
    Error `conflict` if retention keeps some of the session off the disk.
    """

    method = "compaction.run"
    screens_itself = True
    session: Name
    through: Name | None = None
    max_tokens: Annotated[int, Meta(ge=200, le=100_000)] | None = None
    wait_ms: WaitMs = 0

    def waits(self) -> bool:
        return self.wait_ms > 0


class CompactionStep(Struct, kw_only=True):
    """One model call, which reads its `children` and `tokens` of entries."""

    id: str
    first: str
    last: str
    entries: int
    children: list[str]
    level: int
    tokens: int


class CompactionPreview(Struct, kw_only=True):
    """The `steps` that a model would take, on top of the stored summary `base`."""

    entries: int
    jobs_enabled: bool
    base: str | None
    steps: list[CompactionStep]
    extractive: str


class PreviewCompaction(Params[CompactionPreview], kw_only=True):
    """What `compaction.run` would do. It stores nothing and calls no model."""

    method = "compaction.preview"
    screens_itself = True
    session: Name
    through: Name | None = None


class SummaryGraph(Struct):
    summaries: list[SummaryNode]


class GetSummaryGraph(Params[SummaryGraph], kw_only=True):
    """A session's summaries, each after its children."""

    method = "compaction.graph"
    session: Name
