"""What stands in a plan for the history that it leaves out."""

from collections.abc import Iterator, Sequence
from itertools import chain

import apsw

from recalld.core.privacy import markers
from recalld.core.text import fence
from recalld.features.briefs import brief, briefs
from recalld.features.compaction import sections
from recalld.features.compaction.events import Summarised
from recalld.features.context import parts
from recalld.features.context.branches import Node
from recalld.features.context.messages import Count
from recalld.features.context.parts import Part
from recalld.features.sessions.queries import Session
from recalld_protocol.context import ManifestLine
from recalld_protocol.entries import Summary

_PREAMBLE = (
    "Earlier messages of this session are left out; recall_sessions finds them."
    " The user's constraints in them still hold."
)
_RECENT_ENTRIES = 400
_FIRST_REQUESTS = 20
_LAST_REQUESTS = 500


def of(
    db: apsw.Connection,
    session: Session,
    dropped: Sequence[Node],
    stored: Summarised | None,
    tokens: int,
    count: Count,
) -> Part:
    """The fullest version that fits in `tokens`. `stored` covers the start of what is dropped."""
    covered = dropped[: stored.cover.entries if stored else 0]
    rest = dropped[len(covered) :]
    said = [(node.role, briefs.plain(node.blocks(db))) for node in _telling(session, rest)]
    material = brief.gather(said, session.about.root)
    hosts = [
        b.text for _, blocks in said for b in blocks if isinstance(b, Summary) and b.compaction
    ]
    earlier = [fence.item("the harness's own last summary", text) for text in hosts[-1:]]
    lines = [*_line(covered, stored.id if stored else ""), *_line(rest, "extractive")]

    def version(opening: Sequence[str], size: int) -> list[str]:
        made = [_quoted(stored, size)] if stored else []
        extracts = brief.render(material, size)
        return [*made, *opening, *([fence.item("extracts", extracts)] if rest else [])]

    versions = (
        version(opening, size)
        for opening in dict.fromkeys((tuple(earlier), ()))
        for size in sections.SIZES
    )
    for items in chain(versions, [] if stored else [[""]]):
        part = parts.inserted(fence.block(items, _PREAMBLE), count, lines)
        if part.tokens <= tokens:
            return part
    return of(db, session, dropped, None, tokens, count) if stored else Part()


def _quoted(stored: Summarised, size: int) -> str:
    text = markers.marked(sections.render(stored.sections, size), stored.classification)
    return fence.item(f"summary {stored.id}", text)


def _line(nodes: Sequence[Node], source: str) -> Iterator[ManifestLine]:
    if nodes:
        yield ManifestLine(
            category="summaries",
            reason="summary",
            tokens=0,
            entry=nodes[0].id,
            through=nodes[-1].id,
            count=len(nodes),
            source=source,
        )


def _telling(session: Session, dropped: Sequence[Node]) -> list[Node]:
    """The latest entries, and of the earlier ones the user's and the harness's summary."""
    older, recent = dropped[:-_RECENT_ENTRIES], dropped[-_RECENT_ENTRIES:]
    typed = [
        node for node in older if node.role == "user" or 0 < node.position == session.compacted
    ]
    if len(typed) > _FIRST_REQUESTS + _LAST_REQUESTS:
        typed = typed[:_FIRST_REQUESTS] + typed[-_LAST_REQUESTS:]
    return [*typed, *recent]
