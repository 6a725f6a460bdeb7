"""Answering a question from memory."""

from msgspec import Struct

from recalld_protocol.common import Count, FilePath, Name, Params, Query
from recalld_protocol.entries import Hit
from recalld_protocol.jobs import WaitMs
from recalld_protocol.recall import Budget
from recalld_protocol.tags import FilterTags, Match, TagGroups


class Reflection(Struct, kw_only=True):
    """`evidence` is in time order, and [1] in the `answer` cites the first of it.

    Without an answer, `note` says why. `text` is all of it for a model, fenced.
    """

    answer: str | None
    note: str | None
    model: str | None
    evidence: list[Hit]
    cited: list[int]
    text: str


class Reflect(Params[Reflection], kw_only=True):
    """`budget` and `max_tokens` bound the evidence, and `wait_ms` the wait for a model."""

    method = "reflect"
    screens_itself = True
    query: Query
    session: Name | None = None
    cwd: FilePath | None = None
    budget: Budget = "mid"
    max_tokens: Count | None = None
    tags: FilterTags | None = None
    tags_match: Match | None = None
    tag_groups: TagGroups | None = None
    wait_ms: WaitMs = 90_000

    def waits(self) -> bool:
        return True
