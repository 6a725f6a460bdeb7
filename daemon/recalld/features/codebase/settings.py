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
    """Whether trusted projects are indexed."""
    exclude: tuple[_Pattern, ...] = ()
    """Git pathspecs to leave out, from the worktree's root."""
    max_files: Annotated[int, Meta(ge=1, le=200_000)] = 10_000
    """The most files in one index."""
    max_file_bytes: Annotated[int, Meta(ge=1, le=5_000_000)] = 500_000
    """A larger file is left out."""
    max_total_bytes: Annotated[int, Meta(ge=1, le=1_000_000_000)] = 50_000_000
    """The most text in one index."""
