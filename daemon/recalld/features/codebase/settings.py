from typing import Annotated

from msgspec import Meta

from recalld.core.config import Section

_Pattern = Annotated[str, Meta(pattern=r"^[^\x00]+$")]


class CodeSettings(Section):
    table = "code"
    # A mistyped `exclude` must not let its files in.
    fails_closed = True
    per_project = True

    enabled: bool = True
    exclude: tuple[_Pattern, ...] = ()
    max_files: Annotated[int, Meta(ge=1, le=200_000)] = 10_000
    max_file_bytes: Annotated[int, Meta(ge=1, le=5_000_000)] = 500_000
    max_total_bytes: Annotated[int, Meta(ge=1, le=1_000_000_000)] = 50_000_000
