"""Fitting hits into a number of tokens, as one fenced block. Pure but for the counter."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from recalld.recall import rules
from recalld.recall.rules import Ranked
from recalld.text import fence

_SHORTENED_CHARS_MIN = 60


def fit(
    ranked: Sequence[Ranked],
    max_tokens: int,
    count: Callable[[str], int],
    preamble: str = fence.PREAMBLE,
    max_bytes: int | None = None,
) -> tuple[list[Ranked], str, int]:
    """The hits that fit, their block and its tokens. Only the best is ever shortened to fit."""
    whole = fence.block([rules.quoted(each.hit) for each in ranked], preamble)
    if (max_bytes is None or fence.size(whole) <= max_bytes) and (
        tokens := count(whole)
    ) <= max_tokens:
        return list(ranked), whole, tokens
    left = max_tokens - count(fence.block([""], preamble))
    kept: list[Ranked] = []
    for candidate in ranked:
        cost = count(rules.quoted(candidate.hit)) + 1
        while (
            cost > left
            and candidate is ranked[0]
            and len(candidate.hit.text) > _SHORTENED_CHARS_MIN
        ):
            text = candidate.hit.text
            candidate.hit = replace(candidate.hit, text=f"{text[: len(text) * 3 // 4]}…")
            cost = count(rules.quoted(candidate.hit)) + 1
        if cost <= left:
            kept.append(candidate)
            left -= cost
    while True:
        # Tokens can merge or split where the items join.
        block = fence.block([rules.quoted(each.hit) for each in kept], preamble)
        if (tokens := count(block)) <= max_tokens and (
            max_bytes is None or fence.size(block) <= max_bytes
        ):
            return kept, block, tokens
        kept.pop()
