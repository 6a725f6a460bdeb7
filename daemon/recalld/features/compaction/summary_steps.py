"""Which model calls summarise a run of entries. Pure."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from recalld.features.compaction.events import Cover
from recalld_protocol.entries import Block, ToolCall, ToolResult

# The instructions, and the fence around the input.
_OVERHEAD_TOKENS = 400


@dataclass(frozen=True)
class Sizes:
    request: int
    output: int

    @classmethod
    def of(cls, request: int, summary: int) -> "Sizes":
        """Small enough a summary that any request can merge two."""
        return cls(request, min(summary, request // 5))

    @property
    def room(self) -> int:
        return self.request - self.output - _OVERHEAD_TOKENS

    @property
    def child(self) -> int:
        return self.output * 3 // 2


@dataclass(frozen=True)
class Sized:
    key: str
    tokens: int
    blocks: Sequence[Block]


@dataclass(frozen=True)
class SummaryStep:
    """`tokens` are those of the entries that it reads itself."""

    id: str
    cover: Cover
    tokens: int = 0

    def cost(self, sizes: Sizes) -> int:
        read = min(sizes.room, self.tokens + len(self.cover.children) * sizes.child)
        return sizes.request - sizes.room + read


def exchanges(entries: Sequence[Sized]) -> Iterator[Sequence[Sized]]:
    """The shortest runs that part no result from the nearest earlier call with its id."""
    calls: dict[str, int] = {}
    reach = list(range(len(entries)))
    for at, entry in enumerate(entries):
        for block in entry.blocks:
            if isinstance(block, ToolCall):
                calls[block.id] = at
            elif isinstance(block, ToolResult) and block.call_id in calls:
                reach[calls[block.call_id]] = at
    start = end = 0
    for at in range(len(entries)):
        end = max(end, reach[at])
        if at == end:
            yield entries[start : at + 1]
            start = at + 1


def segments(entries: Sequence[Sized], room: int) -> list[list[Sized]]:
    """Only a segment of one exchange can exceed `room`. Its texts are then cut shorter."""
    found: list[list[Sized]] = []
    used = 0
    for exchange in exchanges(entries):
        tokens = _tokens(exchange)
        if not found or used + tokens > room:
            found.append([])
            used = 0
        found[-1] += exchange
        used += tokens
    return found


def steps(
    earlier: Sequence[SummaryStep],
    entries: Sequence[Sized],
    sizes: Sizes,
    name: Callable[[Cover], str],
) -> list[SummaryStep]:
    """Children before their parents. The last covers the `earlier` summaries and all `entries`."""

    def step(children: Sequence[SummaryStep], read: Sequence[Sized]) -> SummaryStep:
        covers = [child.cover for child in children]
        cover = Cover(
            first=covers[0].first if covers else read[0].key,
            last=read[-1].key if read else covers[-1].last,
            entries=sum(each.entries for each in covers) + len(read),
            start=read[0].key if read else None,
            children=tuple(child.id for child in children),
            level=max((each.level + 1 for each in covers), default=0),
        )
        return SummaryStep(name(cover), cover, _tokens(read))

    if _tokens(entries) + len(earlier) * sizes.child <= sizes.room:
        return [step(earlier, entries)]
    found = [step((), segment) for segment in segments(entries, sizes.room)]
    layer, width = [*earlier, *found], sizes.room // sizes.child
    while len(layer) > 1:
        groups = [layer[at : at + width] for at in range(0, len(layer), width)]
        layer = [step(group, ()) if len(group) > 1 else group[0] for group in groups]
        found += (each for each, group in zip(layer, groups, strict=True) if len(group) > 1)
    return found


def _tokens(entries: Sequence[Sized]) -> int:
    return sum(entry.tokens for entry in entries)
