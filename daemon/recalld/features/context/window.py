"""Which end of a branch is sent. Pure.

A window that slides changes the prompt's start at every call, and so defeats the provider's
cache. Here history is cut only at the lines of a coarse grid, laid over the branch by its size in
characters. The grid never moves, so the cut stays where it is until the tail outgrows its budget,
then jumps a whole line. No earlier plan need be remembered.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from operator import attrgetter

from msgspec import Struct

from recalld.features.context import messages
from recalld.features.context.messages import Count, PlanMessage
from recalld_protocol.context import Reason
from recalld_protocol.entries import Role

# One step of the grid is about this share of the target, at so many characters a token.
_STEP_SHARE = 0.4
_CHARS_PER_TOKEN = 3.5
# Where a step would leave less than this share of the budget, a finer grid is used.
_KEPT_SHARE_MIN = 0.4
_STEP_CHARS_MIN = 64
_SHORTEST_TOKENS = 96
# A result may have no call at all, so the search for it ends after so many entries.
_CALL_DISTANCE_MAX = 128

_tokens: Callable[[PlanMessage], int] = attrgetter("tokens")


@dataclass(frozen=True)
class BranchOutline:
    """A whole branch, as far as it is known without reading its text."""

    roles: Sequence[Role]
    offsets: Sequence[int]


class Group(Struct, frozen=True, gc=False):
    """The entries from index `start` that go together: calls with all their results.

    `refused` are those that cannot be sent, and why.
    """

    start: int
    sent: list[PlanMessage]
    refused: list[tuple[PlanMessage, Reason]]

    @property
    def tokens(self) -> int:
        return sum(map(_tokens, self.sent))


def tail(outline: BranchOutline, message: Callable[[int], PlanMessage], tokens: int) -> list[Group]:
    """The branch's last groups: more than `tokens` of them, if it has so many."""
    start, total, searched = len(outline.roles), 0, 0
    uncalled: set[str] = set()
    latest_first: list[PlanMessage] = []
    while start and (total <= tokens or (uncalled and searched < _CALL_DISTANCE_MAX)):
        start -= 1
        found = message(start)
        latest_first.append(found)
        total += found.tokens
        searched += total > tokens and outline.roles[start] != "tool"
        for id, is_call in reversed(found.exchange):
            (uncalled.discard if is_call else uncalled.add)(id)
    return grouped(latest_first[::-1], start)


def grouped(found: list[PlanMessage], first: int) -> list[Group]:
    """A result belongs to the nearest earlier call with its id. Ids are used again."""
    calls: dict[str, int] = {}
    starts: list[int] = []
    orphans = set()
    for index, message in enumerate(found):
        starts.append(index)
        for id, is_call in message.exchange:
            if is_call:
                calls[id] = index
            elif id not in calls:
                orphans.add(index)
            while not is_call and starts[-1] > calls.get(id, index):
                starts.pop()
    faultless = not orphans and not any(message.barred for message in found)
    return [
        Group(first + start, found[start:stop], [])
        if faultless
        else _group(found, first, range(start, stop), orphans)
        for start, stop in zip(starts, [*starts[1:], len(found)], strict=False)
    ]


def _group(found: Sequence[PlanMessage], first: int, members: range, orphans: set[int]) -> Group:
    """A provider rejects a result without its call, and a call that has lost its result."""
    start = first + members[0]
    # What the user typed between a call and its result stands by itself.
    step = {index for index in members if found[index].exchange or found[index].barred}
    barred = any(found[index].barred for index in step)
    lost = orphans.intersection(members)
    if barred or any(len(found[index].exchange) > 1 for index in lost):
        lost = step
    sent = [messages.WITHHELD] * barred + [found[index] for index in members if index not in lost]
    reason: Reason = "privacy" if barred else "orphan"
    return Group(start, sent, [(found[index], reason) for index in sorted(lost)])


def cut(
    outline: BranchOutline,
    groups: Sequence[Group],
    budget: int,
    request: tuple[int, int],
    target: int,
) -> int:
    """The number of the first group to send. The last one is sent whatever it costs.

    `request` is the index and the tokens of the current request, which is sent in any case.
    """
    after = list(accumulate(group.tokens for group in reversed(groups)))[::-1]
    starts = [group.start for group in groups]
    costs = [
        cost + request[1] * (request[0] < start) for cost, start in zip(after, starts, strict=True)
    ]
    earliest = next((at for at, cost in enumerate(costs) if cost <= budget), len(groups) - 1)
    step = int(target * _STEP_SHARE * _CHARS_PER_TOKEN)
    while step >= _STEP_CHARS_MIN:
        line = outline.offsets[starts[earliest]] // step * step
        index = _snapped(outline, line, step)
        if index < starts[earliest]:
            index = _snapped(outline, line + step, step)
        chosen = bisect_left(starts, index)
        if chosen < len(groups) and costs[chosen] >= budget * _KEPT_SHARE_MIN:
            return chosen
        step //= 2
    return earliest


def _snapped(outline: BranchOutline, line: int, step: int) -> int:
    """The entry at a grid line: the start of a turn if one is near, else of an exchange."""
    first = bisect_left(outline.offsets, line, hi=len(outline.roles))
    near = bisect_left(outline.offsets, line + step // 4, hi=len(outline.roles))
    turn = next((at for at in range(first, near) if outline.roles[at] == "user"), None)
    if turn is not None:
        return turn
    exchanges = (at for at in range(first, len(outline.roles)) if outline.roles[at] != "tool")
    return next(exchanges, len(outline.roles))


def squeezed(found: Sequence[PlanMessage], tokens: int, count: Count) -> list[PlanMessage] | None:
    """Shorten the longest until all fit. None if even the least of them is too much."""
    left = tokens - sum(message.fixed for message in found)
    fitted = list(found)
    order = sorted(range(len(found)), key=lambda at: found[at].tokens - found[at].fixed)
    for done, at in enumerate(order):
        share = max(left // (len(found) - done), min(left, _SHORTEST_TOKENS))
        fitted[at] = messages.shortened(found[at], found[at].fixed + share, count)
        left -= fitted[at].tokens - fitted[at].fixed
    return fitted if left >= 0 else None
