from dataclasses import dataclass
from typing import Annotated

from msgspec import Meta

from recalld.core.config import Section
from recalld.core.text import fence
from recalld_protocol import limits
from recalld_protocol.common import Count
from recalld_protocol.entries import HitKind
from recalld_protocol.recall import Budget
from recalld_protocol.tags import FilterTags, Match, TagGroups


@dataclass(frozen=True)
class Effort:
    """`candidates` is how many each way of searching contributes."""

    candidates: int
    hits: int
    tokens: int


EFFORTS: dict[Budget, Effort] = {
    "low": Effort(candidates=30, hits=5, tokens=1024),
    "mid": Effort(candidates=60, hits=10, tokens=4096),
    "high": Effort(candidates=150, hits=25, tokens=8192),
}


class AutoRecallSettings(Section):
    table = "auto_recall"
    per_project = True

    enabled: bool = True
    """Whether prompts are sent to recall."""
    budget: Budget = "low"
    """How widely to search."""
    max_tokens: Count = 1024
    """The most that one prompt is given."""
    query_chars: Annotated[int, Meta(ge=20, le=limits.QUERY_CHARS_MAX)] = 800
    """In a longer prompt, facts are sought only for its likeliest typed lines."""
    kinds: tuple[HitKind, ...] = ("fact", "entry")
    """Also rule and pin, which the prompt has already, and the kinds of observations."""
    preamble: Annotated[str, Meta(max_length=limits.NOTE_CHARS_MAX)] = fence.PREAMBLE
    """The first line of the block."""
    date: bool = True
    """Whether that line ends with today's date."""
    tags: FilterTags = []
    """Only what has these tags is given."""
    tags_match: Match = "all_strict"
    """How the tags must match."""
    tag_groups: TagGroups = []
    """Groups of tags, all of which must hold too."""
