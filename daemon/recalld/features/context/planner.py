"""Making one plan, on one snapshot."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import apsw
from msgspec.structs import replace

from recalld.core.privacy.audience import Audience
from recalld.features.callers.callers import Caller
from recalld.features.compaction import queries as summaries
from recalld.features.context import messages, parts, summary, supplements, window
from recalld.features.context.branches import Branch, Node
from recalld.features.context.messages import Count, PlanMessage
from recalld.features.context.parts import Part
from recalld.features.context.supplements import Need, Retriever
from recalld.features.context.window import Group
from recalld.features.sessions.queries import Session
from recalld_protocol.context import Category, Limits, MakePlan, ManifestLine
from recalld_protocol.entries import Summary, ToolCall, ToolResult

T = TypeVar("T")
_NOTHING = object()

_RETRIEVED: tuple[Category, ...] = ("memory", "history", "code")
# A result may take about a quarter of the target before it becomes a reference.
_INLINE_CHARS_PER_TARGET_TOKEN = 1
_INLINE_CHARS_MIN = 1000
_NOTE_TOKENS = 96
_CHARS_PER_TOKEN = 4


class NoPlan(Exception):
    """Its text is the reason, for the host."""


@dataclass
class Memo:
    """What a session's last plan worked out for its audience. What is not used again is dropped."""

    audience: Audience | None = None
    earlier: dict[Hashable, Any] = field(default_factory=dict)
    used: dict[Hashable, Any] = field(default_factory=dict)

    def get(self, key: Hashable, make: Callable[..., T], *arguments: object) -> T:
        found: T = self.used.get(key) or self.earlier.get(key, _NOTHING)
        if found is _NOTHING:
            found = make(*arguments)
        self.used[key] = found
        return found

    def turn_over(self) -> None:
        self.earlier, self.used = self.used, {}


@dataclass(frozen=True)
class Inputs:
    """`step_target` is the target before calibration, so that the grid of cuts never moves.

    `memories` changes whenever any memory does. The host has entries that the branch lacks,
    the last of them after the position `lost_after`.
    """

    session: Session
    branch: Branch
    params: MakePlan
    audience: Audience
    limits: Limits
    step_target: int
    artifact_chars: int
    memories: int
    lost_after: int | None


class Planner:
    def __init__(self, db: apsw.Connection, inputs: Inputs, memo: Memo, count: Count) -> None:
        self._db = db
        self._in = inputs
        self._memo = memo
        self._count = count
        self._nodes = inputs.branch.nodes
        self._limits = inputs.limits
        self._room = inputs.limits.hard - inputs.params.overhead_tokens
        scaled = max(_INLINE_CHARS_MIN, inputs.step_target * _INLINE_CHARS_PER_TARGET_TOKEN)
        self._inline = min(inputs.artifact_chars, scaled)

    def host_context(self) -> list[Part]:
        """All since the host's last compaction, less what privacy forbids."""
        start = self._last_compaction()
        found = [self._message(index, whole=True) for index in range(start, len(self._nodes))]
        barred = (g for g in window.grouped(found, 0) if any(r == "privacy" for _, r in g.refused))
        withheld = {message.item.entry for group in barred for message, _ in group.refused}
        return [parts.of_message(each) for each in found if each.item.entry not in withheld]

    def plan(self, where: Caller, retriever: Retriever) -> list[Part]:
        """Raises NoPlan if what must be sent is over the hard limit, or partly unknown."""
        if self._room <= 0:
            raise NoPlan("the system prompt and tools alone are over the limit")
        asked = self._request()
        standing = self._standing(where, self._message(asked).tokens if asked is not None else 0)
        kept, budget = self._recent(standing.tokens, asked)
        cut = kept[0].start if kept else 0
        if asked is not None and asked < cut:
            kept.insert(0, Group(asked, [self._message(asked)], []))
            cut -= asked == cut - 1
        if self._in.lost_after is not None and self._in.lost_after >= self._last_dropped(cut):
            raise NoPlan(
                "some entries were erased, or kept off the disk and are no longer in memory"
            )
        room = self._room - standing.tokens
        note = _NOTE_TOKENS if cut else 0
        kept = self._within(kept, asked, room - min(note, room // 8))
        sent = [list(self._parts_of(group, asked)) for group in kept]
        used = sum(part.tokens for each in sent for part in each)
        if used > room:
            raise NoPlan("the request is over the limit even when shortened")
        dropped = self._dropped(
            cut, asked, max(note, budget + self._cap("summaries") - used), room - used
        )
        spare = self._limits.soft - (self._limits.hard - room) - used - dropped.tokens
        retrieved = self._retrieved(where, retriever, asked, cut, spare)
        # What is retrieved changes with each request, so it stands as late as it can.
        turn = max((at for at, group in enumerate(kept) if group.start <= (asked or 0)), default=0)
        before = [part for each in sent[:turn] for part in each]
        after = [part for each in sent[turn:] for part in each]
        if asked is not None and asked < cut:
            return [standing, *retrieved, after[0], dropped, *after[1:]]
        return [standing, dropped, *before, *retrieved, *after]

    def _message(self, index: int, *, whole: bool = False) -> PlanMessage:
        node = self._nodes[index]
        inline = None if whole or node.chars <= self._inline else self._inline
        return self._memo.get((node.id, node.at, inline), self._shaped, node, inline)

    def _shaped(self, node: Node, inline: int | None) -> PlanMessage:
        blocks, size = node.blocks(self._db), node.chars + node.extra_bytes
        return messages.shaped(node.id, blocks, size, self._in.audience, self._count, inline)

    def _request(self) -> int | None:
        """The user's last message. A command that they ran themselves is none."""
        for index in reversed(range(len(self._nodes))):
            if self._nodes[index].role == "user":
                blocks = self._nodes[index].blocks(self._db)
                if not any(isinstance(block, ToolCall | ToolResult) for block in blocks):
                    return None if self._message(index).barred else index
        return None

    def _last_compaction(self) -> int:
        for index in reversed(range(len(self._nodes))):
            node = self._nodes[index]
            if node.held or node.position == self._in.session.compacted:
                if any(isinstance(b, Summary) and b.compaction for b in node.blocks(self._db)):
                    return index
            elif node.position < self._in.session.compacted:
                break
        return 0

    def _last_dropped(self, cut: int) -> int:
        """The position of the last stored entry before the cut."""
        return next(filter(None, (self._nodes[at].position for at in reversed(range(cut)))), 0)

    def _cap(self, category: Category) -> int:
        return self._limits.caps[category]

    def _standing(self, where: Caller, request: int) -> Part:
        """Rules and pins give way only to the request, and to it only by half."""
        if not self._in.params.standing:
            return Part()
        room = min(self._cap("pins"), max(self._room - request - _NOTE_TOKENS, self._room // 2))
        return supplements.standing(self._db, where, self._in.audience, room, self._count)

    def _recent(self, standing: int, asked: int | None) -> tuple[list[Group], int]:
        """The groups to send, and the budget that they were chosen for."""
        limits, outline = self._limits, self._in.branch.outline
        beside = limits.soft - sum(map(self._cap, _RETRIEVED))
        stable = max(limits.target // 2, min(limits.target, beside))
        whole = stable - self._in.params.overhead_tokens - standing
        budget = max(0, min(self._cap("recent"), whole - self._cap("summaries")))
        whole = max(0, min(self._cap("recent"), whole))
        groups = window.tail(outline, self._message, whole)
        if not groups or (not groups[0].start and sum(each.tokens for each in groups) <= whole):
            return groups, whole
        request = (len(self._nodes), 0) if asked is None else (asked, self._message(asked).tokens)
        return groups[window.cut(outline, groups, budget, request, self._in.step_target) :], budget

    def _within(self, groups: list[Group], asked: int | None, room: int) -> list[Group]:
        """Only the request and the last group can be over. That group gives way first."""
        if sum(group.tokens for group in groups) <= room:
            return groups
        request = None if asked is None else self._message(asked)
        *earlier, last = groups
        others = sum(group.tokens for group in earlier)
        if last.sent != [request]:
            share = max(room - others, room // 2 if others > room else 0)
            if fitted := window.squeezed(last.sent, share, self._count):
                last = Group(last.start, fitted, last.refused)
            elif request and request in last.sent:
                last = Group(
                    last.start, [request], [(m, "no_room") for m in last.sent if m != request]
                )
            else:
                last = Group(
                    last.start,
                    [messages.TOO_LARGE],
                    [*last.refused, *((m, "no_room") for m in last.sent)],
                )
        fitting = [*earlier, last]
        over = sum(group.tokens for group in fitting) - room
        if request and over > 0:
            shorter = messages.shortened(request, request.tokens - over, self._count)
            fitting = [
                Group(g.start, [shorter if m is request else m for m in g.sent], g.refused)
                for g in fitting
            ]
        return fitting

    def _parts_of(self, group: Group, asked: int | None) -> Iterator[Part]:
        request = None if asked is None else self._nodes[asked].id
        for message in group.sent:
            yield parts.of_message(
                message, "request" if request and message.item.entry == request else "recent"
            )
        if group.refused:
            yield Part(
                excluded=[
                    ManifestLine(category="recent", reason=why, tokens=m.tokens, entry=m.item.entry)
                    for m, why in group.refused
                ]
            )

    def _dropped(self, cut: int, asked: int | None, wanted: int, room: int) -> Part:
        if not cut:
            return Part()
        tokens = min(self._cap("summaries"), wanted, room)
        nodes, session = self._nodes, self._in.session
        audience, where = self._in.audience, (nodes[cut - 1].id, cut)
        # Chosen once for each cut: a summary that is finished later waits for the next one.
        stored = self._memo.get(
            ("stored", *where),
            lambda: summaries.best_prefix(
                self._db, session, [node.position for node in nodes[:cut]], audience
            ),
        )
        part = self._memo.get(
            ("summary", *where, tokens, stored and stored.id),
            lambda: summary.of(self._db, session, nodes[:cut], stored, tokens, self._count),
        )
        spans = [(0, asked), (asked + 1, cut)] if asked is not None and asked < cut else [(0, cut)]
        offsets = self._in.branch.outline.offsets
        older = [
            ManifestLine(
                category="recent",
                reason="older",
                tokens=(offsets[stop] - offsets[start]) // _CHARS_PER_TOKEN,
                entry=nodes[start].id,
                through=nodes[stop - 1].id,
                count=stop - start,
            )
            for start, stop in spans
            if start < stop
        ]
        return Part(part.item, part.tokens, part.included, [*part.excluded, *older])

    def _retrieved(
        self, where: Caller, retriever: Retriever, asked: int | None, cut: int, room: int
    ) -> list[Part]:
        """The same for every call of a turn, until the cut or a memory changes."""
        if asked is None:
            return []
        need = Need(
            request=self._message(asked).body,
            request_id=self._nodes[asked].id,
            dropped_through=self._last_dropped(cut),
            provider=self._in.params.model.provider,
            audience=self._in.audience,
            caps={name: self._cap(name) for name in _RETRIEVED},
        )
        key = (need.request_id, cut, self._in.memories, *need.caps.values())
        return list(
            _fitting(self._memo.get(key, lambda: retriever.retrieve(self._db, where, need)), room)
        )


def _fitting(found: Sequence[Part], room: int) -> Iterator[Part]:
    for part in found:
        if part.tokens <= max(0, room):
            room -= part.tokens
            yield part
        else:
            unsent = (replace(line, reason="no_room") for line in part.included)
            yield Part(excluded=[*unsent, *part.excluded])
