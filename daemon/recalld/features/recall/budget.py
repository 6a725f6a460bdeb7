"""Fitting texts into a number of tokens or bytes. Pure but for the counter."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from recalld.core.text import fence
from recalld.features.recall import headings
from recalld.features.recall.hit_order import Ranked
from recalld_protocol.entries import Hit

_SHORTENED_CHARS_MIN = 60
# A passage is worth its chance per token. This many are added, or scraps would always win.
_TOKENS_ADDED = 40
_HEADING_TOKENS, _SHORT_HEADING_TOKENS = 30, 12
# For a passage all of whose words one in the block has already.
_REPEAT_PENALTY = 2.0
# If a session's best passages lack the answer, its next ones probably do too.
_SESSION_PENALTY = 0.5


@dataclass
class Room:
    """What is left of a cap: by default, of the bytes that texts take as JSON strings."""

    left: int
    size: Callable[[str], int] = fence.size

    def take(self, text: str) -> bool:
        size = self.size(text) + self.size("\n\n")
        fits = size <= self.left
        self.left -= size * fits
        return fits


@dataclass
class Fitted:
    """One fenced block. `costs` has the tokens of each hit, whether or not it was `kept`."""

    kept: list[Ranked] = field(default_factory=list)
    text: str = ""
    tokens: int = 0
    costs: dict[Ranked, int] = field(default_factory=dict)


def fit(
    ranked: Sequence[Ranked],
    max_tokens: int,
    count: Callable[[str], int],
    preamble: str = fence.PREAMBLE,
    max_bytes: int | None = None,
) -> Fitted:
    """The best hit, shortened if need be, and then the passages that are worth most per token."""
    if not ranked:
        return Fitted()
    frame = count(fence.frame(preamble))
    block = _Block(ranked, count, max_tokens - frame)
    best = ranked[0]
    while not block.add(best, best) and len(text := best.hit.text) > _SHORTENED_CHARS_MIN:
        best.hit, best.span = replace(best.hit, text=f"{text[: len(text) * 3 // 4]}…"), None
        best.others = []
    waiting = [(owner, each) for owner in ranked for each in (owner, *owner.others)][1:]
    while waiting := [pair for pair in waiting if block.might_fit(pair[1])]:
        chosen = max(waiting, key=lambda pair: block.worth(*pair))
        waiting.remove(chosen)
        block.add(*chosen)
    while max_bytes is not None and block.shown and fence.size(block.text(preamble)) > max_bytes:
        block.drop_last()
    fitted = Fitted([each for each in ranked if each in block.shown], block.text(preamble))
    fitted.tokens = count(fitted.text) if block.shown else 0
    hits = {each: block.hit(each) for each in ranked}
    for each, hit in hits.items():
        each.hit, each.others = hit, []
        fitted.costs[each] = count(f"{headings.quoted(hit)}\n")
    return fitted


class _Block:
    """The passages taken so far. Hits that follow the same request stand together, in its order.

    No token spans the line break before an item, so each such group is counted by itself.
    """

    def __init__(self, ranked: Sequence[Ranked], count: Callable[[str], int], room: int) -> None:
        self.shown: dict[Ranked, list[Ranked]] = {}
        self._count, self._room = count, room
        self._groups: dict[object, list[Ranked]] = {}
        self._costs: dict[object, int] = {}
        self._of_session: Counter[object] = Counter()
        for each in ranked:
            self._groups.setdefault(each.task or each, []).append(each)
        for group in self._groups.values():
            group.sort(key=lambda each: (each.hit.at, each.span.position if each.span else 0))
        passages = [each for owner in ranked for each in (owner, *owner.others)]
        self._tokens = {each: count(each.hit.text) for each in passages}
        self._repeats = dict.fromkeys(passages, 0.0)

    def might_fit(self, passage: Ranked) -> bool:
        return self._tokens[passage] <= self._room

    def worth(self, owner: Ranked, passage: Ranked) -> float:
        heading = _SHORT_HEADING_TOKENS if owner.task in self._costs else _HEADING_TOKENS
        tokens = self._tokens[passage] + heading * (owner not in self.shown) + _TOKENS_ADDED
        return (
            passage.score
            - math.log(tokens)
            - _REPEAT_PENALTY * self._repeats[passage]
            - _SESSION_PENALTY * math.log1p(self._of_session[owner.hit.session or owner])
        )

    def add(self, owner: Ranked, passage: Ranked) -> bool:
        """Whether it fitted."""
        group, before = owner.task or owner, self.shown.get(owner, [])
        self.shown[owner] = [*before, passage]
        cost = self._count("\n".join((*self._items(group), "")))
        if (more := cost - self._costs.get(group, 0)) > self._room:
            self.shown[owner] = before
            if not before:
                del self.shown[owner]
            return False
        self._room, self._costs[group] = self._room - more, cost
        self._of_session[owner.hit.session or owner] += 1
        for each, repeats in self._repeats.items():
            shared = len(each.words & passage.words) / (len(each.words) or 1)
            self._repeats[each] = max(repeats, shared)
        return True

    def drop_last(self) -> None:
        owner = next(reversed(self.shown))
        self.shown[owner].pop()
        if not self.shown[owner]:
            del self.shown[owner]

    def text(self, preamble: str) -> str:
        return fence.block([item for each in self._groups for item in self._items(each)], preamble)

    def hit(self, owner: Ranked) -> Hit:
        """With all its passages that are shown, in their order."""
        first, *rest = sorted(self.shown.get(owner, [owner]), key=lambda each: each.span or ())
        text, last = first.hit.text, first.span
        for each in rest:
            if last and each.span and (last.piece, last.stop) == (each.span.piece, each.span.start):
                text = text.removesuffix("…") + last.gap + each.hit.text.removeprefix("…")
            else:
                text = f"{text}\n{each.hit.text}"
            last = each.span
        return replace(owner.hit, text=text)

    def _items(self, group: object) -> list[str]:
        shown = [self.hit(each) for each in self._groups[group] if each in self.shown]
        return list(map(headings.quoted, shown, [None, *shown]))
