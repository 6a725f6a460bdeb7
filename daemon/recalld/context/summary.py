"""What stands in a plan for the history that it leaves out."""

from collections.abc import Sequence

import apsw

from recalld.context import parts
from recalld.context.branches import Node
from recalld.context.messages import Count
from recalld.context.parts import Part
from recalld.sessions import brief, briefing
from recalld.sessions.queries import Session
from recalld.text import fence
from recalld_protocol.context import ManifestLine
from recalld_protocol.entries import Summary

_PREAMBLE = (
    "Earlier messages of this session are left out; recall_sessions finds them."
    " The user's constraints in them still hold."
)
_RECENT_ENTRIES = 400
_FIRST_REQUESTS = 20
_LAST_REQUESTS = 500
_SIZES = (24, 16, 10, 6, 4, 2, 1)


def of(
    db: apsw.Connection, session: Session, dropped: Sequence[Node], tokens: int, count: Count
) -> Part:
    """The fullest version that fits in `tokens`."""
    said = [(node.role, briefing.plain(node.blocks(db))) for node in _telling(session, dropped)]
    material = brief.gather(said, session.about.root)
    hosts = [
        b.text for _, blocks in said for b in blocks if isinstance(b, Summary) and b.compaction
    ]
    line = ManifestLine(
        category="summaries",
        reason="summary",
        tokens=0,
        entry=dropped[0].id,
        through=dropped[-1].id,
        count=len(dropped),
        source="extractive",
    )
    earlier = [fence.item("the harness's own last summary", text) for text in hosts[-1:]]
    versions = (
        [*opening, fence.item("extracts", brief.render(material, size))]
        for opening in dict.fromkeys((tuple(earlier), ()))
        for size in _SIZES
    )
    for items in (*versions, [""]):
        part = parts.inserted(fence.block(items, _PREAMBLE), count, [line])
        if part.tokens <= tokens:
            return part
    return Part()


def _telling(session: Session, dropped: Sequence[Node]) -> list[Node]:
    """The latest entries, and of the earlier ones the user's and the harness's summary."""
    older, recent = dropped[:-_RECENT_ENTRIES], dropped[-_RECENT_ENTRIES:]
    typed = [
        node for node in older if node.role == "user" or 0 < node.position == session.compacted
    ]
    if len(typed) > _FIRST_REQUESTS + _LAST_REQUESTS:
        typed = typed[:_FIRST_REQUESTS] + typed[-_LAST_REQUESTS:]
    return [*typed, *recent]
