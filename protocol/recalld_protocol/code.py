"""The code index: a cache of a trusted worktree's files, for finding what a request is about."""

from typing import Annotated

from msgspec import Meta, Struct

from recalld_protocol import limits
from recalld_protocol.common import FilePath, Params, Query, Time

Patience = Annotated[int, Meta(ge=0, le=limits.SCAN_MS_MAX)]


class Snippet(Struct, kw_only=True, frozen=True):
    """Lines of a file as it is now, redacted. `path` starts at the worktree's root.

    Lines count from 1, and `last_line` is included. `content_hash` is the whole file's SHA-256.
    """

    path: str
    first_line: int
    last_line: int
    symbol: str | None
    text: str
    score: float
    content_hash: str


class Snippets(Struct, kw_only=True):
    """If `complete` is false, indexing is still going on."""

    root: str
    snippets: list[Snippet]
    complete: bool


class Search(Params[Snippets], kw_only=True):
    """Search the worktree at `cwd`, once its index is up to date or `wait_ms` have passed.

    With `auto`, the query is a raw prompt and the result is empty unless it names something.
    Error `forbidden`, if the worktree may not be indexed.
    """

    method = "code.search"
    cwd: FilePath
    query: Query
    limit: Annotated[int, Meta(ge=1, le=limits.RECALL_HITS_MAX)] = 8
    auto: bool = False
    wait_ms: Patience = 20_000

    def waits(self) -> bool:
        return True


class CodeIndex(Struct, kw_only=True):
    """`skipped` counts files by cause, as of `refreshed_at`, which a restart clears.

    `problem` says why the worktree may not be indexed, or why the last refresh failed.
    """

    root: str
    files: int = 0
    bytes: int = 0
    chunks: int = 0
    skipped: dict[str, int] = {}
    refreshed_at: Time | None = None
    refreshing: bool = False
    problem: str | None = None


class Status(Params[CodeIndex], kw_only=True):
    """The index of the worktree at `cwd`. It indexes nothing."""

    method = "code.status"
    cwd: FilePath


class Refresh(Params[CodeIndex], kw_only=True):
    """Bring the index up to date, replying after `wait_ms` at the latest. Error `forbidden`."""

    method = "code.refresh"
    cwd: FilePath
    wait_ms: Patience = limits.SCAN_MS_MAX

    def waits(self) -> bool:
        return True
