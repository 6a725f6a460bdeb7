from typing import Annotated

from msgspec import Meta

from recalld.core.config import Section


class CompactionSettings(Section):
    table = "compaction"
    per_project = True

    summary_tokens: Annotated[int, Meta(ge=200, le=32_000)] = 2000
    """A model's output limit. At most a fifth of `jobs.request_tokens` is used."""
    max_segments: Annotated[int, Meta(ge=1, le=256)] = 32
    """How many requests' worth of new entries a model reads for one summary."""
    background: bool = True
    """Whether plans ask for summaries."""
