"""The pieces that a plan is put together from."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from recalld.features.context.messages import MESSAGE_TOKENS, Count, PlanMessage
from recalld_protocol.context import Category, ManifestLine, PlanItem


class Part(Struct, frozen=True, gc=False):
    """One item with its tokens, or none. `included` adds up to `tokens`."""

    item: PlanItem | None = None
    tokens: int = 0
    included: list[ManifestLine] = []
    excluded: list[ManifestLine] = []


def of_message(message: PlanMessage, category: Category = "recent") -> Part:
    line = message.line if category == "recent" else message.line_in(category)
    return Part(message.item, message.tokens, [line])


def inserted(
    text: str, count: Count, included: Iterable[ManifestLine], excluded: Iterable[ManifestLine] = ()
) -> Part:
    """The first line also bears what the block costs beyond its items."""
    if not text:
        return Part(excluded=list(excluded))
    tokens, (first, *rest) = count(text) + MESSAGE_TOKENS, included
    own = tokens - sum(line.tokens for line in rest)
    return Part(PlanItem(text=text), tokens, [replace(first, tokens=own), *rest], list(excluded))
