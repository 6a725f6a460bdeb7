"""Replacing spans of a text by the mask, so that the result needs no further masking."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

MASK = "[redacted]"

Span = tuple[int, int]

_MASKS = re.compile(re.escape(MASK))
# A mask makes new neighbours and word boundaries, so masking can uncover another match. Each
# round looks again. The later ones take whole words, then whole lines, which bounds the work.
_ROUNDS = (None, None, None, re.compile(r"\S+"), re.compile(r".+"), re.compile(r".+"))


def masked(text: str, spans: Iterable[Span], *, keep_lines: bool = False) -> str:
    parts, position = [], 0
    for start, end in spans:
        parts += [text[position:start], MASK]
        if keep_lines:
            parts.append("\n" * text.count("\n", start, end))
        position = end
    return "".join([*parts, text[position:]])


def settled(text: str, find: Callable[[str], list[Span]]) -> list[Span]:
    """Merged spans of `text` which, once masked, leave `find` nothing outside the masks."""
    spans: list[Span] = []
    current = text
    for unit in _ROUNDS:
        found = find(current)
        if not found or not (found := list(_outside_masks(current, _merged(found)))):
            return spans
        spans = _merged([*spans, *_in_original(found, spans)])
        if unit:
            spans = _merged([*spans, *_touched(unit, text, spans)])
        current = masked(text, spans)
    return [(0, len(text))]


def _merged(spans: list[Span]) -> list[Span]:
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(end, result[-1][1])
        elif start < end:
            result.append((start, end))
    return result


def _outside_masks(text: str, spans: list[Span]) -> Iterator[Span]:
    masks = (found.span() for found in _MASKS.finditer(text))
    mask = next(masks, None)
    for start, end in spans:
        while mask and mask[0] < end:
            if start < mask[0]:
                yield start, mask[0]
            start = max(start, mask[1])
            if mask[1] > end:
                break
            mask = next(masks, None)
        if start < end:
            yield start, end


def _in_original(found: list[Span], applied: list[Span]) -> Iterator[Span]:
    """Where spans between the masks lay before `applied` was masked."""
    shifts = [0, *accumulate(end - start - len(MASK) for start, end in applied)]
    mask_ends = [end - shift for (_, end), shift in zip(applied, shifts[1:], strict=True)]
    for start, end in found:
        shift = shifts[bisect_right(mask_ends, start)]
        yield start + shift, end + shift


def _touched(unit: re.Pattern[str], text: str, spans: list[Span]) -> Iterator[Span]:
    ends = [end for _, end in spans]
    for found in unit.finditer(text):
        index = bisect_right(ends, found.start())
        if index < len(spans) and spans[index][0] < found.end():
            yield found.span()
