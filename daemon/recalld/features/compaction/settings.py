from typing import Annotated

from msgspec import Meta

from recalld.core.config import Section


class CompactionSettings(Section):
    table = "compaction"
    per_project = True

    summary_tokens: Annotated[int, Meta(ge=200, le=32_000)] = 2000
    max_segments: Annotated[int, Meta(ge=1, le=256)] = 32
    background: bool = True
