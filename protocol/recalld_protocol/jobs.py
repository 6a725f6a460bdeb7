"""Model jobs: work for a language model, which a connected agent may run on its own."""

from datetime import date
from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import (
    Choices,
    Classification,
    Count,
    Name,
    Params,
    Positive,
    Time,
    Write,
)

# The most urgent first.
JobKind = Literal["reflection", "summary", "distillation"]
JobState = Literal["queued", "running", "done", "failed", "cancelled"]
WaitMs = Annotated[int, Meta(ge=0, le=limits.JOB_WAIT_MS_MAX)]
Tokens = Annotated[int, Meta(ge=0, le=limits.WINDOW_TOKENS_MAX)]


class Assignment(Struct, kw_only=True):
    """One model call without tools: a `system` prompt and one user's message, `prompt`.

    It is yours while the lease lasts, which `lease.renew` extends given `lease` and `token`.
    """

    job: str
    kind: JobKind
    lease: str
    token: int
    system: str
    prompt: str
    max_output_tokens: int
    classification: Classification


class Offer(Struct, kw_only=True):
    """`open` counts the unfinished jobs that the request matches, including those under way."""

    assignment: Assignment | None
    open: int
    enabled: bool


class LeaseJob(Params[Offer], kw_only=True):
    """Take the most urgent job, holding only what `provider` may be sent. Run it on no other.

    The lease ends with the connection. Nothing is offered while jobs are off, beyond the day's
    tokens, or if it would not fit `context_window`.
    """

    method = "job.lease"
    screens_itself = True
    model: Name | None = None
    session: Name | None = None
    kinds: Choices[JobKind] | None = None
    context_window: Positive | None = None
    ttl_ms: Annotated[int, Meta(ge=1, le=limits.LEASE_MS_MAX)] = 300_000
    wait_ms: WaitMs = 0

    def waits(self) -> bool:
        return self.wait_ms > 0


class JobOutcome(Struct, kw_only=True):
    """An answer that could not be used leaves the job `failed`, and `cause` says why."""

    state: JobState
    cause: str | None = None


class CompleteJob(Write[JobOutcome], kw_only=True):
    """The model's answer, `truncated` if it hit the output limit. Error `stale_token`.

    Counts that are left out are estimated. `input_tokens` includes those read from a cache.
    """

    method = "job.complete"
    stores_text = True
    job: Name
    token: Count
    text: Annotated[str, Meta(max_length=limits.ANSWER_CHARS_MAX)]
    truncated: bool = False
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None


class FailJob(Write[JobOutcome], kw_only=True):
    """There was no answer. Only after a `transport` error is the job offered again."""

    method = "job.fail"
    job: Name
    token: Count
    transport: bool = False


class Job(Struct, kw_only=True):
    """`provider` and `model` are those of the last attempt, and `tokens` the cost of all."""

    id: str
    kind: JobKind
    state: JobState
    session: str | None
    at: Time
    attempts: int
    tokens: int
    provider: str | None
    model: str | None
    cause: str | None


class Spend(Struct, kw_only=True):
    """A day is a UTC day. A call that is under way, or was abandoned, counts as its most."""

    day: date
    provider: str
    model: str | None
    calls: int
    input_tokens: int
    output_tokens: int


class Jobs(Struct, kw_only=True):
    """`endpoint` names the model of the configured endpoint, if there is one."""

    enabled: bool
    endpoint: str | None
    daily_tokens: int
    spent_today: int
    open: int
    jobs: list[Job]
    spend: list[Spend]


class ListJobs(Params[Jobs], kw_only=True):
    """The latest jobs, newest first, and the spend of the last `days`."""

    method = "job.list"
    session: Name | None = None
    limit: Positive = 20
    days: Annotated[int, Meta(ge=1, le=3660)] = 7


class JobCount(Struct):
    jobs: int


class CancelJobs(Write[JobCount], kw_only=True):
    """End one open job, or without `job` all of them."""

    method = "job.cancel"
    job: Name | None = None


class RetryJobs(Write[JobCount], kw_only=True):
    """Queue a distillation that failed again, or without `job` all of them."""

    method = "job.retry"
    job: Name | None = None
