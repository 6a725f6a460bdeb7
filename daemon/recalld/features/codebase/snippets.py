"""From ranked chunks to snippets, whose text is read from the files as they are now."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from recalld.core.privacy import markers
from recalld.core.privacy.audience import Audience
from recalld.core.privacy.secrets import Redactor
from recalld.features.codebase import chunks, files, mentions, queries
from recalld.features.codebase.chunks import Chunk
from recalld.features.codebase.files import FileText
from recalld.features.codebase.queries import RankedChunk
from recalld.features.codebase.tables import Index
from recalld_protocol.code import Snippet

# A changed file up to this size is parsed on the spot. A larger one waits for the next refresh.
REPARSE_BYTES_MAX = 64_000
# Some chunks will be stale, or overlap a better one.
_SPARE_FACTOR = 3


@dataclass
class _Current:
    path: str
    source: FileText
    redactor: Redactor

    @cached_property
    def lines(self) -> list[str]:
        return chunks.shown_lines(self.source.text, self.redactor)

    @cached_property
    def parts(self) -> list[Chunk]:
        small = len(self.source.text) <= REPARSE_BYTES_MAX
        return chunks.cut(self.path, self.source.text, self.redactor) if small else []

    def snippet(self, ranked: RankedChunk) -> Snippet | None:
        """Once the file has changed, only a declaration can be found again."""
        first, last = ranked.first, ranked.last
        if self.source.content_hash != ranked.content_hash:
            same = [each for each in self.parts if each.declares and each.symbol == ranked.symbol]
            if not ranked.declares or not same:
                return None
            nearest = min(same, key=lambda each: abs(each.first - ranked.first))
            first, last = nearest.first, nearest.last
        return Snippet(
            path=self.path,
            first_line=first,
            last_line=last,
            symbol=ranked.symbol,
            text="\n".join(self.lines[first - 1 : last]),
            score=ranked.score,
            content_hash=self.source.content_hash,
        )


def find(index: Index, query: str, limit: int, redactor: Redactor, *, auto: bool) -> list[Snippet]:
    """Of overlapping windows, the better one stays."""
    asked = mentions.parse(query, auto=auto)
    with index.reading() as db:
        candidates = queries.ranked(db, asked, limit * _SPARE_FACTOR, auto=auto) if db else []
    current: dict[str, _Current | None] = {}
    found: list[Snippet] = []
    for ranked in candidates:
        if len(found) == limit:
            break
        if ranked.path not in current:
            source = files.read(index.root, ranked.path, max(ranked.size, REPARSE_BYTES_MAX))
            current[ranked.path] = _Current(ranked.path, source, redactor) if source else None
        snippet = file.snippet(ranked) if (file := current[ranked.path]) else None
        if snippet and not any(_overlap(snippet, better) for better in found):
            found.append(snippet)
    return found


def cleared_text(snippet: Snippet, root: str, audience: Audience) -> str | None:
    """The markers that cover a snippet may stand anywhere in its file."""
    try:
        whole = Path(root, snippet.path).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None
    return audience.quoted(snippet.text, markers.level_within(snippet.text, whole))


def _overlap(one: Snippet, other: Snippet) -> bool:
    shares_lines = one.first_line <= other.last_line and other.first_line <= one.last_line
    return one.path == other.path and shares_lines
