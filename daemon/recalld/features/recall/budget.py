"""Fitting texts into a number of tokens or bytes. Pure but for the counter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from recalld.core.text import fence
from recalld.features.recall import hit_order
from recalld.features.recall.hit_order import Ranked

_SHORTENED_CHARS_MIN = 60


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
    """Only the best hit is ever shortened to fit.

    No token spans the line break before an item, so each is counted once, with its own break.
    """
    if not ranked:
        return Fitted()
    frame = fence.frame(preamble)
    fitted, items = Fitted(tokens=count(frame)), []
    for candidate in ranked:
        left = max_tokens - fitted.tokens
        while (cost := count(f"{(item := hit_order.quoted(candidate.hit))}\n")) > left:
            text = candidate.hit.text
            if candidate is not ranked[0] or len(text) <= _SHORTENED_CHARS_MIN:
                break
            candidate.hit = replace(candidate.hit, text=f"{text[: len(text) * 3 // 4]}…")
        fitted.costs[candidate] = cost
        if cost <= left:
            fitted.kept.append(candidate)
            fitted.tokens += cost
            items.append(item)
    while max_bytes is not None and items and fence.size(fence.block(items, preamble)) > max_bytes:
        fitted.tokens -= fitted.costs[fitted.kept.pop()]
        items.pop()
    fitted.text, fitted.tokens = fence.block(items, preamble), fitted.tokens if items else 0
    return fitted
