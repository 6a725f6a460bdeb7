"""Recall: the best memories and history for a question, within a token budget."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.bank import Milliseconds, Reply
from recalld_protocol.common import Choices, Count, FilePath, Name, Params, Positive, Time
from recalld_protocol.entries import Hit, HitKind
from recalld_protocol.tags import FilterTags, Match, TagGroups

Budget = Literal["low", "mid", "high"]
# The other kinds repeat what entries say, and are found only when they are asked for.
USUAL_KINDS: tuple[HitKind, ...] = ("fact", "rule", "pin", "entry")


class Recalled(Struct, kw_only=True):
    """`text` is the hits as one fenced block of `tokens` tokens, and empty without hits.

    `bank` is null unless the shared bank was to be asked.
    """

    hits: list[Hit]
    text: str
    tokens: int
    semantic: bool
    bank: Reply | None = None


class Recall(Params[Recalled], kw_only=True):
    """With `auto`, the query is a raw prompt and the result is empty unless it is relevant.

    `max_bytes` bounds `text` as a JSON string. `bank_deadline_ms` replaces the configured wait for
    the shared bank, and 0 leaves the bank out.
    `after` (inclusive) and `before` bound when an entry was said or a memory last changed, and
    leave the bank out too.
    """

    method = "recall"
    screens_itself = True
    query: Annotated[str, Meta(max_length=limits.PROMPT_CHARS_MAX)]
    session: Name | None = None
    cwd: FilePath | None = None
    limit: Annotated[int, Meta(ge=1, le=limits.RECALL_HITS_MAX)] | None = None
    max_tokens: Count | None = None
    max_bytes: Count | None = None
    auto: bool = False
    budget: Budget | None = None
    kinds: Choices[HitKind] | None = None
    tags: FilterTags | None = None
    tags_match: Match | None = None
    tag_groups: TagGroups | None = None
    as_of: Time | None = None
    after: Time | None = None
    before: Time | None = None
    explain: bool = False
    bank_deadline_ms: Milliseconds | None = None


class Injection(Struct):
    """`occasion` says why it was given, and each hit's `parts` why that hit was.

    A hit's labels say if it was `omitted` for lack of room, `withdrawn`, or is a `brief`.
    Its text is the part that was given, unless it is `approximate`: then that is no longer known.
    With the id of a `subagent`, it went to that one and not to the session's own model.
    """

    at: Time
    occasion: str
    tokens: int
    hits: list[Hit]
    subagent: str | None = None


class Injections(Struct):
    """`count` and `tokens` are the session's totals."""

    injections: list[Injection]
    count: int
    tokens: int


class ListInjections(Params[Injections], kw_only=True):
    """The last things that a session was given unasked, oldest first."""

    method = "recall.injections"
    session: Name
    limit: Positive = 50
