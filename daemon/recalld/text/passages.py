"""Cutting long text into parts, and choosing the part of it to show."""

import unicodedata
from collections.abc import Iterator, Sequence

from recalld.text import terms

PASSAGE_CHARS_MAX = 600
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_STEM_CHARS = 5


def spans(text: str, size: int = PASSAGE_CHARS_MAX) -> Iterator[tuple[int, int]]:
    """Consecutive parts that end at the best break in their second half, without blank ones."""
    start = 0
    while start < len(text):
        end = min(start + size, len(text))
        if end < len(text):
            for mark in _BREAKS:
                if (found := text.rfind(mark, start + size // 2, end)) >= 0:
                    end = found + len(mark)
                    break
        if not text[start:end].isspace():
            yield start, end
        start = end


def excerpt(text: str, start: int, end: int, wanted: Sequence[str], size: int) -> str:
    """At most `size` characters of `text[start:end]`, where most of the `wanted` words are."""
    if len(text) <= size:
        return text.strip()
    if end - start > size:
        stems = {word[:_STEM_CHARS] for word in wanted}
        starts = [start + at for at, _ in spans(text[start:end], max(2, size // 4))] or [start]

        def found(at: int) -> int:
            window = terms.fold(text[at : min(at + size, end)])
            return sum(stem in window for stem in stems)

        start = max(starts, key=found)
        end = start + next(spans(text[start:end], size), (0, size))[1]
    return f"{'…' if start else ''}{text[start:end].strip()}{'…' if end < len(text) else ''}"


def around(text: str, position: int, length: int, size: int) -> str:
    """An excerpt centred on a match."""
    start = max(0, min(position - max(0, size - length) // 2, len(text) - size))
    return excerpt(text, start, min(len(text), start + size), (), size)


def caseless(text: str) -> str:
    """What a literal search compares: the same for any case or Unicode composition."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()
