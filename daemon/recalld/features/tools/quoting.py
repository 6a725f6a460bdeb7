"""Stored text as a model gets it: dated, cited, bounded and inside the fence. Pure."""

from collections.abc import Sequence
from datetime import datetime

from recalld.core.privacy import markers
from recalld.core.text import fence
from recalld_protocol.entries import Hit
from recalld_protocol.memory import Memory
from recalld_protocol.observations import Observation

LISTING_CHARS_MAX = 12_000
PART_CHARS_MAX = 8000
EXCERPT_CHARS_MAX = 600
_SOURCES = 5


def item(at: datetime | None, about: Sequence[str | None], text: str) -> str:
    when = f"{at:%Y-%m-%d %H:%M}Z" if at else None
    return fence.item(" | ".join(filter(None, (when, *about))), text)


def memory(found: Memory, text: str, labels: Sequence[str] = ()) -> str:
    """`text` is all of its content, or a part."""
    about = (
        f"{found.kind} {found.id}",
        f"revision {found.revision}",
        found.author and f"shared by {found.author}",
        f"project {found.project}" if found.scope == "project" else found.scope,
        f"tags {', '.join(found.tags)}" if found.tags else None,
        found.status if found.status != "active" else None,
        found.superseded_by and f"by {found.superseded_by}",
        f"part of {len(found.content)} characters" if text != found.content else None,
        *labels,
    )
    return item(found.updated_at, about, text)


def observation(found: Observation) -> str:
    rows = (
        found.text,
        *(f"Earlier, on {each.at:%Y-%m-%d}: {each.text}" for each in found.earlier),
        *(
            f"Source: session {each.session} entry {each.entry}"
            for each in found.sources[:_SOURCES]
        ),
    )
    return item(found.at, (f"{found.kind} {found.id}", f"support {found.support}"), "\n".join(rows))


def entry(hit: Hit, *, cited: bool = True) -> str:
    """The ids and the path cost more tokens than most hits, and the handle leads to them."""
    source = (f"session {hit.session}", f"entry {hit.entry}", hit.path and f"{hit.path}:{hit.line}")
    about = (
        f"{hit.author} ({hit.role})" if hit.author else hit.role,
        hit.harness,
        *(source if cited else ()),
        hit.handle and f"handle {hit.handle}",
        hit.branch and f"branch {hit.branch}",
        *hit.labels,
        hit.context and f"context: {shortened(hit.context)}",
        hit.request and f"asked: {hit.request}",
    )
    return item(hit.at, about, hit.text)


def shortened(text: str, chars: int = EXCERPT_CHARS_MAX) -> str:
    return text if len(text) <= chars else f"{markers.cut(text, 0, chars)}…"


def listing(items: Sequence[str], offset: int, *, more: bool, empty: str) -> str:
    """As many whole items as fit, and how to get the rest."""
    kept: list[str] = []
    for each in items:
        if kept and sum(map(len, kept)) + len(each) > LISTING_CHARS_MAX:
            break
        kept.append(each)
    if not kept:
        return empty
    return _continued(kept, offset + len(kept) if more or len(kept) < len(items) else None)


def part(text: str, offset: int) -> str:
    return markers.cut(text, offset, offset + PART_CHARS_MAX)


def in_parts(quoted: str, text: str, offset: int) -> str:
    """`quoted` holds the `part` of `text` at `offset`."""
    following = offset + PART_CHARS_MAX
    return _continued([quoted], following if following < len(text) else None)


def _continued(items: Sequence[str], offset: int | None) -> str:
    rest = f"\nThere is more: call again with offset {offset}." if offset else ""
    return fence.block(items) + rest
