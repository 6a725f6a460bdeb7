"""Fitting texts into a number of tokens or bytes. Pure but for the counter."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from recalld.core.text import fence
from recalld.features.episodes import excerpts
from recalld.features.recall import headings
from recalld.features.recall.hit_order import Ranked
from recalld_protocol.entries import Hit

_SHORTENED_CHARS_MIN = 60
# In a small block, whole requests would take more than their share.
_SMALL_BLOCK_TOKENS, _SHORT_REQUEST_CHARS = 1000, 40
# A block with more is not worth counting whole.
_CHARS_PER_TOKEN_MAX = 5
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
    """One fenced block, and the hits in it."""

    kept: list[Ranked] = field(default_factory=list)
    text: str = ""
    tokens: int = 0


def fit(
    ranked: Sequence[Ranked],
    max_tokens: int,
    count: Callable[[str], int],
    preamble: str = fence.PREAMBLE,
    max_bytes: int | None = None,
) -> Fitted:
    """Each hit that is kept gets the text of all its passages that are."""
    if not ranked:
        return Fitted()
    block = _Block(ranked, small=max_tokens < _SMALL_BLOCK_TOKENS)
    block.shown = {each: [each, *each.others] for each in ranked}
    text = block.text(preamble)
    if len(text) > max_tokens * _CHARS_PER_TOKEN_MAX or (tokens := count(text)) > max_tokens:
        block.shown = {}
        _Filler(block, ranked, count, max_tokens - count(fence.frame(preamble))).fill()
        tokens = count(text := block.text(preamble))
    while max_bytes is not None and fence.size(text) > max_bytes:
        block.drop_last(next(reversed(block.shown)))
        tokens = count(text := block.text(preamble))
    kept = [each for each in ranked if each in block.shown]
    for each in kept:
        each.hit, each.others = block.hit(each), []
    return Fitted(kept, text, tokens)


def cost(ranked: Ranked, count: Callable[[str], int]) -> int:
    """The tokens of a hit by itself."""
    return count(f"{headings.quoted(ranked.hit)}\n")


class _Block:
    """Hits that follow the same request stand together, in the order in which they were said."""

    def __init__(self, ranked: Sequence[Ranked], *, small: bool) -> None:
        self._small = small
        self.shown: dict[Ranked, list[Ranked]] = {}
        self._groups: dict[object, list[Ranked]] = {}
        for each in ranked:
            self._groups.setdefault(each.task or each, []).append(each)
        for group in self._groups.values():
            group.sort(key=lambda each: each.position)

    def drop_last(self, owner: Ranked) -> None:
        self.shown[owner].pop()
        if not self.shown[owner]:
            del self.shown[owner]

    def text(self, preamble: str) -> str:
        return fence.block([item for each in self._groups for item in self.items(each)], preamble)

    def items(self, group: object) -> list[str]:
        shown = [self.hit(each) for each in self._groups[group] if each in self.shown]
        if self._small and shown and shown[0].request:
            shown[0].request = excerpts.clipped(shown[0].request, _SHORT_REQUEST_CHARS)
        return list(map(headings.quoted, shown, [None, *shown]))

    def hit(self, owner: Ranked) -> Hit:
        """With all its passages that are shown, in their order."""
        first, *rest = sorted(self.shown[owner], key=lambda each: each.span or ())
        text, last = first.hit.text, first.span
        for each in rest:
            if last and each.span and (last.piece, last.stop) == (each.span.piece, each.span.start):
                text = text.removesuffix("…") + last.gap + each.hit.text.removeprefix("…")
            else:
                text = f"{text}\n{each.hit.text}"
            last = each.span
        return replace(owner.hit, text=text)


class _Filler:
    """No token spans the line break before an item, so each group is counted by itself."""

    def __init__(
        self, block: _Block, ranked: Sequence[Ranked], count: Callable[[str], int], room: int
    ) -> None:
        self._block, self._count, self._room = block, count, room
        self._best = ranked[0]
        self._owners = {each: owner for owner in ranked for each in (owner, *owner.others)}
        self._tokens = {each: count(each.hit.text) for each in self._owners}
        self._repeats = dict.fromkeys(self._owners, 0.0)
        self._of_session: Counter[object] = Counter()
        self._of_group: dict[object, int] = {}

    def fill(self) -> None:
        """The best hit, shortened if need be, and then the passages worth most per token."""
        best = self._best
        waiting = [each for each in self._owners if each is not best]
        while not self._add(best) and len(text := best.hit.text) > _SHORTENED_CHARS_MIN:
            best.hit, best.span = replace(best.hit, text=f"{text[: len(text) * 3 // 4]}…"), None
            waiting = [each for each in waiting if each not in best.others]
        while waiting := [each for each in waiting if self._tokens[each] <= self._room]:
            chosen = max(waiting, key=self._worth)
            waiting.remove(chosen)
            self._add(chosen)

    def _worth(self, passage: Ranked) -> float:
        owner = self._owners[passage]
        heading = _SHORT_HEADING_TOKENS if owner.task in self._of_group else _HEADING_TOKENS
        tokens = self._tokens[passage] + heading * (owner not in self._block.shown)
        return (
            passage.score
            - math.log(tokens + _TOKENS_ADDED)
            - _REPEAT_PENALTY * self._repeats[passage]
            - _SESSION_PENALTY * math.log1p(self._of_session[owner.hit.session or owner])
        )

    def _add(self, passage: Ranked) -> bool:
        """Whether it fitted."""
        owner, shown = self._owners[passage], self._block.shown
        group = owner.task or owner
        shown.setdefault(owner, []).append(passage)
        tokens = self._count("\n".join((*self._block.items(group), "")))
        if (more := tokens - self._of_group.get(group, 0)) > self._room:
            self._block.drop_last(owner)
            return False
        self._room, self._of_group[group] = self._room - more, tokens
        self._of_session[owner.hit.session or owner] += 1
        for each, repeats in self._repeats.items():
            shared = len(each.words & passage.words) / (len(each.words) or 1)
            self._repeats[each] = max(repeats, shared)
        return True
