"""Cutting long text into parts, and choosing the part of it to show."""

import unicodedata
from collections.abc import Iterator, Sequence

from recalld.core.text import terms
from recalld.core.text.terms import Term

PASSAGE_CHARS_MAX = 600
# The start of the next passage is indexed too, so that a phrase can span the cut.
_OVERLAP_CHARS = 60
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


def overlap_end(text: str, stop: int) -> int:
    """Where the words that a passage ending at `stop` is indexed with end."""
    following = text[stop : stop + _OVERLAP_CHARS]
    if len(following) == _OVERLAP_CHARS:
        following = following.rpartition(" ")[0] or following
    return stop + len(following)


def excerpt(text: str, start: int, stop: int, wanted: Sequence[Term], size: int) -> str:
    """At most `size` characters of a passage and its overlap, with most of the `wanted` words."""
    if len(text) <= size:
        return text.strip()
    words = {word for term in wanted for form in term.forms for word in form.split()}
    sought = words | {word[:_STEM_CHARS] for word in words}
    end = overlap_end(text, stop)
    passage, overlapping = (start, min(stop, start + size)), (max(start, end - size), end)

    def found(window: tuple[int, int]) -> int:
        return sum(map(terms.fold(text[slice(*window)]).__contains__, sought))

    return _marked(text, *max(passage, overlapping, key=found))


def around(text: str, position: int, length: int, size: int) -> str:
    """An excerpt centred on a match."""
    start = max(0, min(position - max(0, size - length) // 2, len(text) - size))
    return _marked(text, start, min(len(text), start + size))


def caseless(text: str) -> str:
    """What a literal search compares: the same for any case or Unicode composition."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


def _marked(text: str, start: int, end: int) -> str:
    return f"{'…' if start else ''}{text[start:end].strip()}{'…' if end < len(text) else ''}"
